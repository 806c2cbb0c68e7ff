"""What the hub tells an agent, in the one vocabulary that every dialect is translated from."""

from dataclasses import dataclass, field

from acpmuxd.common.types import Json


@dataclass(slots=True, frozen=True)
class SendPrompt:
    """Start the hub's turn. There is never a second one before `TurnEnded`."""

    delivery_id: str
    """A UUID, fresh for each attempt."""
    content: list[Json]
    """ACP content blocks."""
    literal: bool
    """The text is not the person's: the agent must not expand `@file` or run a slash command."""
    preamble: list[Json] = field(default_factory=list)
    """Text blocks from the hub that go before `content`. They are literal in any case."""


@dataclass(slots=True, frozen=True)
class SendSteer:
    """Add to the hub's running turn."""

    delivery_id: str
    content: list[Json]
    literal: bool


@dataclass(slots=True, frozen=True)
class Cancel:
    """End whatever turn runs, the agent's own too, and let no unread steer start another."""


@dataclass(slots=True, frozen=True)
class AnswerPermission:
    key: str
    option_id: str | None
    """None when the request is cancelled."""
    answers: dict[str, str] = field(default_factory=dict)
    """By question text."""
    message: str | None = None
    """Why it was denied, for the model."""
    grant: str | None = None
    """For an allowed `background_command`: what `acpmuxctl bg start --grant` takes."""


@dataclass(slots=True, frozen=True)
class AnswerBriefing:
    """The briefing for which the agent's hook waits."""

    text: str


@dataclass(slots=True, frozen=True)
class Configure:
    """Change the model or the mode; `Configured` reports the outcome."""

    model: str | None = None
    mode: str | None = None
    key: str = ""
    """Given back in `Configured`, since several changes may be on their way."""


Command = SendPrompt | SendSteer | Cancel | AnswerPermission | AnswerBriefing | Configure
