"""A call from a client or a tool: validated, checked against the caller's rights, and handled."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import orjson
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from acpmuxd.core.errors import Refusal
from acpmuxd.core.rights import Caller, Right, Target, check_door, check_target
from acpmuxd.core.spelling import nearest
from acpmuxd.hub.chats import OpenChat, not_found
from acpmuxd.hub.hub import Hub
from acpmuxd.protocol import requests
from acpmuxd.protocol.base import AcpModel
from acpmuxd.protocol.methods import METHODS
from acpmuxd.server.subscriptions import Subscriptions
from acpmuxd.store.chats import ChatRef

Params = TypeVar("Params", bound=BaseModel)

_MOST_PROBLEMS = 1000
"""pydantic describes all of them or none, at half a kilobyte each."""
_WITHOUT_CONFIG = ("initialize", "_acpmux/status", "_acpmux/shutdown", "_acpmux/narrow")


class Peer(Protocol):
    caller: Caller
    subscriptions: Subscriptions

    def umask(self) -> int: ...
    def notify(self, method: str, params: object) -> None: ...
    def cancel_request(self, request_id: int | str) -> None: ...


@dataclass(slots=True)
class Call:
    hub: Hub
    peer: Peer
    caller: Caller
    target: ChatRef | None

    @property
    def ref(self) -> ChatRef:
        assert self.target is not None
        return self.target

    def stored_chat(self) -> OpenChat:
        """For showing: it holds nothing that is not on disk."""
        self.hub.writer.flush()
        return self.hub.chats.get(self.ref.id)

    def summary(self, chat_id: str) -> orjson.Fragment:
        self.hub.writer.flush()
        if (summary := self.hub.database.chats.summary(chat_id)) is None:
            raise not_found(chat_id)
        return orjson.Fragment(summary)

    async def summary_once_stored(self) -> orjson.Fragment:
        await self.hub.writer.stored()
        return self.summary(self.ref.id)

    def require(self, right: Right) -> None:
        check_door(self.caller, right)
        check_target(self.caller, right, self.target and Target(self.ref.id, self.ref.parent))


Handler = Callable[[Call, Any], Awaitable[Any]]
HANDLERS: dict[str, Handler] = {}


def handles(*methods: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(methods, handler))
        return handler

    return register


def invalid(problem: str, hint: str = "See: acpmuxctl daemon schema") -> Refusal:
    return Refusal("request.invalid_params", problem, hint)


def validate(model: type[Params], raw: object) -> Params:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        if error.error_count() > _MOST_PROBLEMS:
            raise invalid(f"{error.error_count():,} values are wrong") from None
        # The values are left out: they may be secrets.
        problems = error.errors(include_input=False, include_url=False, include_context=False)
        hint = "Mend that and try again."
        if any(
            len(p["loc"]) == 1 and p["type"] in ("extra_forbidden", "missing") for p in problems
        ):
            known = (field.alias or name for name, field in model.model_fields.items())
            hint += f" It takes: {', '.join(known)}"
        raise invalid("; ".join(map(_describe, problems[:3])), hint) from None


def _describe(problem: ErrorDetails) -> str:
    place = ".".join(map(str, problem["loc"]))[:200].removeprefix("_meta.acpmux.") or "params"
    if problem["type"] == "extra_forbidden":
        return f"{place}: unknown field"
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}"


def _target(hub: Hub, caller: Caller, right: Right, params: object) -> ChatRef | None:
    chat_id = None
    if name := getattr(params, "session_id", None):
        return hub.directory.resolve(name)
    if isinstance(params, requests.OneTask) and right is Right.TASKS:
        chat_id = hub.tasks.find(params.id)["sessionId"]
    elif isinstance(params, requests.StartTask):
        chat_id = caller.chat_id
    return hub.database.chats.with_id(chat_id) if chat_id else None


async def invoke(hub: Hub, peer: Peer, name: str, raw_params: object) -> Any:
    if (method := METHODS.get(name)) is None:
        near = nearest(name[:100], METHODS)
        hint = f"Did you mean {near[0]}?" if near else "See: acpmuxctl daemon schema"
        raise Refusal("request.method_not_found", f"there is no method {name[:100]}", hint)
    caller = peer.caller
    check_door(caller, method.right)
    if not hub.config.ever_good and caller.is_person and name not in _WITHOUT_CONFIG:
        hub.config.require_good()
    if isinstance(raw_params, dict) and not issubclass(method.params, AcpModel):
        raw_params.pop("_meta", None)  # ACP lets a client add it to any params.
    params = validate(method.params, raw_params)
    call = Call(hub, peer, caller, _target(hub, caller, method.right, params))
    call.require(method.right)
    return await HANDLERS[name](call, params)
