"""The MCP tools. One that changes anything invokes a method of the socket, with its checks."""

from acpmuxd.server.mcp.tools import chats, inbox, tasks  # noqa: F401  They fill TOOLS.
from acpmuxd.server.mcp.tools.base import TOOLS, Outcome, ToolContext

__all__ = ["TOOLS", "Outcome", "ToolContext"]
