"""MCP's three requests, and the condensed form of every tool result."""

from functools import cache
from typing import Any

import orjson
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from acpmuxd import __version__
from acpmuxd.agents.claude import briefing as claude
from acpmuxd.agents.codex import quirks as codex
from acpmuxd.agents.translator import OWN_MCP_SERVER
from acpmuxd.common.errors import Refusal, invalid_params
from acpmuxd.common.json_access import at
from acpmuxd.common.text import one_line
from acpmuxd.common.types import Json
from acpmuxd.common.wire import ASKED_AT
from acpmuxd.hub import clock
from acpmuxd.protocol.requests import Mcp
from acpmuxd.server.calls import Call, validate
from acpmuxd.server.mcp.tools import TOOLS, Outcome, ToolContext

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")


class _Lean(GenerateJsonSchema):
    """Schemas without titles, nulls, bounds or empty defaults: models read them in every turn."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "integer"}

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        has_default = bool(schema.get("default"))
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
                if key not in ("title", "additionalProperties")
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
    if ref := call.services.queries.with_id(call.caller.chat_id):
        client = at(request.params, "clientInfo", "name")
        greeting["instructions"] = _instructions(call, ref.id, client)
    return greeting


def _instructions(call: Call, chat_id: str, client: object) -> str:
    if client == codex.MCP_CLIENT_NAME:
        return codex.MCP_INSTRUCTIONS
    briefing = call.services.queries.briefing(chat_id)
    return (
        f"{briefing}\n{claude.MCP_INSTRUCTIONS}" if client == claude.MCP_CLIENT_NAME else briefing
    )


async def _call_tool(call: Call, request: Mcp) -> Json:
    name = request.params.get("name")
    if not isinstance(name, str) or name not in TOOLS:
        raise invalid_params(
            f"there is no tool {name!s:.100}", f"The tools are: {', '.join(TOOLS)}"
        )
    try:
        arguments = validate(TOOLS[name].arguments, request.params.get("arguments") or {})
        stamp = at(request.params, "_meta", ASKED_AT)
        asked_at = stamp if isinstance(stamp, int) else clock.now()
        context = ToolContext(call, request.idempotency_key or clock.new_id(), asked_at)
        return _result(await TOOLS[name].run(context, arguments), is_error=False)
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
