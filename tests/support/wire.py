"""A client of the hub's socket that checks everything it receives against the protocol's models."""

import itertools
import json
import socket

from pydantic import TypeAdapter

from acpmuxd.protocol import results
from acpmuxd.protocol.methods import METHODS, NOTIFICATIONS
from acpmuxd.protocol.records import RECORDS

PATIENCE = 40


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.code, self.message, self.data = error["code"], error["message"], error["data"]
        self.reason, self.hint = self.data["reason"], self.data["hint"]


def _check(name, value):
    shape = getattr(results, name)
    (shape.model_validate if isinstance(shape, type) else TypeAdapter(shape).validate_python)(value)
    for record in [value] if name == "Record" else value.get("events", ()):
        if record["dir"] != "in":
            RECORDS[record["kind"]].model_validate(record["msg"])


def text_prompt(text):
    return [{"type": "text", "text": text}] if isinstance(text, str) else text


class Wire:
    """It reads only while a test waits for something, and keeps all that it has read."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self.incoming = []
        """Notifications and the hub's own requests, in order."""
        self.responses = {}
        self._lines = self.socket.makefile("rb")
        self._ids = itertools.count(1)
        self._methods = {}

    def close(self):
        self._lines.close()
        self.socket.close()

    def write(self, **frame):
        self.socket.sendall(json.dumps({"jsonrpc": "2.0", **frame}).encode() + b"\n")

    def read(self):
        line = self._lines.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError("the hub closed the connection")
        frame = json.loads(line)
        if "method" in frame:
            if frame["method"] in NOTIFICATIONS:
                _check(NOTIFICATIONS[frame["method"]], frame["params"])
            self.incoming.append(frame)
            return frame
        if "error" in frame:
            _check("ErrorData", frame["error"]["data"])
        elif method := METHODS.get(self._methods.get(frame["id"])):
            _check(method.result, frame["result"])
        self.responses[frame["id"]] = frame
        return frame

    def request(self, method, /, **params):
        """Sends it, and returns the id to give to `result`."""
        request_id = next(self._ids)
        self._methods[request_id] = method
        self.write(id=request_id, method=method, params=params)
        return request_id

    def result(self, request_id):
        while request_id not in self.responses:
            self.read()
        response = self.responses[request_id]
        if "error" in response:
            raise Refused(response["error"])
        return response["result"]

    def call(self, method, /, **params):
        return self.result(self.request(method, **params))

    def refusal(self, method, /, **params):
        try:
            result = self.call(method, **params)
        except Refused as refused:
            return refused
        raise AssertionError(f"{method} was not refused: {result}")

    def received(self, method):
        return [frame["params"] for frame in self.incoming if frame["method"] == method]

    def notification(self, method, where=lambda params: True):
        """The first such frame's params, whether it has come already or is still to come."""
        for index in itertools.count():
            while index >= len(self.incoming):
                self.read()
            frame = self.incoming[index]
            if frame["method"] == method and where(frame["params"]):
                return frame["params"]
        return None

    def begin_prompt(self, chat, text, **options):
        """Returns the request's id once the prompt is accepted. `options` go in `_meta.acpmux`."""
        request_id = self.request(
            "session/prompt", sessionId=chat, prompt=text_prompt(text), _meta={"acpmux": options}
        )
        while request_id not in self.responses:
            frame = self.read()
            if frame.get("method") == "_acpmux/prompt_accepted":
                self.accepted = frame["params"]
                return request_id
        self.result(request_id)
        raise AssertionError("it was answered without being accepted")

    def prompt(self, chat, text, **options):
        return self.result(self.begin_prompt(chat, text, **options))

    def post(self, chat, text, **options):
        """Sends a prompt that nobody waits on, and returns its `prompt_accepted`."""
        self.prompt(chat, text, wait=False, **options)
        return self.accepted

    def reply(self):
        """All the message text that was streamed to this connection."""
        updates = [params["update"] for params in self.received("session/update")]
        chunks = [u for u in updates if u["sessionUpdate"] == "agent_message_chunk"]
        return "".join(chunk["content"]["text"] for chunk in chunks)
