"""Making, opening, renaming, closing and purging chats."""

import asyncio
import secrets
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from acpmuxd.common.types import Json
from acpmuxd.config import Config
from acpmuxd.core.access import authorization, settings
from acpmuxd.core.access.authorization import Caller, Right
from acpmuxd.core.agent import lifecycle
from acpmuxd.core.chat import Chat, ChatRef, Stopping
from acpmuxd.core.idempotency import RequestKey, request_key
from acpmuxd.core.limits import admission, amounts, pause
from acpmuxd.core.team import briefing
from acpmuxd.hub import clock
from acpmuxd.hub.engine.chat_registry import ChatRegistry, name_taken
from acpmuxd.hub.engine.purger import Purger
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.jobs import environment
from acpmuxd.hub.jobs.job_registry import JobRegistry, KnownJob
from acpmuxd.hub.services.chat_changes import ChatChanges
from acpmuxd.hub.services.limits import LimitService
from acpmuxd.hub.services.permissions import PermissionService
from acpmuxd.protocol.requests import NewOptions
from acpmuxd.store.chats import Secrets
from acpmuxd.store.database import Database

END_WAIT_SECS = 10
"""Processes get SIGKILL after 5 s; only one that is stuck in the kernel takes longer."""


class NewChat(NamedTuple):
    cwd: str
    options: NewOptions
    mcp_servers: list[Json]
    is_run: bool
    umask: int


class Created(NamedTuple):
    ref: ChatRef
    is_new: bool
    """This request, or its first try, made the chat."""
    warning: str | None


