"""A running `acpmuxctl`, on pipes or on a terminal, read as far as a test needs."""

import json
import os
import pty
import re
import select
import subprocess
import termios

from tests.support.hub import CLIENT
from tests.support.wire import PATIENCE, text_prompt


def without_styles(text):
    return re.sub(r"\x1b\[[0-9]+m", "", text)


class Running:
    def __init__(self, hub, args, columns=None, env=None):
        """With `columns`, stdout and stderr are one terminal of that width, read as `out`."""
        ours, theirs = pty.openpty() if columns else os.pipe()
        our_errors, their_errors = os.pipe()
        if columns:
            termios.tcsetwinsize(theirs, (24, columns))
        self.process = subprocess.Popen(
            [*CLIENT, *map(str, args)],
            env=hub.env | {"TERM": "xterm"} | (env or {}),
            cwd=hub.work,
            stdin=subprocess.PIPE,
            stdout=theirs,
            stderr=theirs if columns else their_errors,
        )
        os.close(theirs)
        os.close(their_errors)
        self._out, self._err = bytearray(), bytearray()
        self._streams = {ours: self._out, our_errors: self._err}

    @property
    def out(self):
        return self._out.decode(errors="replace").replace("\r\n", "\n")

    @property
    def err(self):
        return self._err.decode()

    def _read(self):
        assert self._streams, f"it ended first:\n{self.out}\n{self.err}"
        ready = select.select(list(self._streams), [], [], PATIENCE)[0]
        assert ready, f"it fell silent:\n{self.out}\n{self.err}"
        for fd in ready:
            try:
                data = os.read(fd, 2**16)
            except OSError:  # How a terminal ends.
                data = b""
            self._streams[fd] += data
            if not data:
                os.close(fd)
                del self._streams[fd]

    def until(self, text):
        while text not in self.out and text not in self.err:
            self._read()
        return self

    def finish(self):
        """Closes stdin, and returns the exit status."""
        self.process.stdin.close()
        while self._streams:
            self._read()
        return self.process.wait(PATIENCE)

    def hang_up(self):
        while self._streams:
            os.close(self._streams.popitem()[0])

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.hang_up()

    # For `acp` and `mcp`, which speak JSON-RPC.

    def write(self, **frame):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **frame}).encode() + b"\n")
        self.process.stdin.flush()

    def frames(self, method=None):
        frames = [json.loads(line) for line in self.out.split("\n")[:-1]]
        return [frame for frame in frames if method in (None, frame.get("method"))]

    def frame(self, where):
        while not (found := list(filter(where, self.frames()))):
            self._read()
        return found[0]

    def answer(self, request_id):
        return self.frame(lambda frame: "method" not in frame and frame["id"] == request_id)

    def call(self, method, /, **params):
        request_id = os.urandom(4).hex()
        self.write(id=request_id, method=method, params=params)
        return self.answer(request_id)

    def prompt(self, request_id, chat, text):
        params = {"sessionId": chat, "prompt": text_prompt(text)}
        self.write(id=request_id, method="session/prompt", params=params)

    def said(self, kind="agent_message_chunk"):
        updates = [frame["params"]["update"] for frame in self.frames("session/update")]
        return "".join(u["content"]["text"] for u in updates if u["sessionUpdate"] == kind)
