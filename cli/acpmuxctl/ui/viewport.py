"""Which lines of the rows are on screen. Only rows near the screen are ever drawn."""

from bisect import bisect_left
from typing import NamedTuple

from textual.strip import Strip

from acpmuxctl.transcript.rows import Row
from acpmuxctl.ui.drawing import draw


class Place(NamedTuple):
    row: int
    line: int


class Viewport:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.width = self.height = 0
        self.follows = True
        """Whether it stays at the end as the chat goes on."""
        self.top = Place(0, 0)

    def set_rows(self, rows: list[Row]) -> None:
        """Replaces the rows, and keeps the same text on screen whatever changed above it."""
        old, (index, line) = self.rows, self.top
        if self.follows or not old:
            self.rows, self.top = rows, Place(0, 0)
            return
        places = {row.key: number for number, row in enumerate(rows)}
        # The first row may be the tail of something whose start has now been loaded.
        if index == 0 and len(old) > 1 and places.get(old[0].key) != 0:
            index, line = 1, line - self._height(0)
        self.rows = rows
        found = places.get(old[index].key)
        if found is None:
            found, line = bisect_left(rows, old[index].seq, key=lambda row: row.seq), min(line, 0)
        self.top = self.moved(Place(found, 0), line)

    def moved(self, place: Place, lines: int) -> Place:
        """Returns the place so many lines on, from the first line to just past the last."""
        index, line = place.row, place.line + lines
        while line < 0 and index > 0:
            index -= 1
            line += self._height(index)
        while index < len(self.rows) and line >= self._height(index):
            line -= self._height(index)
            index += 1
        return Place(index, max(0, line) if index < len(self.rows) else 0)

    def scroll(self, lines: int, may_follow: bool = True) -> None:
        self.top = self.moved(self.top, lines)
        at_end = self.moved(self.top, self.height).row == len(self.rows)
        self.follows = at_end and may_follow
        if at_end:
            self.top = self._last_top()

    def lines(self) -> list[tuple[Row, Strip]]:
        if self.follows or self.top.row >= len(self.rows):
            self.top = self._last_top()
        lines: list[tuple[Row, Strip]] = []
        for index in range(self.top.row, len(self.rows)):
            row = self.rows[index]
            lines += [(row, strip) for strip in draw(row, self.width)]
            if len(lines) >= self.top.line + self.height:
                break
        return lines[self.top.line : self.top.line + self.height]

    def around(self, screens: int) -> tuple[int, int]:
        """Returns the first and last row within so many screens. The last may be past the end."""
        above = self.moved(self.top, -screens * self.height)
        return above.row, self.moved(self.top, (screens + 1) * self.height).row

    def _last_top(self) -> Place:
        return self.moved(Place(len(self.rows), 0), -self.height)

    def _height(self, index: int) -> int:
        return len(draw(self.rows[index], self.width))
