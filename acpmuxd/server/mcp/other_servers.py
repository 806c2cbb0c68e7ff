"""The MCP servers that a client asks for, validated for their shape and name."""

from typing import Literal

from acpmuxd.agents.translator import OWN_MCP_SERVER
from acpmuxd.common.errors import invalid_params
from acpmuxd.common.types import Json
from acpmuxd.protocol.base import AcpModel, Label
from acpmuxd.server.calls import validate


class _Pair(AcpModel):
    name: str
    value: str


class _Local(AcpModel):
    name: Label
    command: str
    args: list[str]
    env: list[_Pair]


class _Remote(AcpModel):
    type: Literal["http", "sse"]
    name: Label
    url: str
    headers: list[_Pair]


def checked_server(server: Json) -> Json:
    """Returns a server with the lists that ACP requires, and that clients tend to leave out."""
    if server.get("name") == OWN_MCP_SERVER:
        raise invalid_params(
            f"the MCP server name {OWN_MCP_SERVER} is the hub's", "Give yours another."
        )
    if "url" in server or server.get("type", "stdio") != "stdio":
        return validate(_Remote, {"headers": [], **server}).model_dump()
    return validate(_Local, {"args": [], "env": [], **server}).model_dump()
