"""The rows that a transcript is drawn from. A row is a value, so its drawing can be cached."""

from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

from acpmuxctl.transcript.markdown_chunks import slices

Span = tuple[str, str]
"""A text, which may still hold control codes, and its style."""

# The terminal's own colours, which its owner chose to suit its background.
PERSON, AGENT, MUTED, OWN_TURN = "blue", "magenta", "dim", "cyan"
GOOD, BAD, URGENT = "green", "red", "bold red"


class Row(NamedTuple):
    key: Hashable
    seq: int
    spans: tuple[Span, ...]
    form: Literal["line", "wrapped", "markdown"] = "line"
    margin: tuple[Span, ...] = ()
    """Drawn at the start of each of its lines."""
    is_open: bool | None = None
    """None for a row that does not open."""
    aside: str = ""
    """At the right edge of a line that has room for it."""
    spaced: bool = False
    """Whether an empty line comes before it."""


class DigestPartKey(NamedTuple):
    """The key of a digest's part, whose text is fetched when it comes on screen."""

    seq: int
    prompt_id: str
    size: int


INDENT: Span = ("  ", "")


def text_rows(
    key: Hashable, seq: int, text: str, margin: tuple[Span, ...], style: str = ""
) -> Iterator[Row]:
    for offset, part in slices(text):
        yield Row((key, offset), seq, ((part.removesuffix("\n"), style),), "wrapped", margin)


def with_margin(margin: Span, rows: list[Row]) -> list[Row]:
    return [row._replace(margin=(margin, *row.margin)) for row in rows]
