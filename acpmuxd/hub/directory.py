"""Chats by name: finding, making, reopening and purging them."""

from dataclasses import replace
from functools import partial

from acpmuxd.core import lifecycle, settings
from acpmuxd.core.chat import Chat
from acpmuxd.core.errors import Refusal
from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.spelling import nearest
from acpmuxd.core.words import SHORTEST_ID_PREFIX, Policy
from acpmuxd.hub.audience import Audience
from acpmuxd.hub.chats import Chats, not_found
from acpmuxd.hub.environment import Home
from acpmuxd.hub.notices import Notices
from acpmuxd.hub.tasks import Tasks
from acpmuxd.hub.trash import Trash
from acpmuxd.hub.writer import Writer
from acpmuxd.store.chats import ChatRef, Secrets
from acpmuxd.store.database import Database

NAMES_COMPARED = 1000


class Directory:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        chats: Chats,
        tasks: Tasks,
        notices: Notices,
        audience: Audience,
        trash: Trash,
        home: Home,
    ) -> None:
        self._database = database
        self._writer = writer
        self._chats = chats
        self._tasks = tasks
        self._notices = notices
        self._audience = audience
        self._trash = trash
        self._home = home

    def resolve(self, name: str) -> ChatRef:
        table = self._database.chats
        if ref := table.with_id(name) or table.named(name):
            return ref
        match table.with_id_prefix(name) if len(name) >= SHORTEST_ID_PREFIX else []:
            case [only]:
                return only
            case []:
                if near := nearest(name, table.names(NAMES_COMPARED)):
                    raise not_found(name, f"Did you mean {' or '.join(near)}?")
                raise not_found(name)
            case several:
                raise Refusal(
                    "session.ambiguous",
                    f"the ids of several chats start with {name}",
                    f"Use a name: {', '.join(ref.name for ref in several)}",
                )

    def require_whole_name(self, name: str, ref: ChatRef) -> None:
        """For what deletes: a number that was meant for something else must not match an id."""
        if name not in (ref.id, ref.name):
            raise not_found(
                f"with the whole name or id {name}",
                f"To delete {ref.name}, whose id begins so, name it: "
                f"acpmuxctl session stop {ref.name} --purge",
            )

    def check_name_is_free(self, name: str, or_of_a_run: bool = False) -> None:
        if (ref := self._database.chats.named(name)) is None:
            return
        holder = self._chats.get(ref.id)
        if not (or_of_a_run and lifecycle.has_served_its_run(holder.chat, holder.queue)):
            raise Refusal(
                "session.name_taken",
                f"there is already a chat named {name}",
                f"Use it with `acpmuxctl ensure {name}`, choose another name, "
                f"or free this one with `acpmuxctl session stop {name} --purge`.",
            )

    def free_name(self, stem: str, chat_id: str) -> str:
        names = (f"{stem[:24]}-{chat_id[:length]}" for length in (4, 8, 36))
        return next(name for name in names if not self._database.chats.named(name))

    def rename(self, chat_id: str, name: str) -> None:
        with self._chats.step(chat_id) as step:
            step.chat.name = name
            step.record_in(None, "chat_changed", {"name": name})

    def create(self, chat: Chat, secrets: Secrets, key: RequestKey) -> None:
        with self._writer.change():
            if earlier_run := self._database.chats.named(chat.name):
                self.close(earlier_run)
                self.rename(earlier_run.id, self.free_name(chat.name, earlier_run.id))
            self._database.chats.add(chat, secrets, key)
            if chat.parent:
                with self._chats.step(chat.parent) as step:
                    step.chat.verdicts.pop(key.key, None)
            with self._chats.step(chat.id) as step:
                lifecycle.start_agent(step)

    def close(self, ref: ChatRef) -> None:
        with self._writer.change():
            with self._chats.step(ref.id) as step:
                lifecycle.close(step)
            if step.chat.is_run:
                token = self._database.chats.secrets(ref.key).token
                self._database.chats.save_secrets(ref.key, Secrets(token, {}, []))
                self._trash.add(self._home.context_folder(ref.id))

    def reopen(self, chat_id: str) -> None:
        opened = self._chats.get(chat_id)
        if opened.chat.is_finished_run and not self._database.chats.secrets(opened.key).env:
            raise Refusal(
                "session.no_environment",
                f"{opened.chat.name} is a finished run, which keeps no environment",
                f"Give it yours with: acpmuxctl session start {opened.chat.name} --new-env",
            )
        with self._writer.change():
            with self._chats.step(chat_id) as step:
                lifecycle.reopen(step)
                lifecycle.start_agent(step)
            self._notices.offer_all_owed(chat_id)

    def replace_environment(self, ref: ChatRef, env: dict[str, str], umask: int | None) -> None:
        """Repeating it restarts no agent a second time."""
        old = self._database.chats.secrets(ref.key)
        if (new := replace(old, env=env, umask=umask)) == old:
            return
        with self._writer.change(), self._chats.step(ref.id) as step:
            self._database.chats.save_secrets(ref.key, new)
            lifecycle.put_to_sleep(step, "The agent is restarted with a new environment.")

    def set_policy(self, chat_id: str, new: Policy, by_person: bool) -> None:
        """Narrowing reaches every descendant, or one of them would be a way round it."""
        with self._chats.step(chat_id) as step:
            narrowed = settings.set_policy(step, new, by_person)
        for descendant in self._descendants(chat_id) if narrowed else ():
            with self._chats.step(descendant.id) as step:
                settings.narrow_to(step, new)

    def set_trust(self, chat_id: str, trusted: bool) -> None:
        """Reaches the descendants too, except those whose own folder the person has trusted."""
        chat = self._chats.get(chat_id).chat
        old, new = chat.trusted_folder, chat.cwd if trusted else None
        with self._writer.change():
            for member_id in (chat_id, *(ref.id for ref in self._descendants(chat_id))):
                with self._chats.step(member_id) as step:
                    if step.chat.trusted_folder == old:
                        settings.set_trusted_folder(step, new)

    def _descendants(self, chat_id: str) -> list[ChatRef]:
        found = self._database.chats.children(chat_id)
        for member in found:
            found += self._database.chats.children(member.id)
        return found

    def purge(self, ref: ChatRef) -> None:
        with self._writer.change() as batch:
            with self._chats.step(ref.id) as step:
                lifecycle.purge(step)
            grandparent = step.chat.parent
            for child in self._database.chats.children(ref.id):
                self._database.chats.set_parent(child.key, grandparent)
                with self._chats.step(child.id) as step:
                    step.chat.parent = grandparent
                    step.record_in(None, "chat_changed", {"parent": grandparent})
            self._chats.forget(ref.id)
            self._database.chats.remove(ref.key)
            self._trash.add(self._home.context_folder(ref.id))
            self._tasks.purge(ref.id)
            batch.after.append(partial(self._audience.announce, ref.id, None))
