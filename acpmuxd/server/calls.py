"""A call from a client or a tool: validated, checked against the caller's rights, and handled."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from acpmuxd.common.errors import Refusal, invalid_params
from acpmuxd.common.text import suggest_names
from acpmuxd.common.types import Json
from acpmuxd.core.access.authorization import Caller, Right, check_connection, check_target
from acpmuxd.core.chat import ChatRef
from acpmuxd.hub.services import Services
from acpmuxd.protocol import requests
from acpmuxd.protocol.base import AcpModel
from acpmuxd.protocol.methods import METHODS
from acpmuxd.server.subscriptions import Subscriptions

Params = TypeVar("Params", bound=BaseModel)

_MOST_PROBLEMS = 1000
"""pydantic describes all of them or none, at half a kilobyte each."""
_WITHOUT_CONFIG = ("initialize", "_acpmux/status", "_acpmux/shutdown", "_acpmux/narrow")


class Peer(Protocol):
    """The connection that a call came on."""

    caller: Caller
    pid: int
    subscriptions: Subscriptions

    def umask(self) -> int: ...
    def notify(self, method: str, params: object) -> None: ...
    def cancel_request(self, request_id: int | str) -> None: ...


@dataclass(slots=True)
class Call:
    services: Services
    peer: Peer
    caller: Caller
    target: ChatRef | None
    """The chat that the call is about."""

    @property
    def ref(self) -> ChatRef:
        """The target, for a method that always has one."""
        assert self.target is not None
        return self.target


Handler = Callable[[Call, Any], Awaitable[Any]]
HANDLERS: dict[str, Handler] = {}


def handles(*methods: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(methods, handler))
        return handler

    return register


def parse_cursor(cursor: str | None) -> int | None:
    if cursor is not None and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 18):
        hint = "Pass `nextCursor` as it was given."
        raise invalid_params("this cursor is not one of the hub's", hint)
    return int(cursor) if cursor else None


def next_cursor(before: int | None) -> Json:
    return {} if before is None else {"nextCursor": str(before)}


def validate(model: type[Params], raw: object) -> Params:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        if error.error_count() > _MOST_PROBLEMS:
            raise invalid_params(f"{error.error_count():,} values are wrong") from None
        # The values are left out: they may be secrets.
        problems = error.errors(include_input=False, include_url=False, include_context=False)
        hint = "Fix it and try again."
        if any(
            len(p["loc"]) == 1 and p["type"] in ("extra_forbidden", "missing") for p in problems
        ):
            known = (field.alias or name for name, field in model.model_fields.items())
            hint += f" It takes: {', '.join(known)}"
        raise invalid_params("; ".join(map(_describe, problems[:3])), hint) from None


def _describe(problem: ErrorDetails) -> str:
    place = ".".join(map(str, problem["loc"]))[:200].removeprefix("_meta.acpmux.") or "params"
    if problem["type"] == "extra_forbidden":
        return f"{place}: unknown field"
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}"


def _target(services: Services, caller: Caller, right: Right, params: object) -> ChatRef | None:
    if name := getattr(params, "session_id", None):
        return services.queries.resolve(name)
    if isinstance(params, requests.OneTask) and right is Right.TASKS:
        return services.queries.with_id(services.tasks.find(params.id).chat_id)
    if isinstance(params, requests.StartTask):
        return services.queries.with_id(caller.chat_id)
    return None


async def invoke(services: Services, peer: Peer, name: str, raw_params: object) -> Any:
    """Checks the caller's right, validates the params, and returns the handler's result."""
    if (method := METHODS.get(name)) is None:
        near = suggest_names(name[:100], METHODS)
        hint = f"Did you mean {near[0]}?" if near else "See: acpmuxctl daemon schema"
        raise Refusal("request.method_not_found", f"there is no method {name[:100]}", hint)
    caller = peer.caller
    check_connection(caller, method.right)
    if name not in _WITHOUT_CONFIG:
        services.host.require_config(caller)
    if isinstance(raw_params, dict) and not issubclass(method.params, AcpModel):
        raw_params.pop("_meta", None)  # ACP lets a client add it to any params.
    params = validate(method.params, raw_params)
    target = _target(services, caller, method.right, params)
    check_target(caller, method.right, target)
    return await HANDLERS[name](Call(services, peer, caller, target), params)
