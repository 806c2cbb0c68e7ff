"""What the translator remembers of an ACP agent. The field names are a stored format."""

from dataclasses import dataclass, field

from acpmuxd.agents.translator import Ending
from acpmuxd.common.types import Json


@dataclass(slots=True)
class AcpTurn:
    """A turn that the hub started with a prompt."""

    steers: list[str] = field(default_factory=list)
    """The delivery ids of the steers that the agent accepted, and is not known to have read."""
    accepted_steers: list[str] = field(default_factory=list)
    """All that it accepted, read or not."""
    steers_due: int = 0
    """How many of `steers` the agent has put before its model by now."""
    denied: bool = False
    """A permission request was denied in this turn."""
    cancelled: bool = False
    model_error: str | None = None
    """An error that the agent reported in updates. Empty while its text is still to come."""
    is_slash_command: bool = False
    call_tokens: int = 0
    """The tokens of the model calls so far, in case the prompt's answer gives none."""
    end: Ending | None = None


@dataclass(slots=True)
class SessionCalls:
    """The model calls of the chat's session, or of a subagent's."""

    model: str = ""
    last_tokens: int | None = None
    has_output: bool = False
    """The model has given output since the last `usage_update`."""


@dataclass(slots=True)
class AcpState:
    last_id: int = 0
    calls: dict[str, Json] = field(default_factory=dict)
    """The hub's unanswered requests by id: a `purpose`, and what handling the answer needs."""

    agent_name: str = ""
    """The name that the agent gave in `initialize`, which selects its quirks."""
    lacks_hook: bool = False
    """The agent needs the hub's hook or plugin to ask about commands, and does not run it."""
    has_own_server: bool = False
    """The hub's MCP server is in the agent's launch settings."""
    can_steer: bool = False
    block_types: list[str] = field(default_factory=list)
    mcp_transports: list[str] = field(default_factory=list)
    login_hint: str = ""
    restore_methods: list[str] = field(default_factory=list)
    """The ways to restore the context that have not been tried yet."""

    session_id: str = ""
    context_known: bool = False
    """The hub has stored this session's id."""
    ready: bool = False
    mode: str = ""
    model: str = ""
    first_mode: str = ""
    """The mode in which the handshake must leave the agent."""
    modes: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    """The modes and models that the agent offers."""
    mode_option: str = ""
    model_option: str = ""
    """The ids of the config options that set mode and model, if the agent has such options."""

    cost_usd: float = 0
    """The agent's running total, as far as the hub has counted it."""
    model_calls: dict[str, SessionCalls] = field(default_factory=dict)
    """By session id. Only for an agent that `reports_each_call`."""

    turn: AcpTurn | None = None
    permissions: dict[str, Json] = field(default_factory=dict)
    """Open requests by the hub's key: the agent's `id`, and the ids of the options that `allow`."""
    tool_calls: dict[str, Json] = field(default_factory=dict)
    """The open tool calls, by id."""
    shells: list[str] = field(default_factory=list)
    """The ids of the open commands that ran on after their turn had ended well."""
    subagents: list[str] = field(default_factory=list)
    """The session ids of the subagents that are at work."""
    paths: dict[str, list[str] | None] = field(default_factory=dict)
    """By id, the files that each open call has named. None if they were too many to keep."""
    paths_evicted: bool = False
    """A call that is missing from `paths` may have named some files."""
