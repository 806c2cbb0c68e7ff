"""Tables that fit the terminal, and the short forms of the values in them."""

import time

from acpmuxctl.output.console import console, terminal_width
from acpmuxd.common.text import one_line

Cell = str | tuple[str, str | None]
"""A text, or a text and its style."""
Row = list[Cell]

_GAP = "  "
_ROOM_FOR_LAST = 24
_LONGEST_CELL = 2000
_NAMES_SHOWN = 5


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


def name_list(names: list[str]) -> str:
    """Returns the first few names, and how many more there are."""
    if len(names) <= _NAMES_SHOWN + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_NAMES_SHOWN])} and {len(names) - _NAMES_SHOWN} more"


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


def _clean(text: str) -> str:
    return text if text.isprintable() else one_line(text, _LONGEST_CELL)


def print_fields(fields: dict[str, object]) -> None:
    """Prints a `name  value` line for each field that has a value."""
    width = max(map(len, fields))
    for name, value in fields.items():
        if value is not None and value != "":
            console.write(name.ljust(width) + _GAP, "dim")
            console.write(_clean(str(value)) + "\n")


class Table:
    """A table whose last column is cut to fit. `spare` columns are dropped to give it room.

    Rows may come in several batches. No other column is cut: names and ids get typed again.
    """

    def __init__(self, *headings: str, spare: tuple[str, ...] = (), cut: bool = True) -> None:
        self.headings = list(headings)
        self._spare = spare
        self._edge = terminal_width() if cut else None
        self._widths: dict[int, int] = {}

    def print(self, rows: list[Row]) -> None:
        """Prints rows. It works by column, so that one check serves thousands of cells."""
        if not rows:
            return
        first = not self._widths
        if first:
            rows = [[(heading, "bold") for heading in self.headings], *rows]
        columns = list(zip(*rows, strict=True))
        texts = [_texts(column) for column in columns]
        for index in range(len(columns) - 1) if first else self._widths:
            measure = len if "".join(texts[index]).isascii() else _width
            self._widths[index] = max(self._widths.get(index, 0), *map(measure, texts[index]))
        for heading in self._spare if first else ():
            if (room := self._room()) is not None and room < _ROOM_FOR_LAST:
                del self._widths[self.headings.index(heading)]
        if (room := self._room()) is not None:
            texts[-1] = [_cut(text, max(room, 1)) for text in texts[-1]]
        shown = [_styled(columns[i], _padded(texts[i], width)) for i, width in self._widths.items()]
        lines = map(_GAP.join, zip(*shown, _styled(columns[-1], texts[-1]), strict=True))
        console.write_styled("\n".join(map(str.rstrip, lines)) + "\n")

    def _room(self) -> int | None:
        taken = sum(self._widths.values()) + len(_GAP) * len(self._widths)
        return None if self._edge is None else self._edge - taken


def _texts(column: tuple[Cell, ...]) -> list[str]:
    texts = [cell if isinstance(cell, str) else cell[0] for cell in column]
    return texts if "".join(texts).isprintable() else list(map(_clean, texts))


def _padded(texts: list[str], width: int) -> list[str]:
    if "".join(texts).isascii():
        return [text.ljust(width) for text in texts]
    return [text + " " * (width - _width(text)) for text in texts]


def _styled(column: tuple[Cell, ...], texts: list[str]) -> list[str]:
    if not console.colour:
        return texts
    return [
        text if isinstance(cell, str) else console.styled(text, cell[1])
        for cell, text in zip(column, texts, strict=True)
    ]
