"""What the brakes count: a turn's usage, and a prompt's distance from the person."""

from dataclasses import dataclass
from typing import TypeVar

from acpmuxd.common.types import Json

Number = TypeVar("Number", int, float)


def _sum(a: Number | None, b: Number | None) -> Number | None:
    return b if a is None else a if b is None else a + b


@dataclass(slots=True, frozen=True)
class Usage:
    """An agent's own figures. One that it does not give is None. No token is in two of them."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    turns: int = 0
    incomplete_turns: int = 0
    """Turns whose agent ended before it gave its figures. Only the hub counts turns."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            _sum(self.input_tokens, other.input_tokens),
            _sum(self.output_tokens, other.output_tokens),
            _sum(self.cache_read_tokens, other.cache_read_tokens),
            _sum(self.cache_write_tokens, other.cache_write_tokens),
            _sum(self.cost_usd, other.cost_usd),
            self.turns + other.turns,
            self.incomplete_turns + other.incomplete_turns,
        )

    @property
    def tokens(self) -> int | None:
        cached = _sum(self.cache_read_tokens, self.cache_write_tokens)
        return _sum(_sum(self.input_tokens, self.output_tokens), cached)

    def to_json(self) -> Json:
        return {
            "inputTokens": self.input_tokens,
            "outputTokens": self.output_tokens,
            "cacheReadTokens": self.cache_read_tokens,
            "cacheWriteTokens": self.cache_write_tokens,
            "costUsd": self.cost_usd and round(self.cost_usd, 9),
            "turns": self.turns,
            "incomplete": self.incomplete_turns > 0,
        }


@dataclass(slots=True, frozen=True)
class Hops:
    """The loop counters of a prompt, a turn or a task."""

    total: int = 0
    """How many turns lie between it and the person's prompt."""
    idle: int = 0
    """How many of those have passed since the last work."""
    chain: tuple[str, ...] = ()
    """The names of the last few chats on the way, the newest last."""
