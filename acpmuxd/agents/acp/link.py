"""What is remembered of one ACP agent, and JSON-RPC to it."""

from dataclasses import dataclass, field
from typing import Any

from acpmuxd.agents.failures import classify
from acpmuxd.agents.translator import Ending, Translator
from acpmuxd.common.json_access import at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Failure, OwnWorkChanged, StartFailed

AUTH_REQUIRED = -32000
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002

# As they name themselves in `initialize`.
CODEX = "@agentclientprotocol/codex-acp"
GEMINI = "gemini-cli"
OPENCODE = "OpenCode"
CLAUDE_ADAPTER = "@agentclientprotocol/claude-agent-acp"


@dataclass(slots=True)
class AcpTurn:
    """The hub's turn."""

    steers: list[str] = field(default_factory=list)
    """The delivery ids of those that the agent accepted, and is not known to have read."""
    steers_due: int = 0
    """How many of them Codex has put before its model by now."""
    denied: bool = False
    cancelled: bool = False
    model_error: str | None = None
    """Codex announces one first, and gives its text afterwards."""
    end: Ending | None = None


@dataclass(slots=True)
class AcpState:
    last_id: int = 0
    calls: dict[str, Json] = field(default_factory=dict)
    """Our unanswered requests by id: a `purpose`, and what its answer will need."""

    agent_name: str = ""
    lacks_hook: bool = False
    """Codex runs commands inside its sandbox unasked."""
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
    """The hub holds this session's id."""
    ready: bool = False
    mode: str = ""
    model: str = ""
    first_mode: str = ""
    """The mode in which the handshake must leave the agent."""
    modes: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    """What the agent offers."""
    mode_option: str = ""
    model_option: str = ""
    """The ids of the config options that set these, for an agent that has such options."""

    turn: AcpTurn | None = None
    permissions: dict[str, Json] = field(default_factory=dict)
    """By our key: the agent's request `id`, and the ids of the options that `allow`."""
    tool_calls: dict[str, Json] = field(default_factory=dict)
    """The open ones, by id."""
    shells: list[str] = field(default_factory=list)
    """The commands among them that ran on after their turn had ended well."""
    subagents: list[str] = field(default_factory=list)
    """The sessions of those that are at work."""
    paths: dict[str, list[str] | None] = field(default_factory=dict)
    """By id, the files that each open call has named. None if they were too many to keep."""
    paths_evicted: bool = False
    """A call that is missing from `paths` may have named some."""


class Link(Translator[AcpState]):
    state_type = AcpState

    def request(self, method: str, params: Json, purpose: str, **remembered: Any) -> None:
        state = self.state
        state.last_id += 1
        state.calls[str(state.last_id)] = {"purpose": purpose, **remembered}
        self.send(id=state.last_id, method=method, params=params)

    def send(self, **frame: Any) -> None:
        self.outgoing.append({"jsonrpc": "2.0", **frame})

    def awaits(self, *purposes: str) -> bool:
        return any(call["purpose"] in purposes for call in self.state.calls.values())

    def set_own_work(self, shells: list[str], subagents: list[str]) -> None:
        state = self.state
        if (pending := bool(shells or subagents)) != bool(state.shells or state.subagents):
            self.events.append(OwnWorkChanged(pending))
        state.shells, state.subagents = shells, subagents

    def give_up(self, failure: Failure) -> None:
        if failure.kind == "error":
            failure = Failure("startup", failure.message)
        self.events.append(StartFailed(failure))

    def failure_in(self, response: Json) -> Failure | None:
        error = response.get("error")
        if error is None:
            return None
        code, message = at(error, "code"), text_at(error, "message")
        reason = text_at(error, "data", "details") or text_at(error, "data", "message")
        if reason not in message:
            message = f"{message}: {reason}"
        status = 401 if code == AUTH_REQUIRED else code
        failure = classify(message, status, str(at(error, "data")))
        if failure.kind == "login" and self.state.login_hint:
            return Failure("login", f"{failure.message} ({self.state.login_hint})")
        return failure
