"""A prompt, and the one place where it is.

Waiting ──► Running ──► Done        A failed, cut or cancelled turn, a refused steer and a
  │ │ └───► Steering ─► (either)    dropped digest lead back to Waiting. Withdrawing and
  │ └─────► Digested ─► Done        superseding lead from Waiting straight to Done.
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from acpmuxd.common.errors import Reason
from acpmuxd.common.types import Brake, Hold, Json, MessageClass, Origin
from acpmuxd.core.limits.counters import Hops

HUB_NAME = "acpmux"
MCP_NAME = "mcp"
"""The sender of what a model outside any chat sends through the hub's tools."""
NOTICE_PREFIX = "bg-done-"

_SLASH_COMMAND = re.compile(r"\s*/[A-Za-z][\w:-]*(\s|$)")


@dataclass(slots=True, frozen=True)
class Sender:
    address: str | None
    """The sending chat's id, or a script's name. None for the person."""
    name: str | None
    """The name that the model and the person are shown."""
    origin: Origin = "local"
    may_command: bool = False
    """Whether the sender's slash command is run, rather than shown to the model as text."""


HUB = Sender(HUB_NAME, HUB_NAME)


@dataclass(slots=True, frozen=True)
class Waiting:
    """In the queue. A held prompt starts no turn until it is freed."""

    held: Hold | None = None
    tag: Literal["waiting"] = "waiting"


@dataclass(slots=True, frozen=True)
class Digested:
    """Replaced in the queue by the digest `by`, whose answer it gets."""

    by: str
    tag: Literal["digested"] = "digested"


@dataclass(slots=True, frozen=True)
class Steering:
    """Written into a running turn, and not known to have been read."""

    turn_id: str
    from_seq: int
    tag: Literal["steering"] = "steering"


@dataclass(slots=True, frozen=True)
class Running:
    """Read by the agent, in a turn that has not ended."""

    turn_id: str
    from_seq: int
    tag: Literal["running"] = "running"


@dataclass(slots=True, frozen=True)
class Done:
    """Answered for good."""

    turn_id: str
    stop_reason: str | None
    error: tuple[Reason, str] | None = None
    joined_prompt_id: str | None = None
    """The prompt that led the turn, or the digest, if that was another."""
    withdrawn: bool = False
    superseded_by: str | None = None
    reply_seqs: tuple[int, int] | None = None
    """The reply's records lie after the first of these seqs, up to the second."""
    tag: Literal["done"] = "done"


State = Waiting | Digested | Steering | Running | Done
Kind = Literal["prompt", "notice", "child_died", "digest", "continuation", "reply", "news"]

Rank = tuple[int, ...]
"""A waiting prompt's sort key."""
# The first number of a rank. Messages that come back from a digest take its place.
DIGESTS, RETURNED, ORDINARY = range(3)


@dataclass(slots=True, frozen=True)
class Cut:
    """The turn that carried a prompt when a brake cut it short."""

    turn_id: str
    by: Brake
    is_read: bool
    """The prompt is in the model's context."""


@dataclass(slots=True)
class Prompt:
    """A prompt of the person's, an agent message, a notice from the hub, or a digest."""

    id: str
    turn_id: str
    """The id of the turn that this prompt will lead, if it leads one."""
    sender: Sender
    content: list[Json]
    kind: Kind = "prompt"
    message_class: MessageClass | None = None
    supersede: str | None = None
    provenance: Json | None = None
    is_awaited: bool = False
    """The sender asked to wait for the answer. It may have left since."""
    fingerprint: str = ""
    """A hash of the sender and first text, to tell a repeat from another use of the id."""
    size: int = 0
    queued_at: int = 0
    text_seq: int = 0
    """The seq of the `queued` record that holds the text."""
    rank: Rank = (ORDINARY, 0)
    parts: list[str] = field(default_factory=list)
    """The ids of the messages in this prompt, if it is or was a digest."""
    returns: int = 0
    """How often the prompt came back from the agent, to be delivered again."""
    strikes: int = 0
    """How many failed turns carried the prompt."""
    lone_strikes: int = 0
    """How many failed turns carried this prompt alone."""
    half: str | None = None
    """The id of its half of a failing batch. It then runs only with messages of that half."""
    hops: Hops = field(default_factory=Hops)
    is_assignment: bool = False
    is_question: bool = False
    answer: Literal["owed", "excused", "given"] = "owed"
    """What its sender has heard. `excused`: only why there is no answer for now."""
    is_rider: bool = False
    """A notice of what the agent already knows. It starts no turn, but goes with the next."""
    cut: Cut | None = None
    cut_replies: list[tuple[str, int, int]] = field(default_factory=list)
    """The cut turns that began its reply, each with the seqs that its records lie between."""
    state: State = field(default_factory=Waiting)

    @property
    def from_person(self) -> bool:
        return self.sender.address is None

    @property
    def may_be_sent_again(self) -> bool:
        """True if an error withdrew it before any agent saw it. Its id is then free for a retry."""
        state = self.state
        return (
            isinstance(state, Done) and state.withdrawn and bool(state.error) and not self.returns
        )

    @property
    def goes_first(self) -> bool:
        """True if the prompt waits ahead of all agent messages."""
        return self.from_person and self.held != "restored"

    @property
    def class_or_default(self) -> MessageClass:
        return self.message_class or "result"

    @property
    def held(self) -> Hold | None:
        return self.state.held if isinstance(self.state, Waiting) else None

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def is_slash_command(self) -> bool:
        return _SLASH_COMMAND.match(self.content[0].get("text") or "") is not None

    @property
    def is_joinable(self) -> bool:
        """True for an agent message that can share a turn with others."""
        return (
            not self.from_person
            and self.kind != "digest"
            and all(block["type"] == "text" for block in self.content)
            and not self.is_slash_command
        )


def notice_provenance(title: str, **more: object) -> Json:
    """Returns the provenance of a message from the hub."""
    return {"kind": "notice", "from": HUB_NAME, "title": title, **more}


def text_of(content: list[Json]) -> str:
    return "\n".join(
        block["text"] if block["type"] == "text" else f"[{block['type']}]" for block in content
    )


def text_content(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]