@dataclass(repr=False, eq=False)
class ChatService:
    _database: Database
    _transactions: Transactions
    _config: Config
    _steps: Steps
    _registry: ChatRegistry
    _changes: ChatChanges
    _jobs: JobRegistry
    _purger: Purger
    _permissions: PermissionService
    _limits: LimitService

    async def create(self, caller: Caller, wanted: NewChat) -> Created:
        """Makes a chat, or finds the one that `ensure` names or this request's first try made."""
        options, warning = wanted.options, None
        budget = amounts.parse_or_none(options.budget)
        brief = briefing.checked_brief(options.brief)
        authorization.check_brief(caller, options.brief is not None)
        asked_for = options.model_dump(exclude={"env", "follow"})
        key = request_key(
            options.idempotency_key or clock.new_id(), caller.chat_id, wanted.cwd, asked_for
        )
        if self._existing(options, key) is None:
            chat, _ = self._plan(caller, wanted)
            await self._jobs.supervisor.check()
            await self._permissions.pass_gate(caller, key.key, _as_tool_call(chat, options))
        # Anything may have changed during those waits.
        if (ref := self._existing(options, key)) is None:
            chat, chat_secrets = self._plan(caller, wanted)
            uncounted = self._limits.uncounted_units(chat)
            warning = self._changes.create(chat, chat_secrets, key, brief, budget, uncounted)
            ref, is_created = self._registry.resolve(chat.id), True
        else:
            is_created = self._database.chats.with_request_key(key) is not None
            is_same = self._steps.get(ref.id).chat.budget == (budget and str(budget))
            if not is_created and options.budget and (caller.is_person or not is_same):
                authorization.check_target(caller, Right.LIMIT, ref)
                warning = (await self._limits.set_budget(ref, options.budget))["warning"]
            if not is_created and options.parent and caller.is_person:
                await self.set_parent(ref, options.parent)
            if not is_created and options.brief is not None:
                self._changes.set_brief(ref, brief)
            if not is_created and self._may_reopen(caller, ref):
                self._check_family(caller, ref.id)
                self._give_run_an_environment(caller, ref, options.env, wanted.umask)
                self._changes.reopen(ref.id)
            elif not is_created and authorization.is_allowed(caller, Right.CHILD, ref):
                self._changes.keep_run(ref.id)
        await self._transactions.committed()
        return Created(ref, is_created, warning)

    async def start(
        self, caller: Caller, ref: ChatRef, env: dict[str, str] | None, umask: int
    ) -> None:
        """Opens a chat and starts its agent, with `env` as its new environment if that is given."""
        if env is not None:
            authorization.check_environment_change(caller)
        environment.check_chat_folder(self._steps.get(ref.id).chat.cwd)
        await self._jobs.supervisor.check()
        if env is not None:
            self._changes.replace_environment(ref, *self._environment_from(caller, env, umask))
            await self._transactions.committed()
        if isinstance(agent := self._steps.get(ref.id).chat.agent, Stopping):
            await _wait_until_finished([self._jobs.known[agent.job_id]])
        if self._steps.get(ref.id).chat.closed:
            self._check_family(caller, ref.id)
        self._give_run_an_environment(caller, ref, None, umask)
        self._changes.reopen(ref.id)
        await self._transactions.committed()

    async def reopen_for_editor(self, caller: Caller, ref: ChatRef) -> None:
        """Opens a closed chat if the caller may. A finished run is only shown."""
        if self._may_reopen(caller, ref) and not self._steps.get(ref.id).chat.is_finished_run:
            self._check_family(caller, ref.id)
            self._changes.reopen(ref.id)
            await self._transactions.committed()

    async def rename(self, ref: ChatRef, name: str) -> None:
        if name != ref.name:
            if self._database.chats.named(name):
                raise name_taken(name)
            with self._transactions.change():
                self._changes.rename(ref.id, name)
                for member in (ref, *self._database.chats.children(ref.id)):
                    with self._steps.step(member.id) as step:
                        briefing.make_due(step.chat, "place")
        await self._transactions.committed()

    async def set_parent(self, ref: ChatRef, name: str | None) -> None:
        """Puts a chat under another, whose pause then covers it, or with None under nobody."""
        parent = self._registry.resolve(name) if name else None
        below = self._registry.descendants(ref.id)
        if parent:
            settings.check_parent(self._steps.get(ref.id).chat, parent, below)
        if ref.parent != (parent_id := parent.id if parent else None):
            is_paused = parent is not None and self._steps.get(parent.id).chat.paused
            with self._transactions.change():
                for member in (ref, *below) if is_paused else ():
                    with self._steps.step(member.id) as step:
                        pause.pause(step, now=False)
                self._changes.set_parent(ref, parent_id)
        await self._transactions.committed()

    async def set_brief(self, ref: ChatRef, text: str | None) -> None:
        self._changes.set_brief(ref, briefing.checked_brief(text))
        await self._transactions.committed()

    def is_used_by_others(self, chat_id: str, own_prompt_ids: Container[str]) -> bool:
        loaded, children = self._steps.get(chat_id), self._database.chats.children(chat_id)
        return lifecycle.is_used_by_others(
            loaded.chat, loaded.queue, own_prompt_ids, bool(children)
        )

    async def close(self, caller: Caller, ref: ChatRef) -> None:
        """Closes a chat, and waits for its agent to end."""
        authorization.check_stop(caller, self._steps.get(ref.id).queue)
        agents = [known for known in self._jobs.of_chat(ref.id) if known.job.kind == "agent"]
        self._changes.close(ref, caller.is_person)
        await self._transactions.committed()
        await _wait_until_finished(agents)

    async def purge(self, caller: Caller, name: str) -> None:
        """Deletes the chat with this whole name or id, and waits for its agent and tasks to end."""
        ref = self._registry.resolve_whole(name)
        authorization.check_stop(caller, self._steps.get(ref.id).queue)
        has_children = bool(self._database.chats.children(ref.id))
        authorization.check_purge(caller, self._steps.get(ref.id).chat, has_children)
        jobs = self._jobs.of_chat(ref.id)
        await self._purger.purge(ref.key, partial(self._changes.remove, ref, caller.is_person))
        await self._transactions.committed()
        await _wait_until_finished(jobs)

    def _existing(self, options: NewOptions, key: RequestKey) -> ChatRef | None:
        table = self._database.chats
        named = table.named(options.name) if options.ensure and options.name else None
        return table.with_request_key(key) or named

    def _plan(self, caller: Caller, wanted: NewChat) -> tuple[Chat, Secrets]:
        """Returns a chat that is not stored yet. Refuses a chat that could not start."""
        config, options, cwd = self._config, wanted.options, wanted.cwd
        config.require_valid()
        authorization.check_new_chat(caller, options.env is not None or bool(wanted.mcp_servers))
        env, umask = self._environment_from(caller, options.env, wanted.umask)
        parent_id = self._registry.resolve(options.parent).id if options.parent else caller.chat_id
        authorization.check_parent(caller, parent_id)
        if caller.chat_id:
            parent = self._steps.get(caller.chat_id).chat
            harness = options.harness or parent.harness
            policy, trusted_folder = settings.inherit(parent, options.policy, options.trust)
            depth, paused = parent.depth + 1, parent.paused
            admission.check_depth(config.values.limits, depth)
            self._check_family(caller, parent.id)
        else:
            depth = 0
            paused = (
                self._steps.get(parent_id).chat.paused if parent_id else self._steps.host.paused
            )
            harness = options.harness or config.values.default_harness
            policy = options.policy or config.values.policy
            trusted_folder = cwd if options.trust else None
        environment.check_chat_folder(cwd)
        environment.check_program(harness, config.harness(harness), env, cwd)
        chat_id, now = clock.new_id(), clock.now()
        name = options.name or self._registry.free_name(harness, chat_id)
        if holder := self._database.chats.named(name):
            loaded = self._steps.get(holder.id)
            if not lifecycle.may_reuse_name(loaded.chat, loaded.queue):
                raise name_taken(name)
        chat = Chat(chat_id, name, harness, cwd, policy, now, now, parent_id, options.model)
        chat.trusted_folder, chat.is_run = trusted_folder, wanted.is_run
        chat.depth, chat.paused = depth, paused
        if budget := amounts.parse_or_none(options.budget):
            self._limits.check_budget(budget, [chat])
        return chat, Secrets(secrets.token_hex(24), env, wanted.mcp_servers, umask)

    def _check_family(self, caller: Caller, member_id: str) -> None:
        """Refuses an agent that would open one chat too many in the family of `member_id`."""
        if caller.chat_id:
            open_chats = self._database.chats.count_open_in_family(self._steps.get(member_id).chat)
            admission.check_family_size(self._steps.limits, open_chats)

    def _environment_from(
        self, caller: Caller, given: dict[str, str] | None, umask: int
    ) -> tuple[dict[str, str], int | None]:
        """Returns the variables and umask that the caller gives a chat. An agent gives its own."""
        if caller.chat_id is None:
            return environment.inheritable(given), umask
        own = self._database.chats.secrets(self._steps.get(caller.chat_id).chat.id)
        return own.env, own.umask

    def _may_reopen(self, caller: Caller, ref: ChatRef) -> bool:
        is_allowed = authorization.is_allowed(caller, Right.CHILD, ref)
        return is_allowed and self._steps.get(ref.id).chat.closed

    def _give_run_an_environment(
        self, caller: Caller, ref: ChatRef, given: dict[str, str] | None, umask: int
    ) -> None:
        """Gives a finished run, which has no environment, that of the caller who opens it."""
        is_known = given is not None or caller.chat_id is not None
        if is_known and self._steps.get(ref.id).chat.is_finished_run:
            self._changes.replace_environment(ref, *self._environment_from(caller, given, umask))


def _as_tool_call(child: Chat, options: NewOptions) -> Json:
    """Returns what the gate shows of an agent's wish for a child chat."""
    given = {"name": options.name, "harness": child.harness, "model": child.model, "cwd": child.cwd}
    given |= {"policy": child.policy, "purpose": options.purpose and options.purpose[:4000]}
    named = f" {options.name}" if options.name else ""
    title = f"Start a child chat{named} ({child.harness}) in {child.cwd}"
    return {"kind": "other", "title": title, "rawInput": given}


async def _wait_until_finished(jobs: list[KnownJob]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(END_WAIT_SECS):
            for known in jobs:
                await known.finished.wait()
