"""A stand-in for Claude Code whose every line the test writes, for what the real one is slow at."""

import json
import socket
import sys

from tests.support.wire import PATIENCE
from tests.unit.agents.claude.frames import HANDSHAKE, INIT, lifecycle, result, say

_RELAY = """
import os, select, socket, sys
test = socket.socket(socket.AF_UNIX)
test.connect(sys.argv[1])
ends = {0: test.sendall, test.fileno(): lambda data: os.write(1, data)}
while data := os.read(source := select.select(ends, [], [])[0][0], 65536):
    ends[source](data)
"""


class Puppet:
    def __init__(self, hub, chat, **settings):
        path = str(hub.root / "puppet")
        argv = json.dumps([sys.executable, "-IS", "-c", _RELAY, path])
        hub.configure(f'[harness.puppet]\nkind = "claude"\nargv = {argv}', **settings)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            listener.listen()
            listener.settimeout(PATIENCE)
            hub.new(chat, ready=False, harness="puppet")
            self._socket = listener.accept()[0]
        self._socket.settimeout(PATIENCE)
        self._lines = self._socket.makefile("rb")
        for subtype, answer in HANDSHAKE.items():
            self.answer(subtype, **answer)
        hub.until(chat, "agent_state", state="ready")

    def exit(self):
        self._lines.close()
        self._socket.close()

    def write(self, *frames):
        self._socket.sendall("".join(json.dumps(frame) + "\n" for frame in frames).encode())

    def read(self):
        return json.loads(self._lines.readline())

    def answer(self, subtype, **answer):
        asked = self.read()
        assert asked["request"]["subtype"] == subtype
        response = {"subtype": "success", "request_id": asked["request_id"], "response": answer}
        self.write({"type": "control_response", "response": response})

    def message(self):
        """The id of the next prompt or steer."""
        return self.read()["uuid"]

    def run(self, message, text, **ending):
        self.write(lifecycle(message, "started"), INIT, say(text), result(**ending))
        self.write(lifecycle(message, "completed"))
