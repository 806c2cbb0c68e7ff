"""The state of a running turn, which is stored as JSON with its chat."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from acpmuxd.common.types import Brake
from acpmuxd.core.agent.events import Trigger
from acpmuxd.core.limits.counters import Usage

REPLY_CHARACTERS = 2000
BriefingCause = Literal["context", "place", "brief"]
"""What an agent lacks: all of its briefing, its name and parent, or the person's brief."""


@dataclass(slots=True)
class Reply:
    """The start of a turn's message text, joined as the agent sent it."""

    text: str = ""
    cut: bool = False
    """The reply is longer than `text`."""
    breaks: list[int] = field(default_factory=list)
    """Where in `text` each message after the first begins."""
    closing: str = ""
    """The start of the newest message."""
    closing_seq: int = 0
    """The seq after which that message begins, if it is not the first."""
    message_id: str | None = None
    paused: bool = False
    """The newest message is over, and no other has begun."""
    has_thought: bool = False

    def add(self, chunk: str, message_id: str | None = None) -> bool:
        """Adds a chunk. Returns whether it begins a message other than the first."""
        if message_id != self.message_id:
            self.message_id, self.paused = message_id, True
        is_later = False
        if self.paused and chunk.strip():
            is_later, self.paused, self.closing = bool(self.text), False, ""
            if is_later and len(self.text) < REPLY_CHARACTERS:
                self.breaks.append(len(self.text))
        if len(self.closing) < REPLY_CHARACTERS:
            self.closing = (self.closing + chunk).lstrip()[:REPLY_CHARACTERS]
        if not self.cut:
            text = (self.text + chunk).lstrip()
            self.text = text[:REPLY_CHARACTERS]
            self.cut = len(text.rstrip()) > REPLY_CHARACTERS
        return is_later

    @property
    def has_begun(self) -> bool:
        """True once the model has said something or called a tool."""
        return bool(self.text) or self.paused

    @property
    def messages(self) -> list[str]:
        return [self.text[a:b] for a, b in pairwise([0, *self.breaks, len(self.text)])]


@dataclass(slots=True)
class Meter:
    """What the brakes know of a running turn."""

    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    """The first model to report, under which the turn is counted."""
    open_calls: dict[str, str] = field(default_factory=dict)
    """The titles of the open tool calls, by id."""


@dataclass(slots=True, frozen=True)
class SentBriefing:
    """A briefing that went with a turn's prompt, or as the steer that has `steer_id`."""

    causes: list[BriefingCause]
    steer_id: str | None = None


@dataclass(slots=True)
class Turn:
    """A running turn that a prompt began."""

    id: str
    prompt_id: str
    """The prompt that leads the turn. Others may have joined it."""
    from_seq: int
    started_at: int
    carried: list[str] = field(default_factory=list)
    """The prompts in state Running."""
    steers: dict[str, str] = field(default_factory=dict)
    """The prompts in state Steering, by delivery id."""
    taken: bool = False
    """The agent has begun this turn. Until then its work belongs to a background turn."""
    spans_restart: bool = False
    """The hub restarted during the turn, so a sender that waits may not be back yet."""
    cancelled: bool = False
    cancelled_by_chat: str | None = None
    """The parent chat that cancelled the turn, unless the person did too."""
    cap: Literal["below", "passed", "announced"] = "below"
    """Whether the turn is past the chat's turn cap, and whether the agent has been told."""
    reply: Reply = field(default_factory=Reply)
    meter: Meter = field(default_factory=Meter)
    cut_by: Brake | None = None
    """The brake that cancelled the turn, which a later one then continues."""
    briefing: SentBriefing | None = None


@dataclass(slots=True)
class BackgroundTurn:
    """A running turn that the agent began by itself."""

    id: str
    trigger: Trigger
    reply: Reply = field(default_factory=Reply)
    open_tool_calls: list[str] = field(default_factory=list)
    started_at: int = 0
    from_seq: int = 0
    meter: Meter = field(default_factory=Meter)
    barred_by: Brake | None = None
    """The brake that was on as the turn began."""
    cut_by: Brake | None = None
