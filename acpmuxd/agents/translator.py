"""A translator turns an agent's frames into events, and commands into frames.

It writes nothing and reads no clock. All that it remembers is in `state`, which the hub
commits with the offset of the agent's output, so the next hub goes on from the same line.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import Command
from acpmuxd.core.agent.events import AgentEvent, Failure

OWN_MCP_SERVER = "acpmux"
OWN_TOOL_PREFIX = f"mcp__{OWN_MCP_SERVER}__"
OWN_TOOLS = frozenset(
    {"bg_start", "bg_list", "bg_output", "bg_stop"}
    | {"send", "ls", "last", "new", "stop", "cancel", "inbox_digest", "message_read"}
)

State = TypeVar("State")


def is_own_tool(name: str, prefix: str = OWN_TOOL_PREFIX) -> bool:
    """True if `name` is a tool of the hub's MCP server.

    The prefix alone would also match the tools of a server named `acpmux__other`.
    """
    return name.startswith(prefix) and name.removeprefix(prefix) in OWN_TOOLS


@dataclass(slots=True, frozen=True)
class Setup:
    """A chat's settings for its agent. They hold secrets, so none goes into `state` or an argv."""

    cwd: str
    mcp_servers: list[Json]
    """ACP `McpServer`s, the hub's own among them."""
    client_argv: list[str]
    """The command that runs `acpmuxctl`, whatever the agent's PATH is."""
    context_id: str | None
    model: str | None
    mode: str | None
    """None means the harness's mode that asks."""
    must_ask: bool = True
    """The agent must ask before it acts. False if the policy would allow everything anyway."""
    asks_every_command: bool = False
    """The agent must ask even about a command that it takes for harmless, or its rules allow."""
    trusted_folder: str | None = None
    """The folder whose settings the person trusted; see `trust.py`."""
    private_paths: tuple[str, ...] = ()
    """The hub's state and config. While `must_ask`, the agent may not read them unasked."""
    context_folder: str = ""
    """A folder for the launch's files, kept until the chat is purged. It may not exist yet."""
    chat_name: str = ""
    """The chat's name, for the commands that error messages suggest."""
    denies_all: bool = False
    """The policy will deny whatever reaches it."""
    context_cost_usd: float = 0
    """The last `ContextCostChanged` of an earlier process."""
    real_path: Callable[[str], str] = os.path.realpath
    list_folder: Callable[[str], list[str]] = os.listdir
    """These two are a translator's only look at the disk: to see where a command's paths lead."""


@dataclass(slots=True, frozen=True)
class Launch:
    """How to start an agent so that it asks, and runs nothing from an untrusted folder."""

    argv: list[str]
    env: dict[str, str]
    left_out: list[str] = field(default_factory=list)
    """The untrusted settings files that the agent starts without, relative to its folder."""
    lacks_gate: bool = False
    """The agent runs some commands unasked, and only a new process can be made to ask about all."""
    first_state: bytes | None = None
    """The translator's state to begin with, if the translator must know what the launch found."""


@dataclass(slots=True, frozen=True)
class Ending:
    """How a turn ended, kept until the agent has answered for all its steers."""

    reason: str
    failure: Failure | None = None


class Translator(ABC, Generic[State]):
    state_type: type[State]
    """The dataclass of `state`, a stored format. All of its fields have defaults."""

    def __init__(self, setup: Setup, state: State) -> None:
        self.setup = setup
        self.state = state
        self.events: list[AgentEvent] = []
        self.outgoing: list[Json] = []
        """Frames for the agent's stdin. The hub empties this and `events` after each call."""

    @abstractmethod
    def begin(self) -> None:
        """Opens the handshake, once per process."""

    @abstractmethod
    def read(self, frame: Json) -> None:
        """Takes one frame from the agent's stdout. Never raises, whatever the frame's shape."""

    def refuse_unreadable(self, head: bytes, tail: bytes) -> None:
        """Answers a request whose line cannot be decoded, given its first and last 4 KiB.

        Otherwise the agent would wait for ever.
        """

    @abstractmethod
    def run_command(self, command: Command) -> None:
        """Passes a command to the agent. Before `Ready`, only a permission's answer may come."""
