"""Base classes of the UI's widgets."""

import asyncio
import time
from itertools import zip_longest

from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

_SHORTEST_PAUSE_SECS = 0.05
_PAUSE_PER_WORK = 4


class Canvas(Widget):
    """A widget that draws its own lines, seldom enough to leave time for the keyboard."""

    ALLOW_SELECT = False

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lines: list[Strip] = []
        self._next_frame: asyncio.TimerHandle | None = None
        self._next_redraw_at = 0.0
        self._base_style = Style()

    def compose_lines(self) -> list[Strip]:
        raise NotImplementedError

    def redraw(self) -> None:
        """Redraws now, in answer to the person."""
        if self._next_frame:
            self._next_frame.cancel()
            self._next_frame = None
        if not (self.is_running and self.size.area):
            return
        began = time.monotonic()
        old, self.lines = self.lines, self.compose_lines()
        self._base_style = self.rich_style
        # Only these go to the terminal, which may be behind a slow connection.
        changed = [y for y, (a, b) in enumerate(zip_longest(old, self.lines)) if a != b]
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))
        now = time.monotonic()
        self._next_redraw_at = now + max(_SHORTEST_PAUSE_SECS, _PAUSE_PER_WORK * (now - began))

    def redraw_soon(self) -> None:
        """Redraws after a pause, for the hub's updates, of which thousands may come a second."""
        if self._next_frame is None:
            delay = max(0.0, self._next_redraw_at - time.monotonic())
            self._next_frame = asyncio.get_running_loop().call_later(
                delay, self.call_later, self.redraw
            )

    def render_line(self, y: int) -> Strip:
        line = self.lines[y] if y < len(self.lines) else Strip([])
        return line.adjust_cell_length(self.size.width, Style()).apply_style(self._base_style)

    def on_resize(self) -> None:
        self.redraw()

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()


class KeepsKeyOrder:
    """Makes a widget handle its keys in the order in which they were typed.

    Textual inserts a letter at once, and runs a binding only after the key has bubbled up. A slow
    connection delivers keys in bursts, so a backspace would erase a letter typed after it.
    """

    async def on_key(self, event: events.Key) -> None:
        assert isinstance(self, Widget)
        bound = None if event.is_printable else self.screen.active_bindings.get(event.key)
        if bound and bound.node is self:
            event.stop()
            event.prevent_default()
            await self.run_action(bound.binding.action)
