"""Answering permission requests, and holding an agent's own wishes at the gate."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import orjson

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Json
from acpmuxd.core.access import gate, gate_decisions, permission_requests
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.chat import FromGate, PermissionRequest
from acpmuxd.hub.engine.admission import Admission
from acpmuxd.hub.engine.pubsub import PubSub
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.protocol import requests
from acpmuxd.store.database import Database


@dataclass(repr=False, eq=False)
class PermissionService:
    _database: Database
    _transactions: Transactions
    _steps: Steps
    _pubsub: PubSub
    _admission: Admission

    def pending_in(self, chat_id: str) -> dict[str, PermissionRequest]:
        """Returns a chat's requests by id. For subscribers, so it commits nothing."""
        loaded = self._steps.active.get(chat_id)
        return loaded.chat.requests if loaded else {}

    def find(self, request_id: str) -> tuple[str, PermissionRequest] | None:
        """Returns a pending request of any chat, after that chat's id."""
        for chat_id, loaded in self._steps.active.items():
            if request := loaded.chat.requests.get(request_id):
                return chat_id, request
        return None

    def whole_call(self, chat_id: str, request: PermissionRequest) -> Json:
        """Returns a request's tool call, from its record if the chat keeps only an outline."""
        if (seq := request.whole_in_seq) is None:
            return request.tool_call
        (record,), _ = self._database.records.page(self._steps.get(chat_id).key, seq - 1, seq, 1)
        return dict(orjson.loads(record[-1])["toolCall"])

    async def respond(
        self, chat_id: str, answer: requests.PermissionRespond, on_found: Callable[[str], None]
    ) -> tuple[PermissionRequest, bool]:
        """Returns the request that the person answered, and whether it is allowed.

        `on_found` gets the request's id before any subscriber hears of the answer.
        """
        with self._steps.step(chat_id) as step:
            request = permission_requests.find(step.chat, answer.request_id)
            option = permission_requests.chosen_option(
                request, answer.decision, answer.option_id, answer.answers
            )
            permission_requests.answer(
                step, request, option, "person", answer.answers, answer.message
            )
        on_found(request.id)
        await self._transactions.committed()
        return request, permission_requests.is_allowing(option)

    async def pass_command(self, caller: Caller, command: requests.Gate) -> None:
        """Returns once a command that an agent's hook reports may run."""
        if caller.chat_id is None:
            return
        if gate.applies_to_command(self._steps.get(caller.chat_id).chat, command.only_reads):
            given = gate_decisions.command_input(
                command.command, command.cwd, command.leaves_sandbox
            )
            tool_call = {"kind": "execute", "title": command.command, "rawInput": given}
            await self.pass_gate(caller, command.tool_call_id, tool_call, None, command.by_subagent)

    async def pass_gate(
        self,
        caller: Caller,
        key: str,
        tool_call: Json,
        granted_command: str | None = None,
        by_subagent: bool = False,
    ) -> None:
        """Returns once the caller's policy or the person allows the call, and refuses otherwise.

        `granted_command` is the command for which the caller claims that `key` is a grant.
        """
        steps, chat_id = self._steps, caller.chat_id
        if chat_id is None or gate.is_open(steps.get(chat_id).chat, key, granted_command):
            return
        with self._pubsub.changes([chat_id]) as changed:
            with steps.step(chat_id) as step:
                source = gate.ask(step, key, tool_call, by_subagent)
            try:
                await self._transactions.committed()
                while gate.is_pending(steps.committed(chat_id).chat, source):
                    changed.clear()
                    await changed.wait()
            except BaseException:
                # A hub that is stopping leaves the request for the next, where it is made again.
                if "stop" not in self._admission.blocked_by:
                    with suppress(Refusal), steps.step(chat_id) as step:
                        permission_requests.withdraw(step, key, FromGate)
                raise
        gate.check_allowed(steps.get(chat_id).chat, source)
