"""The UI's own word to the person, above the composer."""

from rich.text import Text
from textual.timer import Timer
from textual.widgets import Static

from acpmuxctl.transcript.rows import BAD, MUTED
from acpmuxd.common.text import printable

_SHOWN_SECS = 8


class Word(Static):
    def __init__(self) -> None:
        super().__init__(id="word")
        self.display = False
        self._warning = ""
        self._news = Text()
        self._timer: Timer | None = None

    def warn(self, text: str) -> None:
        """It stays until another takes its place."""
        if text != self._warning:
            self._warning = text
            self._draw()

    def say(self, text: str, style: str = MUTED) -> None:
        """It goes away by itself."""
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(_SHOWN_SECS, lambda: self.say("")) if text else None
        self._news = Text(printable(text), style)
        self._draw()

    def _draw(self) -> None:
        lines = [line for line in (self._news, Text(printable(self._warning), BAD)) if line]
        if lines or self.display:
            self.update(Text("\n").join(lines))
            self.display = bool(lines)
