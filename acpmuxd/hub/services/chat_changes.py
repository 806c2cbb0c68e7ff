"""The changes to a chat that reach beyond its own step: creation, closing, reopening, purge."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import BudgetUnit
from acpmuxd.core.access import gate_decisions, settings
from acpmuxd.core.agent import lifecycle
from acpmuxd.core.chat import Chat, ChatRef
from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.limits import budgets, outages
from acpmuxd.core.limits.amounts import Amount
from acpmuxd.core.limits.counters import Usage
from acpmuxd.core.team import briefing
from acpmuxd.hub.engine.chat_registry import ChatRegistry
from acpmuxd.hub.engine.pubsub import PubSub
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.engine.trash import Trash
from acpmuxd.hub.jobs.notices import Notices
from acpmuxd.hub.jobs.task_runner import TaskRunner
from acpmuxd.hub.places import Home
from acpmuxd.store.chats import Secrets
from acpmuxd.store.database import Database


@dataclass(repr=False, eq=False)
class ChatChanges:
    """Each method is one change in the open batch, and waits for nothing."""

    _database: Database
    _transactions: Transactions
    _steps: Steps
    _registry: ChatRegistry
    _pubsub: PubSub
    _tasks: TaskRunner
    _notices: Notices
    _trash: Trash
    _home: Home

    def create(
        self,
        chat: Chat,
        secrets: Secrets,
        key: RequestKey,
        brief: str | None,
        budget: Amount | None,
        uncounted_units: Iterable[BudgetUnit],
    ) -> str | None:
        """Stores a chat and asks for its agent. Returns a warning if a budget cannot count it.

        An earlier run of that name is closed and renamed.
        """
        with self._transactions.change():
            if earlier_run := self._database.chats.named(chat.name):
                self.close(earlier_run)
                self.rename(earlier_run.id, self._registry.free_name(chat.name, earlier_run.id))
            self._database.chats.add(chat, secrets, key)
            self._database.briefs.save(chat.id, brief)
            if chat.parent:
                with self._steps.step(chat.parent) as step:
                    gate_decisions.use_up(step.chat, key.key)
            with self._steps.step(chat.id) as step:
                if self._database.briefs.effective(chat.id):
                    briefing.make_due(step.chat, "brief")
                budgets.update_daily(step)
                budgets.set_budget(step, budget, Usage(), [])
                lifecycle.ask_for_agent(step)
                return budgets.note_uncounted(step, uncounted_units)

    def rename(self, chat_id: str, name: str) -> None:
        with self._steps.step(chat_id) as step:
            settings.set_name(step, name)

    def set_parent(self, ref: ChatRef, parent_id: str | None) -> None:
        with self._changing_briefs(ref):
            self._move(ref, parent_id)

    def _move(self, ref: ChatRef, parent_id: str | None) -> None:
        self._database.chats.set_parent(ref.key, parent_id)
        with self._steps.step(ref.id) as step:
            settings.set_parent(step, parent_id)

    def set_brief(self, ref: ChatRef, text: str | None) -> None:
        if text != self._database.briefs.own(ref.id):
            with self._changing_briefs(ref), self._steps.step(ref.id) as step:
                self._database.briefs.save(ref.id, text)
                said = "Its brief was changed." if text else "Its brief was removed."
                step.record_in(None, "remark", {"text": said})

    @contextmanager
    def _changing_briefs(self, top: ChatRef) -> Iterator[None]:
        """A change after which each chat of the tree whose brief differs is told so."""
        briefs = self._database.briefs
        with self._transactions.change():
            tree = (top, *self._registry.descendants(top.id))
            before = {ref.id: briefs.effective(ref.id) for ref in tree}
            yield
            for chat_id in (id for id in before if briefs.effective(id) != before[id]):
                with self._steps.step(chat_id) as step:
                    briefing.make_due(step.chat, "brief")

    def keep_run(self, chat_id: str) -> None:
        """Makes an ordinary chat of an open run."""
        if self._steps.get(chat_id).chat.is_run:
            with self._steps.step(chat_id) as step:
                step.chat.is_run = False

    def close(self, ref: ChatRef, by_person: bool = True) -> None:
        """Closes a chat. A run also loses its environment and the spare of its context."""
        with self._transactions.change():
            with self._steps.step(ref.id) as step:
                lifecycle.close(step, by_person)
            if step.chat.is_run:
                token = self._database.chats.secrets(ref.id).token
                self._database.chats.save_secrets(ref.key, Secrets(token, {}, []))
                self._trash.add(self._home.context_folder(ref.id))

    def reopen(self, chat_id: str) -> None:
        """Opens a chat, asks for its agent, and offers it the notices that it is owed."""
        chat = self._steps.get(chat_id).chat
        if chat.is_finished_run and not self._database.chats.secrets(chat_id).env:
            raise Refusal(
                "session.no_environment",
                f"{chat.name} is a finished run, which keeps no environment",
                f"Give it yours with: acpmuxctl session start {chat.name} --new-env",
            )
        with self._transactions.change():
            with self._steps.step(chat_id) as step:
                lifecycle.reopen(step)
            self._notices.offer_all_owed(chat_id)

    def replace_environment(self, ref: ChatRef, env: dict[str, str], umask: int | None) -> None:
        """Stores a new environment and restarts the agent. A repeat changes nothing."""
        old = self._database.chats.secrets(ref.id)
        if (new := replace(old, env=env, umask=umask)) == old:
            return
        with self._transactions.change(), self._steps.step(ref.id) as step:
            self._database.chats.save_secrets(ref.key, new)
            outages.probe_now(step.context.host, [step.chat])
            lifecycle.put_to_sleep(step, "The agent is restarted with a new environment.")

    def remove(self, ref: ChatRef, by_person: bool = True) -> None:
        """Makes a chat cease to exist, and moves its children up. `Purger` deletes its rows."""
        with self._transactions.change() as batch:
            with self._steps.step(ref.id) as step:
                lifecycle.purge(step, by_person)
            grandparent, briefs = step.chat.parent, self._database.briefs
            for child in self._database.chats.children(ref.id):
                # They keep its brief, or an agent could drop one by purging the chat that has it.
                kept = dict.fromkeys(filter(None, (briefs.own(ref.id), briefs.own(child.id))))
                briefs.save(child.id, "\n\n".join(kept) or None)
                self._move(child, grandparent)
            briefs.save(ref.id, None)
            self._steps.forget(ref.id)
            self._database.chats.remove(ref.key)
            self._trash.add(self._home.context_folder(ref.id))
            self._tasks.purge(ref.id)
            batch.after.append(partial(self._pubsub.publish_summary, ref.id, None))
