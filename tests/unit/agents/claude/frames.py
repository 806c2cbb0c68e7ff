"""Frames as Claude Code writes them."""

from acpmuxd.agents.translator import Setup
from tests.unit.agents.bench import Bench


def system(subtype, **fields):
    return {"type": "system", "subtype": subtype, **fields}


INIT = system("init", session_id="s")
HANDSHAKE = {
    "initialize": {
        "claude_code_version": "2.1.358",
        "hooks_applied": True,
        "current_permission_mode": "default",
    },
    "apply_flag_settings": {},
    "get_hooks_listing": {},
    "mcp_set_servers": {},
}


def lifecycle(message, state):
    return {"type": "command_lifecycle", "command_uuid": message, "state": state}


def assistant(block, parent=None, message_id="m"):
    message = {"id": message_id, "content": [block]}
    return {"type": "assistant", "message": message, "parent_tool_use_id": parent}


def say(text, **fields):
    return assistant({"type": "text", "text": text}, **fields)


def stream(**event):
    return {"type": "stream_event", "event": event}


def tool_use(name, /, **arguments):
    return assistant({"type": "tool_use", "id": "t", "name": name, "input": arguments})


def tool_result(details=None, **fields):
    block = {"type": "tool_result", "tool_use_id": "t", "content": "done", **fields}
    return {"type": "user", "message": {"content": [block]}, "tool_use_result": details}


def result(**fields):
    return {"type": "result", "subtype": "success", "is_error": False, **fields}


ABORTED = result(is_error=True, terminal_reason="aborted_streaming")


def control(subtype, request_id="r", **fields):
    request = {"subtype": subtype, **fields}
    return {"type": "control_request", "request_id": request_id, "request": request}


def can_use(name, arguments, **fields):
    return control("can_use_tool", tool_name=name, input=arguments, tool_use_id="t", **fields)


def tasks(*ids):
    return system("background_tasks_changed", tasks=[{"task_id": task} for task in ids])


class ClaudeBench(Bench):
    def __init__(self, servers=()):
        super().__init__("claude", Setup("/", list(servers), ["acpmuxctl"], None, None, None))

    def response(self, subtype, **answer):
        """To the newest control request of that subtype."""
        requests = [frame for frame in self.sent if frame["type"] == "control_request"]
        ids = [each["request_id"] for each in requests if each["request"]["subtype"] == subtype]
        response = {"subtype": "success", "request_id": ids[-1], "response": answer}
        return {"type": "control_response", "response": response}

    def answer(self, subtype, **answer):
        return self.read(self.response(subtype, **answer))

    @classmethod
    def ready(cls, servers=()):
        bench = cls(servers)
        for subtype, answer in HANDSHAKE.items():
            bench.answer(subtype, **answer)
        return bench
