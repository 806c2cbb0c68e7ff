"""Frames as an ACP agent writes them."""

from acpmuxd.agents.codex import hook
from acpmuxd.agents.codex.quirks import CodexQuirks
from acpmuxd.agents.translator import Setup
from tests.unit.agents.bench import Bench

OPTIONS = [
    {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
]


def update(kind, /, session="s", **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}
    return {"method": "session/update", "params": params}


def chunk(text, **fields):
    return update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def permission(request_id=0, **call):
    params = {"sessionId": "s", "toolCall": {"toolCallId": "t", **call}, "options": OPTIONS}
    return {"id": request_id, "method": "session/request_permission", "params": params}


class AcpBench(Bench):
    def __init__(self, context_id=None, model=None, mode=None, servers=()):
        super().__init__("acp", Setup("/", list(servers), ["acpmuxctl"], context_id, model, mode))

    def response(self, method, **body):
        """To the newest request with that method."""
        ids = [frame["id"] for frame in self.sent if frame.get("method") == method]
        return {"id": ids[-1], **body}

    def answer(self, method, **result):
        return self.read(self.response(method, result=result))

    def initialize(self, name="agent", **capabilities):
        return self.answer(
            "initialize",
            protocolVersion=1,
            agentInfo={"name": name},
            agentCapabilities=capabilities,
            _meta={"steering": {"supported": True}},
        )

    @classmethod
    def ready(cls, name="agent"):
        bench = cls()
        bench.initialize(name)
        if name == CodexQuirks.agent_name:
            config = {}
            hook.add(config, bench.setup, None)
            [group] = config["hooks"]["PreToolUse"]
            listed = group["hooks"][0] | {"matcher": group["matcher"], "trustStatus": "trusted"}
            bench.answer(hook.LIST_METHOD, hooks=[listed | {"enabled": True}])
        marked = {"id": "x", "options": [{"description": "Asks through acpmux."}]}  # For opencode.
        bench.answer("session/new", sessionId="s", configOptions=[marked])
        return bench
