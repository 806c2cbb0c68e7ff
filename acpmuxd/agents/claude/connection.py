"""What is remembered of one Claude Code process, and control requests to it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from acpmuxd.agents.translator import Ending, Translator
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Trigger

Run = Literal["none", "hub_starting", "hub", "own_silent", "own"]
Interruption = Literal["cancel", "login"]


@dataclass(slots=True)
class ClaudeTurn:
    """The hub's turn. Its messages go by their delivery ids."""

    prompt: str
    steers: list[str] = field(default_factory=list)
    """The unread ones."""
    taken: bool = False
    opener: str | None = None
    """The message that began its run."""
    interrupted: Interruption | None = None
    end: Ending | None = None


@dataclass(slots=True)
class ClaudeState:
    last_id: int = 0
    calls: dict[str, Json] = field(default_factory=dict)
    """Our unanswered control requests by id: a `purpose`, and what its answer will need."""

    ready: bool = False
    session_id: str = ""
    mode: str = ""
    chosen_mode: str = ""
    """The last that the hub asked for."""
    models: dict[str, str] = field(default_factory=dict)
    """The full name of each model that Claude Code lists."""

    folder_is_trusted: bool = True
    git_is_unsafe: bool = False
    """The folder's repository is not trusted, and could make git run programs."""
    cwd: str = ""
    """Where its shell is."""
    added_parent: str = ""
    """The highest folder above the chat's that was added for its CLAUDE.md."""
    ask_rules: list[str] = field(default_factory=list)
    """An untrusted folder's ask rules, until the handshake sends them. No flag carries them."""

    run: Run = "none"
    """Whose work goes on until the next `result`. The hub's run is starting until its `init`, and
    an own run is silent until its first work."""
    trigger: Trigger = "system"
    """What started the own run."""
    cause: Trigger = "system"
    """What the next own run will be put down to."""
    api_error: str = ""
    """Claude Code's word for the error that this run met."""
    streamed_message: str = ""
    """The message whose text came as deltas, and is about to come again whole."""
    context_news: str = ""
    """That this run cleared or compacted the context: the reply, if it has no other."""

    turn: ClaudeTurn | None = None
    permissions: dict[str, Json] = field(default_factory=dict)
    """By request id, what each answer will need."""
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
    """Those of its settings. An `asyncRewake` one outlives its turn, and may start another."""
    plan: dict[str, Json] = field(default_factory=dict)
    plan_calls: dict[str, Json] = field(default_factory=dict)
    """The changes to the plan whose tool calls have no result yet."""


class ClaudeConnection(Translator[ClaudeState]):
    state_type = ClaudeState

    def request(self, subtype: str, fields: Json, purpose: str, **remembered: Any) -> None:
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

    def awaits(self, *purposes: str) -> bool:
        return any(call["purpose"] in purposes for call in self.state.calls.values())


def error_in(response: Json) -> str | None:
    if response.get("subtype") == "success":
        return None
    return f"{response.get('error') or 'no reason given'!s:.500}"
