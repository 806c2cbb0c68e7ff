"""Writes all of a command's output, with control codes removed."""

import json
import os
import sys
import time

from acpmuxctl.failure import Failure
from acpmuxd.common.text import one_line, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def _is_screen(fd: int) -> bool:
    return os.isatty(fd) and os.environ.get("TERM") != "dumb"


def terminal_width(fd: int = 1) -> int | None:
    """Returns the width in columns, or None if the output is not a terminal."""
    return (os.get_terminal_size(fd).columns or 80) if os.isatty(fd) else None


def discard(stream: "TextIO") -> None:
    """Drops all output to a stream that failed. Python would try it again on its way out."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())
    os.close(nowhere)


def _write_stderr(text: str) -> None:
    """Writes to stderr. A failure to do so changes neither the work nor the exit status."""
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except OSError:
        discard(sys.stderr)


class Console:
    def __init__(self) -> None:
        self.json = False
        self.colour = _is_screen(1) and not os.environ.get("NO_COLOR")
        self._can_draw = _is_screen(2)
        self._progress: str | None = None
        self._progress_since = 0.0
        self._drawn = False
        self._line_open = False

    def styled(self, text: str, style: str | None = None) -> str:
        text = printable(text)
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and self.colour else text

    def write_styled(self, text: str) -> None:
        """Writes text as it is. Every part of it must have gone through `styled`."""
        if text:
            self._erase()
            sys.stdout.write(text)
            self._line_open = not text.endswith("\n")

    def write(self, text: str, style: str | None = None) -> None:
        self.write_styled(self.styled(text, style) if style else printable(text))

    def write_raw(self, data: bytes) -> None:
        """Writes bytes as they are. Only for a pipe or a file."""
        self._erase()
        sys.stdout.buffer.write(data)

    def flush(self) -> None:
        sys.stdout.flush()

    def end_line(self) -> None:
        if self._line_open:
            self.write_styled("\n")

    def line(self, text: str, style: str | None = None) -> None:
        self.end_line()
        self.write_styled(self.styled(text, style) + "\n")

    def json_line(self, value: object) -> None:
        self.write_styled(json.dumps(value, check_circular=False) + "\n")

    def result(self, value: object, text: str) -> None:
        if self.json:
            self.json_line(value)
        else:
            self.line(text)

    def note(self, text: str) -> None:
        """Prints a line on stderr. With --json it is dropped, unless stderr is a terminal."""
        if not self.json or os.isatty(2):
            self._to_stderr(text)

    def warn(self, text: str) -> None:
        """Prints a warning on stderr that a script must get too: with --json, as an object."""
        self._to_stderr(json.dumps({"warning": text}) if self.json else f"acpmuxctl: {text}")

    def report(self, failure: Failure) -> None:
        try:
            self.flush()
        except OSError:
            discard(sys.stdout)
        if self.json:
            self._to_stderr(json.dumps(failure.as_error()))
        elif not failure.was_shown:
            hint = f"\n  {failure.hint}" if failure.hint else ""
            self._to_stderr(f"acpmuxctl: {failure.message}{hint}")

    def _to_stderr(self, text: str) -> None:
        if os.isatty(1):
            self.end_line()
        self._erase()
        self.flush()
        _write_stderr(printable(text) + "\n")

    def progress(self, label: str) -> None:
        """Sets what the command waits for. That is drawn only on a terminal, and only in a lull."""
        if self._progress is None:
            self._progress_since = time.monotonic()
        self._progress = label

    def end_progress(self) -> None:
        self._progress = None
        self._erase()

    @property
    def shows_progress(self) -> bool:
        return self._can_draw and self._progress is not None

    def draw_progress(self) -> None:
        if not self.shows_progress or (self._line_open and os.isatty(1)):
            return
        waited = time.monotonic() - self._progress_since
        spinner = "|/-\\"[int(waited * 4) % 4]
        text = one_line(f"{spinner} {waited:.0f}s {self._progress}", terminal_width(2) or 80)
        # With wrapping off, wide characters cannot spill onto a line that `_erase` would miss.
        _write_stderr(f"\r\x1b[K\x1b[?7l{text}\x1b[?7h")
        self._drawn = True

    def _erase(self) -> None:
        if self._drawn:
            self._drawn = False
            _write_stderr("\r\x1b[K")


console = Console()
