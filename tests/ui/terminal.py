"""The real `acpmuxctl attach` on a pseudo-terminal."""

import os
import pty
import select
import subprocess
import termios
import time

from tests.support.hub import CLIENT
from tests.support.wire import PATIENCE


class Terminal:
    def __init__(self, hub, *args, size=(80, 24), **env):
        self._fd, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, size[::-1])
        self.process = subprocess.Popen(
            [*CLIENT, *args],
            env=hub.env | {"TERM": "xterm-256color"} | env,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
        )
        os.close(theirs)
        self.output = bytearray()
        self._matched = 0

    def type(self, keys):
        os.write(self._fd, keys.encode())

    def read(self, timeout=PATIENCE):
        """Returns whether more came."""
        if not select.select([self._fd], [], [], timeout)[0]:
            return False
        try:
            self.output += os.read(self._fd, 2**16)
        except OSError:  # How a terminal ends.
            return False
        return True

    def until(self, text):
        """Waits until it is written, after the last text that was waited for."""
        deadline = time.monotonic() + PATIENCE
        while (found := self.output.find(text.encode(), self._matched)) < 0:
            in_time = time.monotonic() < deadline and self.read()
            assert in_time, f"no {text!r} in {self.output[-3000:].decode(errors='replace')!r}"
        self._matched = found + len(text.encode())

    def finish(self):
        while self.read():
            pass
        return self.process.wait(PATIENCE)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._fd)
