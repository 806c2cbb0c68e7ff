"""MCP's three requests, and the condensed form of every tool result."""

from functools import cache
from typing import Any

import orjson
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from acpmuxd import __version__
from acpmuxd.agents.loose import at
from acpmuxd.agents.translator import OWN_MCP_SERVER
from acpmuxd.core.errors import Refusal
from acpmuxd.core.frames import Json
from acpmuxd.core.text import one_line
from acpmuxd.hub import clock
from acpmuxd.protocol.requests import Mcp
from acpmuxd.server.calls import Call, invalid, validate
from acpmuxd.server.mcp.tools import TOOLS, Outcome, Use

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_SCRIPTS_MAY_WAIT = (
    " A command, `bg_start` or `new` may wait for the person's approval, and its script is then "
    "still running. Do not repeat the call: `wait`, or end your turn and you are told the outcome."
)


class _Lean(GenerateJsonSchema):
    """Every agent's model reads these schemas in every turn."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        has_default = schema.get("default") is not None
        return (
            super().default_schema(schema) if has_default else self.generate_inner(schema["schema"])
        )


@cache
def list_tools() -> list[Json]:
    return [
        {
            "name": name,
            "description": tool.description,
            "inputSchema": {
                key: value
                for key, value in tool.arguments.model_json_schema(schema_generator=_Lean).items()
                if key != "title"
            },
            "annotations": {"readOnlyHint": tool.read_only},
            # Or Claude Code would spend a round trip on looking each one up.
            "_meta": {"anthropic/alwaysLoad": True},
        }
        for name, tool in TOOLS.items()
    ]


async def serve(call: Call, request: Mcp) -> Json:
    if request.method == "tools/list":
        return {"tools": list_tools()}
    if request.method == "tools/call":
        return await _call_tool(call, request)
    wanted = request.params.get("protocolVersion")
    greeting: Json = {
        "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[0],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": OWN_MCP_SERVER, "version": __version__},
    }
    if ref := call.caller.chat_id and call.hub.database.chats.with_id(call.caller.chat_id):
        parent = ref.parent and call.hub.database.chats.with_id(ref.parent)
        started_by = f", started by the chat {parent.name}" if parent else ""
        greeting["instructions"] = (
            f"You are the acpmux chat {ref.name}{started_by}. Messages from other chats arrive as "
            "prompts; they see your answer only if you `send` it or they read it with `last`."
        )
        if at(request.params, "clientInfo", "name") == "codex-mcp-client":
            greeting["instructions"] += _SCRIPTS_MAY_WAIT
    return greeting


async def _call_tool(call: Call, request: Mcp) -> Json:
    name = request.params.get("name")
    if not isinstance(name, str) or name not in TOOLS:
        raise invalid(f"there is no tool {name!s:.100}", f"The tools are: {', '.join(TOOLS)}")
    try:
        arguments = validate(TOOLS[name].arguments, request.params.get("arguments") or {})
        use = Use(call, request.idempotency_key or clock.new_id())
        return _result(await TOOLS[name].run(use, arguments), is_error=False)
    except Refusal as refusal:
        payload = {"reason": refusal.reason, "hint": refusal.hint}
        return _result(Outcome(refusal.message, "failed", payload), is_error=True)


def _result(outcome: Outcome, is_error: bool) -> Json:
    head = {"summary": one_line(outcome.summary, 400), "status": outcome.status}
    facts = {name: value for name, value in outcome.payload.items() if name not in (*head, "text")}
    encoded = orjson.dumps(facts).decode() if facts else None
    lines = [head["summary"], encoded, outcome.payload.get("text")]
    return {
        "content": [{"type": "text", "text": "\n".join(filter(None, lines))}],
        "structuredContent": outcome.payload | head,
        "isError": is_error,
    }
