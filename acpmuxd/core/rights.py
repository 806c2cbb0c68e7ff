"""Who is calling, and what they may do."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from acpmuxd.core.errors import Refusal
from acpmuxd.core.words import Origin


@dataclass(frozen=True, slots=True)
class Caller:
    kind: Literal["person", "agent", "unproven"]
    chat_id: str | None = None
    origin: Origin = "local"
    peer_name: str | None = None

    @property
    def is_person(self) -> bool:
        """A peer reaches the socket through the person's login, but is not the person."""
        return self.kind == "person" and self.origin != "peer"


class Right(Enum):
    GREET = auto()
    LIST = auto()
    READ = auto()
    PROMPT = auto()
    CANCEL = auto()
    CREATE = auto()
    CHILD = auto()
    POLICY = auto()
    TASKS = auto()
    INBOX = auto()
    DRAIN = auto()
    ASK = auto()
    DECIDE = auto()
    ADMINISTER = auto()


@dataclass(frozen=True, slots=True)
class Target:
    """The chat that a call is about."""

    id: str
    parent: str | None


_RELAYED = {Right.LIST, Right.READ, Right.PROMPT, Right.CANCEL}
_BY_ORIGIN = {"web": _RELAYED, "localApp": _RELAYED, "peer": {Right.LIST, Right.PROMPT}}


def person_required(what: str) -> Refusal:
    return Refusal(
        "permission.person_required",
        f"only the person may {what}",
        "Ask the person to do it from their own terminal.",
    )


def not_allowed(message: str) -> Refusal:
    return Refusal("caller.not_allowed", message, "Ask the person, or send that chat a message.")


def check_door(caller: Caller, right: Right) -> None:
    """The part of the check that needs no chat, so that a refusal reveals nothing about one."""
    if right is Right.GREET:
        return
    if caller.origin != "local" and right not in _BY_ORIGIN[caller.origin]:
        raise Refusal(
            "inbox_digest.origin_refused" if right is Right.DRAIN else "caller.origin_refused",
            f"a connection of origin {caller.origin} may not do this",
            "Run it on the hub's host, from an ordinary login.",
        )
    if caller.kind == "unproven":
        raise Refusal(
            "inbox_digest.caller_not_proven" if right is Right.DRAIN else "caller.not_proven",
            "the hub cannot tell who is calling: the token is not one of its own, "
            "or the calling process is gone or out of its sight",
            "Unset ACPMUX_SESSION_ID and ACPMUX_SESSION_TOKEN if they come from another hub.",
        )


def check_target(caller: Caller, right: Right, target: Target | None) -> None:
    if caller.kind != "agent":
        return
    own = target is not None and target.id == caller.chat_id
    child = target is not None and target.parent == caller.chat_id
    match right:
        case Right.DECIDE:
            raise person_required("answer a permission request, trust a folder or set a turn cap")
        case Right.ADMINISTER:
            raise not_allowed("an agent may not rename chats or control the hub")
        case Right.DRAIN if not own:
            raise Refusal(
                "inbox_digest.other_agent",
                "an agent may drain only its own inbox",
                "Send that chat a message, or ask the person.",
            )
        case Right.TASKS | Right.INBOX if not own:
            raise not_allowed("an agent may manage only its own chat's tasks and inbox")
        case Right.CHILD | Right.CANCEL if not child:
            raise not_allowed("an agent may start, cancel and stop only its child chats")
        case Right.POLICY if not (own or child):
            raise person_required("change another chat's policy, mode or model")
