"""The transcript on screen: scrolling, opening rows, and asking for pages as they come near."""

from collections.abc import Hashable
from typing import ClassVar

from rich.style import Style
from textual import events
from textual.binding import BindingType
from textual.message import Message
from textual.strip import Strip

from acpmuxctl.transcript.prompt_rows import FoldState
from acpmuxctl.transcript.row_builder import RowBuilder
from acpmuxctl.transcript.rows import MUTED, PERSON, DigestPartKey, Row
from acpmuxctl.ui.base_widgets import Canvas
from acpmuxctl.ui.drawing import line
from acpmuxctl.ui.pager import Pager
from acpmuxctl.ui.viewport import Viewport

_WHEEL_LINES = 3
_PREVIEW_BYTES = 64 * 1024
# Markdown is only sure to be read right from its start, so that is fetched unless it is far off.
_REPLY_START_WITHIN = 8000


class TranscriptView(Canvas, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("up,k", "step(-1)"),
        ("down,j", "step(1)"),
        ("enter,space", "toggle_row"),
        ("home,g", "start"),
        ("end,G", "end"),
    ]

    class DigestPartWanted(Message):
        def __init__(self, pager: Pager, prompt_id: str) -> None:
            super().__init__()
            self.pager, self.prompt_id = pager, prompt_id

    def __init__(self) -> None:
        super().__init__("transcript")
        self.pager: Pager | None = None
        self.if_empty = ""
        self.cursor: Hashable = None
        self._viewport = Viewport()
        self._toggled: set[Hashable] = set()
        self._asked_for: set[DigestPartKey] = set()
        self._shown: list[Row] = []
        self._is_stale = self._scrolls_down = False

    def show(self, pager: Pager | None, if_empty: str) -> None:
        self.pager, self.if_empty, self.cursor = pager, if_empty, None
        self._viewport, self._toggled, self._asked_for = Viewport(), set(), set()
        self.redraw()

    def window_changed(self) -> None:
        self._is_stale = True
        if self._viewport.rows:
            self.redraw_soon()
        else:
            self.redraw()

    def compose_lines(self) -> list[Strip]:
        port, pager = self._viewport, self.pager
        port.width, port.height = self.size
        if pager and self._is_stale:
            self._is_stale = False
            folds = FoldState(self._toggled, pager.digest_parts)
            port.set_rows(RowBuilder(pager.window.entries, folds, pager.host).rows())
        lines = port.lines()
        self._shown = [row for row, _ in lines]
        if pager:
            self._page_and_trim(pager)
            self._ask_for_digest_parts(pager)
        if not lines:
            self.cursor = None
            is_empty = pager is None or (pager.is_loaded and not pager.is_busy)
            return [Strip([]), line(((self.if_empty * is_empty, MUTED),), port.width)]
        footer = []
        if not port.follows and pager and self._has_more_below(pager):
            del lines[-1], self._shown[-1]
            footer = [line((), port.width, (("↓ more below", f"bold {PERSON}"),))]
        if not self.has_focus:
            self.cursor = None
        elif self.cursor not in (keys := self._openable()):
            self.cursor = keys[0 if self._scrolls_down else -1] if keys else None
        return [self._marked(row, strip) for row, strip in lines] + footer

    def _marked(self, row: Row, strip: Strip) -> Strip:
        if self.has_focus and row.key == self.cursor and strip.cell_length:
            return Strip([segment._replace(style=Style(reverse=True)) for segment in strip])
        return strip

    def _has_more_below(self, pager: Pager) -> bool:
        return pager.window.has_later or self._viewport.around(0)[1] < len(self._viewport.rows)

    def _page_and_trim(self, pager: Pager) -> None:
        port, window = self._viewport, pager.window
        if pager.is_busy:
            return
        first, last = port.around(0 if port.follows else 1)
        if window.has_later and last == len(port.rows):
            pager.page_on(to_the_end=port.follows)
        elif window.has_earlier and (first == 0 or self._shows_reply_without_start(pager)):
            pager.page_back()
        if window.is_overfull and port.rows and not pager.is_busy:
            # More is kept than paging asks for, or the two would undo each other.
            first, last = port.around(2)
            through = port.rows[last + 1].seq if last + 1 < len(port.rows) else window.newest
            window.trim(port.rows[first - 1].seq if first else 0, through)
            self._is_stale = True

    def _ask_for_digest_parts(self, pager: Pager) -> None:
        for row in self._shown:
            if not isinstance(key := row.key, DigestPartKey) or key in self._asked_for:
                continue
            if row.is_open or key.size <= _PREVIEW_BYTES:
                self._asked_for.add(key)
                self.post_message(self.DigestPartWanted(pager, key.prompt_id))

    def _shows_reply_without_start(self, pager: Pager) -> bool:
        room = _REPLY_START_WITHIN
        for entry in pager.window.entries:
            room -= entry.size
            if entry.kind != "agent_message_chunk" or room < 0:
                return False
            if self._shown and entry.last_seq >= self._shown[0].seq:
                return True
        return False

    def _openable(self) -> list[Hashable]:
        return list(dict.fromkeys(row.key for row in self._shown if row.is_open is not None))

    def scroll_lines(self, lines: int) -> None:
        if self.pager:
            window, self._scrolls_down = self.pager.window, lines > 0
            may_follow = not window.has_later and not (lines < 0 and window.has_earlier)
            self._viewport.scroll(lines, may_follow)
            self.redraw()

    def action_step(self, direction: int) -> None:
        """Moves to the next row on screen that opens. With none, it scrolls by a line."""
        if not self._move_cursor(direction):
            self.scroll_lines(direction)
            self._move_cursor(direction)
        self.redraw()

    def _move_cursor(self, direction: int) -> bool:
        keys = self._openable()
        index = keys.index(self.cursor) + direction if self.cursor in keys else -1
        if found := 0 <= index < len(keys):
            self.cursor = keys[index]
        return found

    def action_toggle_row(self) -> None:
        if self.cursor is not None:
            self._toggle(self.cursor)

    def _toggle(self, key: Hashable) -> None:
        self.cursor = key
        self._toggled ^= {key}
        # The row stays where it is, unless that leaves no room for what it opens to.
        depth, row = next((y, row) for y, row in enumerate(self._shown) if row.key == key)
        self._viewport.follows, self._is_stale = False, True
        self.redraw()
        self.scroll_lines(0 if row.is_open else max(0, depth - self.size.height // 2))

    def action_start(self) -> None:
        if self.pager:
            self.pager.go_to_start()
            self._viewport = Viewport()
            self._viewport.follows, self._is_stale = False, True
            self.redraw()

    def action_end(self) -> None:
        self._viewport.follows, self._scrolls_down = True, False
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at and at.y < len(self._shown) and (row := self._shown[at.y]).is_open is not None:
            self._toggle(row.key)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-_WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(_WHEEL_LINES)
