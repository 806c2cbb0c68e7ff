"""Tables that fit the terminal, and the short forms of the values in them."""

import time

from acpmuxctl.console import console, terminal_width
from acpmuxd.core.text import one_line

Cell = str | tuple[str, str | None]
"""A text, or a text and its style."""
Row = list[Cell]

_GAP = "  "
_ROOM_FOR_LAST = 24
_LONGEST_CELL = 2000


def age(since_ms: int, until_ms: int | None = None) -> str:
    secs = max(0, ((until_ms or int(time.time() * 1000)) - since_ms) // 1000)
    if secs < 120:
        return f"{secs}s"
    if secs < 7200:
        return f"{secs // 60}m"
    return f"{secs // 3600}h" if secs < 172_800 else f"{secs // 86_400}d"


def memory(size: int | None) -> str:
    if size is None:
        return "-"
    return f"{size / 2**30:.1f}G" if size >= 2**30 else f"{size / 2**20:.0f}M"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[:width]
    while text and _width(text) >= width:
        text = text[:-1]
    return text + "…"


def _text(cell: Cell) -> str:
    text = cell if isinstance(cell, str) else cell[0]
    return text if text.isprintable() else one_line(text, _LONGEST_CELL)


def print_fields(fields: dict[str, object]) -> None:
    """One `name  value` line for each field that has a value."""
    width = max(map(len, fields))
    for name, value in fields.items():
        if value is not None and value != "":
            console.write(name.ljust(width) + _GAP, "dim")
            console.write(_text(str(value)) + "\n")


class Table:
    """The last column takes the room that is left. `spare` ones go, in order, to make it some.

    Rows may come in several batches. No other column is cut: names and ids get typed again.
    """

    def __init__(self, *headings: str, spare: tuple[str, ...] = (), cut: bool = True) -> None:
        self.headings = list(headings)
        self._spare = spare
        self._edge = terminal_width() if cut else None
        self._widths: dict[int, int] = {}

    def print(self, rows: list[Row]) -> None:
        if not rows:
            return
        first = not self._widths
        if first:
            rows = [[(heading, "bold") for heading in self.headings], *rows]
        texts = [[_text(cell) for cell in row] for row in rows]
        for column in range(len(self.headings) - 1) if first else self._widths:
            widest = max(_width(line[column]) for line in texts)
            self._widths[column] = max(widest, self._widths.get(column, 0))
        for heading in self._spare if first else ():
            if (room := self._room()) is not None and room < _ROOM_FOR_LAST:
                del self._widths[self.headings.index(heading)]
        room = self._room()
        lines = [self._line(row, line, room) for row, line in zip(rows, texts, strict=True)]
        console.write_styled("\n".join(lines) + "\n")

    def _room(self) -> int | None:
        taken = sum(self._widths.values()) + len(_GAP) * len(self._widths)
        return None if self._edge is None else self._edge - taken

    def _line(self, row: Row, texts: list[str], room: int | None) -> str:
        parts = []
        for column, width in self._widths.items():
            cell, text = row[column], texts[column]
            shown = text if isinstance(cell, str) else console.styled(text, cell[1])
            parts.append(shown + " " * (width - _width(text)))
        cell = row[-1]
        text = texts[-1] if room is None else _cut(texts[-1], max(room, 1))
        parts.append(text if isinstance(cell, str) else console.styled(text, cell[1]))
        return _GAP.join(parts).rstrip()
