"""The JSON-RPC connection to an ACP agent, on which the other modules of this folder work."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

from acpmuxd.agents.acp.frames import ErrorData, RpcError
from acpmuxd.agents.acp.quirks import Quirks
from acpmuxd.agents.acp.state import AcpState
from acpmuxd.agents.failures import classify
from acpmuxd.agents.translator import Setup, Translator
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Failure, OwnWorkChanged, StartFailed

AUTH_REQUIRED = -32000
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002
QUOTA_EXCEEDED = -32003
OVERLOADED = -32004

_STATUSES = {str(AUTH_REQUIRED): 401, str(QUOTA_EXCEEDED): 429, str(OVERLOADED): 529, "500": None}
"""The HTTP status that an error code stands for. Agents give 500 for their own errors too."""

_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|[{}\[\]]')
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[ !#-\[\]-~]*")'
_OTHER_MEMBER = rb',\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*'
_ID_AT_END = re.compile(rb"[{,]\s*" + _ID + rb"\s*(?:" + _OTHER_MEMBER + rb")*}\s*$")


class AcpConnection(Translator[AcpState]):
    state_type = AcpState

    def __init__(self, setup: Setup, state: AcpState, quirks_of: Callable[[str], Quirks]) -> None:
        super().__init__(setup, state)
        self._quirks_of = quirks_of
        self.quirks = quirks_of(state.agent_name)

    def set_agent_name(self, name: str) -> None:
        self.state.agent_name, self.quirks = name, self._quirks_of(name)

    def request(self, method: str, params: Json, purpose: str, **remembered: Any) -> None:
        """Sends a request. `purpose` picks the handler of its answer, which gets `remembered`."""
        state = self.state
        state.last_id += 1
        state.calls[str(state.last_id)] = {"purpose": purpose, **remembered}
        self.send(id=state.last_id, method=method, params=params)

    def send(self, **frame: Any) -> None:
        self.outgoing.append({"jsonrpc": "2.0", **frame})

    def awaits(self, purpose: str) -> bool:
        return any(call["purpose"] == purpose for call in self.state.calls.values())

    def set_own_work(self, shells: list[str], subagents: list[str]) -> None:
        """Records what the agent runs outside a turn, and reports when that begins or ends."""
        state = self.state
        if (pending := bool(shells or subagents)) != bool(state.shells or state.subagents):
            self.events.append(OwnWorkChanged(pending))
        state.shells, state.subagents = shells, subagents

    def fail_start(self, failure: Failure | str) -> None:
        """Reports that the agent will never be ready. A login or a rate limit keeps its kind."""
        if isinstance(failure, str):
            failure = Failure("startup", failure)
        elif failure.kind not in ("login", "rate_limit"):
            failure = replace(failure, kind="startup")
        self.events.append(StartFailed(failure))

    def failure_in(self, response: Json) -> Failure | None:
        """Returns a response's error, classified, or None if the response has no error."""
        if response.get("error") is None:
            return None
        error = RpcError.parse(response["error"])
        data = ErrorData.parse(error.data)
        reason = data.details or data.message
        message = error.message if reason in error.message else f"{error.message}: {reason}"
        status = _STATUSES.get(str(error.code), error.code)
        failure = classify(message, status, str(error.data))
        if failure.kind == "login" and self.state.login_hint:
            return Failure("login", f"{failure.message} ({self.state.login_hint})")
        if failure.kind == "rate_limit":
            return replace(failure, resets_at=_milliseconds(data.resets_at))
        return failure


def _milliseconds(timestamp: str) -> int | None:
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    return round(moment.timestamp() * 1000) if moment.tzinfo else None


def error_code(response: Json) -> object:
    return RpcError.parse(response.get("error")).code


def scan_undecodable(head: bytes, tail: bytes) -> tuple[int | str | None, set[str]]:
    """Returns the id and the top-level member names that the two ends of a frame's line show."""
    found, names, depth = None, set(), 0
    for token in _TOKEN.finditer(head if head.lstrip().startswith(b"{") else b""):
        depth += (token[0] in (b"{", b"[")) - (token[0] in (b"}", b"]"))
        if depth == 1 and head[token.end() :].lstrip().startswith(b":"):
            names.add(token[0][1:-1].decode(errors="replace"))
            found = found or re.compile(_ID).match(head, token.start())
    if names and (found := found or _ID_AT_END.search(tail)):
        text = found[1]
        return json.loads(text) if text.startswith(b'"') else int(text), names
    return None, names
