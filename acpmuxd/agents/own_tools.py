"""Recognising the hub's own MCP tools by name."""

from acpmuxd.agents.translator import OWN_MCP_SERVER

OWN_TOOL_PREFIX = f"mcp__{OWN_MCP_SERVER}__"
OWN_TOOLS = frozenset(
    {"bg_start", "bg_list", "bg_output", "bg_stop"}
    | {"send", "ls", "last", "new", "inbox_digest", "message_read"}
)


def is_own_tool(name: str, prefix: str = OWN_TOOL_PREFIX) -> bool:
    """The prefix alone would also match the tools of a server named `acpmux__other`."""
    return name.startswith(prefix) and name.removeprefix(prefix) in OWN_TOOLS
