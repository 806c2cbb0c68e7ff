"""Who is calling, and what they may do. Every refusal of a right is made in `core`."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal

from acpmuxd.common.errors import Refusal, invalid_params
from acpmuxd.common.types import Origin
from acpmuxd.core.chat import Chat, ChatRef
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import HUB_NAME


@dataclass(frozen=True, slots=True)
class Caller:
    """The sender of a request: the person, one chat's agent, or a process that is not known."""

    kind: Literal["person", "agent", "unproven"]
    chat_id: str | None = None
    origin: Origin = "local"
    """How the connection reaches the hub. Any other than `local` has fewer rights."""
    peer_name: str | None = None
    task_id: str | None = None
    """Set if the process runs under one of the chat's tasks, rather than under its agent."""

    @property
    def is_person(self) -> bool:
        """True for the person. A peer uses the person's login, but is another machine."""
        return self.kind == "person" and self.origin != "peer"

    @property
    def may_read_content(self) -> bool:
        """True if the caller may see prompts, replies and errors, and not only that chats exist."""
        return self.origin != "peer"

    @property
    def may_answer_requests(self) -> bool:
        return self.kind == "person" and self.origin == "local"


class Right(Enum):
    """What a method needs of its caller. The table in `protocol/methods.py` gives each one."""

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
    LIMIT = auto()
    ADMINISTER = auto()


_RELAYED = {Right.LIST, Right.READ, Right.PROMPT, Right.CANCEL}
_BY_ORIGIN = {"web": _RELAYED, "localApp": _RELAYED, "peer": {Right.LIST, Right.PROMPT}}
_RELAY_LIMIT = "this connection may only read, prompt and cancel chats"
_PEER_LIMIT = "this ssh key may only list chats and send messages"


def person_required(what: str) -> Refusal:
    return Refusal(
        "permission.person_required",
        f"only the person may {what}",
        "Ask the person to do it from their own terminal.",
    )


def not_allowed(message: str) -> Refusal:
    return Refusal("caller.not_allowed", message, "Ask the person, or send that chat a message.")


def check_connection(caller: Caller, right: Right) -> None:
    """Refuses by origin and identity alone, so that the refusal reveals nothing about a chat."""
    if right is Right.GREET:
        return
    if caller.origin != "local" and right not in _BY_ORIGIN[caller.origin]:
        raise Refusal(
            "inbox_digest.origin_refused" if right is Right.DRAIN else "caller.origin_refused",
            _PEER_LIMIT if caller.origin == "peer" else _RELAY_LIMIT,
            "Run it on the hub's host, from an ordinary login.",
        )
    if caller.kind == "unproven":
        raise Refusal(
            "inbox_digest.caller_not_proven" if right is Right.DRAIN else "caller.not_proven",
            "the hub cannot tell who is calling: the token is not one of its own, "
            "or the calling process is gone or out of its sight",
            "Unset ACPMUX_SESSION_ID and ACPMUX_SESSION_TOKEN if they come from another hub.",
        )


def check_target(caller: Caller, right: Right, target: ChatRef | None) -> None:
    """Refuses an agent whose relation to the target chat does not give it the right."""
    if caller.kind != "agent":
        return
    own = target is not None and target.id == caller.chat_id
    child = target is not None and target.parent == caller.chat_id
    match right:
        case Right.DECIDE:
            raise person_required("answer a permission request, trust a folder or set a turn cap")
        case Right.LIMIT:
            raise person_required("change a budget, pause or resume")
        case Right.ADMINISTER:
            raise not_allowed("an agent may not rename or move chats, or control the hub")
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


def is_allowed(caller: Caller, right: Right, target: ChatRef | None) -> bool:
    try:
        check_connection(caller, right)
        check_target(caller, right, target)
    except Refusal:
        return False
    return True


def check_new_chat(caller: Caller, has_own_environment: bool) -> None:
    """Refuses an agent that gives its child variables or MCP servers, which can run commands."""
    if caller.chat_id and has_own_environment:
        raise not_allowed("a child chat has its parent's environment, and takes no mcpServers")


def check_brief(caller: Caller, is_given: bool) -> None:
    if is_given and not caller.is_person:
        raise person_required("set a brief")


def check_parent(caller: Caller, parent_id: str | None) -> None:
    if caller.chat_id not in (None, parent_id):
        raise person_required("put a chat under another parent")


def check_environment_change(caller: Caller) -> None:
    if not caller.is_person:
        raise person_required("change a chat's environment")


def check_stop(caller: Caller, queue: Queue) -> None:
    """Refuses an agent that would close or purge a chat in which the person's prompt is open."""
    if not caller.is_person and any(prompt.from_person for prompt in queue.unanswered.values()):
        raise person_required("stop a chat in which a prompt of theirs runs or waits")


def check_purge(caller: Caller, chat: Chat, has_children: bool) -> None:
    if not caller.is_person and chat.budget and has_children:
        raise person_required("purge a chat whose budget bounds its children")


def with_token(caller: Caller, chat_id: str, token_is_valid: bool) -> Caller:
    """Returns the caller after it has shown a chat's token.

    A token never turns one chat's agent into another's, and a bad token is never the person.
    """
    if caller.kind == "agent":
        return caller
    if token_is_valid:
        return replace(caller, kind="agent", chat_id=chat_id)
    return replace(caller, kind="unproven")


def with_origin(caller: Caller, origin: Origin, peer_name: str) -> Caller:
    """Returns the caller after a bridge has given up its local rights, which it can do once."""
    if caller.origin != "local":
        raise invalid_params(
            "this connection already has its origin", "An origin cannot be changed."
        )
    name = "peer" if peer_name.casefold() == HUB_NAME else peer_name
    return replace(caller, origin=origin, peer_name=name)
