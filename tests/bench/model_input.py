"""What the hub adds to a model's input, in the requests that the real agents send to the mock."""

import json
import re
import tempfile

from acpmuxd.agents.translator import OWN_TOOL_PREFIX
from acpmuxd.core.team.briefing import HEADER
from tests.bench.rig import Row
from tests.support.chat_checks import reply_to
from tests.support.hub import Hub
from tests.support.mock_model import MockModel, history_of, is_side_call, listed_tools, texts
from tests.support.real_agents import harness_config

TARGET_BYTES = 8000
AGENTS = {"claude": "Claude Code", "codex": "Codex"}

_BRIEFING = rf"{re.escape(HEADER)}.*"
_CLAUDES_INSTRUCTIONS = r"## acpmux\n.*?(?=\n\n|\Z)"
_CODEXS_INSTRUCTIONS = r"- mcp__acpmux: [^\n]*"
_LOOK_UP = 'mock:script text(ALL_TOOLS.filter(tool => tool.name.startsWith("mcp__acpmux")))'


def _found(body, *patterns):
    """The size of each match in the request's conversation, in order."""
    pattern = re.compile("|".join(patterns), re.DOTALL)
    found = (match for text in texts(history_of(body)) for match in pattern.findall(text))
    return [len(match.encode()) for match in found]


def schema_bytes(body):
    ours = [tool for tool in listed_tools(body) if tool["name"].startswith(OWN_TOOL_PREFIX)]
    return sum(len(json.dumps(tool, separators=(",", ":"))) for tool in ours)


def briefing_bytes(body):
    return sum(_found(body, _BRIEFING, _CLAUDES_INSTRUCTIONS, _CODEXS_INSTRUCTIONS))


def _measure(hub, model, harness):
    def request_after(prompt):
        reply_to(hub, "worker", prompt)
        return [body for body in model.answered if not is_side_call(body)][-1]

    def row(what, size, *target):
        return Row(f"{AGENTS[harness]}'s input: {what}", size, *target, unit="bytes")

    hub.new("lead", budget="200turns")
    hub.new("worker", harness=harness, parent="lead", policy="approve-all")
    first = request_after("hello")
    schemas, briefing = schema_bytes(first), briefing_bytes(first)
    yield row("tool schemas", schemas)
    yield row("a child's briefing", briefing)
    yield row("schemas and briefing", schemas + briefing, "the budget", TARGET_BYTES, 1)
    if harness == "codex":
        listed = history_of(request_after(_LOOK_UP))[-1]["output"]
        yield row("all tool schemas, if it looks them up", len("".join(texts(listed)).encode()))

    hub.connect(as_chat="lead").call(
        "_acpmux/mcp",
        method="tools/call",
        params={"name": "send", "arguments": {"to": "worker", "text": "Fix it."}},
    )
    model.wait_for_input("Fix it.")
    hub.idle("worker")
    yield row("one envelope", *_found(request_after("and"), r"\[message from lead[^\n]*\n"))

    for number in range(5):
        hub.new(f"helper-{number}", parent="worker")
        hub.start_task("sleep 600", "worker", description=f"Run the tests of package {number}")
    request_after("/compact")
    yield row("briefing again, 5 children and 5 tasks", _found(request_after("on"), _BRIEFING)[-1])


def model_input():
    for harness in AGENTS:
        with MockModel() as model, tempfile.TemporaryDirectory(prefix="b") as root:
            hub = Hub(root)
            try:
                hub.configure(harness_config(harness, hub.root / "agent-home", model.url))
                yield from _measure(hub.start(), model, harness)
            finally:
                hub.close()


BENCHMARKS = [model_input]
