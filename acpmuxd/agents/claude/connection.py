"""The saved state of one Claude Code process, and the control frames that the hub sends to it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from acpmuxd.agents.translator import Ending, Translator
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Trigger
from acpmuxd.core.limits.counters import Usage

Run = Literal["none", "hub_starting", "hub", "own_silent", "own"]
Interruption = Literal["cancel", "login"]


@dataclass(slots=True)
class ClaudeTurn:
    """A turn that the hub started. Its prompt and steers are named by their delivery ids."""

    prompt: str
    steers: list[str] = field(default_factory=list)
    """The steers that Claude Code has not read yet."""
    taken: bool = False
    opener: str | None = None
    """The message that began the turn's run."""
    interrupted: Interruption | None = None
    end: Ending | None = None
    only_compacts: bool = False
    """The prompt is `/compact`."""


@dataclass(slots=True)
class UsageMeter:
    """How much of Claude Code's usage has been reported."""

    totals: dict[str, Usage] | None = None
    """Its running totals by model, as last seen. None until it is known where they begin."""
    ahead: dict[str, Usage] = field(default_factory=dict)
    """By model, the tokens that have been reported and are not in `totals` yet."""
    model: str = ""
    """The model of the newest call outside a subagent."""
    call: Usage | None = None
    """That call's tokens, while it streams."""
    was_answered: bool = False
    """Such a call has come to its end in this run."""
    subagent_calls: list[str] = field(default_factory=list)
    """The ids of the subagents' newest messages."""


@dataclass(slots=True)
class ClaudeState:
    last_id: int = 0
    calls: dict[str, Json] = field(default_factory=dict)
    """The hub's unanswered control requests by id: a `purpose`, and what its handler needs."""

    ready: bool = False
    session_id: str = ""
    mode: str = ""
    chosen_mode: str = ""
    """The mode that the hub last asked for."""
    models: dict[str, str] = field(default_factory=dict)
    """The full name of each model that Claude Code lists."""

    folder_is_trusted: bool = True
    git_is_unsafe: bool = False
    """The folder's repository is not trusted, and could make git run programs."""
    cwd: str = ""
    """The current folder of Claude Code's shell."""
    added_parent: str = ""
    """The highest folder above the chat's that was added for its CLAUDE.md."""
    ask_rules: list[str] = field(default_factory=list)
    """An untrusted folder's ask rules, until the handshake sends them. No flag carries them."""

    run: Run = "none"
    """Whose work goes on until the next `result`. The hub's run is starting until its `init`. An
    own run, which Claude Code began by itself, is silent until its first work."""
    trigger: Trigger = "system"
    """What started the own run."""
    cause: Trigger = "system"
    """The trigger of the next own run."""
    api_error: str = ""
    """Claude Code's name for the API error that this run met."""
    resets_at: int | None = None
    """When the usage limit that it last met ends, in Unix milliseconds."""
    usage: UsageMeter = field(default_factory=UsageMeter)
    streamed_message: str = ""
    """The message whose text came as deltas, and is about to come again whole."""
    context_news: str = ""
    """Says that this run cleared or compacted the context. It is the reply if there is no other."""
    is_briefed: bool = False
    """The compaction that is under way gets the briefing through its hook callbacks."""
    briefing_hooks: dict[str, str] = field(default_factory=dict)
    """By request id, the callbacks that wait for the hub's text."""
    briefing_left: str | None = ""
    """What no callback has carried yet. None while the hub is being asked."""

    turn: ClaudeTurn | None = None
    permissions: dict[str, Json] = field(default_factory=dict)
    """The open permission requests by id, each with what its answer will need."""
    allowed_calls: dict[str, Json] = field(default_factory=dict)
    """The replies for calls that were allowed in their hook, by the call's fingerprint."""
    always_allowed: list[Json] = field(default_factory=list)
    """The rules that the person added with "always allow"."""
    allowed_skills: list[str] = field(default_factory=list)
    """The newest Skill calls that were allowed, with the commands in their text."""

    tasks: list[str] = field(default_factory=list)
    """Claude Code's own background shells and subagents."""
    scheduled: bool = False
    running_hooks: list[str] = field(default_factory=list)
    """Running hooks from the settings. An `asyncRewake` hook may start a turn after its own."""
    plan: dict[str, Json] = field(default_factory=dict)
    plan_calls: dict[str, Json] = field(default_factory=dict)
    """The changes to the plan whose tool calls have no result yet."""


class ClaudeConnection(Translator[ClaudeState]):
    """The state and the outgoing frames that all parts of the translator share."""

    state_type = ClaudeState

    def request(self, subtype: str, fields: Json, purpose: str, **remembered: Any) -> None:
        """Sends a control request. `purpose` picks the handler that gets its response."""
        state = self.state
        state.last_id += 1
        request_id = f"acpmux-{state.last_id}"
        state.calls[request_id] = {"purpose": purpose, **remembered}
        request = {"subtype": subtype, **fields}
        self.outgoing.append(
            {"type": "control_request", "request_id": request_id, "request": request}
        )

    def reply(self, request_id: str, answer: Json) -> None:
        self._respond(subtype="success", request_id=request_id, response=answer)

    def refuse(self, request_id: str, error: str) -> None:
        self._respond(subtype="error", request_id=request_id, error=error)

    def _respond(self, **response: Any) -> None:
        self.outgoing.append({"type": "control_response", "response": response})

    def awaits(self, purpose: str) -> bool:
        """True if a control request with this purpose is unanswered."""
        return any(call["purpose"] == purpose for call in self.state.calls.values())
