"""Whom a prompt is from. The name that is shown always begins with the real sender's."""

import re
import unicodedata

from acpmuxd.common.errors import Refusal
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.chat import Chat
from acpmuxd.core.queue.prompts import HUB_NAME, MCP_NAME, Sender

# With the marks that end a sender's name in an envelope, a digest and a transcript.
_END_OF_NAME = r"\s*($|[:(\]])"
_READS_AS_THE_HUB = re.compile(rf"\s*{HUB_NAME}{_END_OF_NAME}", re.I)
_READS_AS_THE_PERSON = re.compile(rf"\s*(the\s+)?(person|you|user|human){_END_OF_NAME}", re.I)


def sender_of(caller: Caller, own: Chat | None, to: Chat, claimed: str | None) -> Sender:
    """Returns a prompt's sender.

    `own` is the calling agent's chat, and `claimed` its `fromAgent`.
    """
    if caller.origin == "peer":
        name = _disambiguate(caller.peer_name or "peer", "peer")
        return Sender(caller.chat_id or caller.peer_name, name, "peer")
    if claimed and _reads_as(_READS_AS_THE_HUB, claimed):
        raise Refusal("prompt.reserved", f"the sender {HUB_NAME} is the hub", "Use another name.")
    if own is not None:
        name = name_of_chat(own.name)
        shown = name if claimed in (None, own.name) else f"{name} (as {claimed})"
        # A slash command can change the person's settings, and no policy is asked about it.
        return Sender(own.id, shown, caller.origin, to.parent == own.id and not own.must_ask)
    if claimed is None:
        return Sender(None, None, caller.origin, caller.origin == "local")
    if caller.origin != "local":
        return Sender(claimed, f"{caller.origin} (as {claimed})", caller.origin)
    return Sender(claimed, _disambiguate(claimed, "script"), may_command=claimed != MCP_NAME)


def name_of_chat(name: str) -> str:
    return _disambiguate(name, "chat")


def _reads_as(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.match(unicodedata.normalize("NFKC", name)) is not None


def _disambiguate(name: str, what_it_is: str) -> str:
    """Returns a name that cannot be taken for the person or the hub."""
    is_mistakable = _reads_as(_READS_AS_THE_HUB, name) or _reads_as(_READS_AS_THE_PERSON, name)
    return f"the {what_it_is} named {name}" if is_mistakable else name
