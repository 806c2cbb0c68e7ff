"""The line above the composer, for the UI's own messages and the reason that a chat waits."""

from rich.text import Text
from textual.timer import Timer
from textual.widgets import Static

from acpmuxctl.transcript.rows import BAD, MUTED
from acpmuxd.common.text import one_line, printable

_SHOWN_SECS = 8


class StatusLine(Static):
    def __init__(self) -> None:
        super().__init__(id="status")
        self.display = False
        self._warning = ""
        self._brake = ""
        self._message = Text()
        self._timer: Timer | None = None

    def warn(self, text: str) -> None:
        """Shows a warning until another, or an empty one, takes its place."""
        if text != self._warning:
            self._warning = text
            self._draw()

    def show_brake(self, text: str) -> None:
        """Shows why the chat is blocked or stalled, until an empty text takes its place."""
        if text != self._brake:
            self._brake = text
            self._draw()

    def say(self, text: str, style: str = MUTED) -> None:
        """Shows a message for a few seconds."""
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(_SHOWN_SECS, lambda: self.say("")) if text else None
        self._message = Text(printable(text), style)
        self._draw()

    def _draw(self) -> None:
        # The brake is last, so that a long reason is what gets cut off.
        lasting = Text(printable(self._warning), BAD), Text(one_line(self._brake, 500), "yellow")
        lines = [line for line in (self._message, *lasting) if line]
        if lines or self.display:
            self.update(Text("\n").join(lines))
            self.display = bool(lines)
