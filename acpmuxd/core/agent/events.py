"""What an agent did, in the one vocabulary that every dialect is translated to."""

from dataclasses import dataclass, field
from typing import Literal

from acpmuxd.common.types import Json
from acpmuxd.core.limits.counters import Usage

Trigger = Literal["task_notification", "scheduled", "system"]
FailureKind = Literal["login", "rate_limit", "unavailable", "startup", "died", "error"]
"""`unavailable` is a 5xx from the model's API, or no connection to it."""


@dataclass(slots=True, frozen=True)
class Failure:
    kind: FailureKind
    message: str
    by_shutdown: bool = False
    """The host ended the agent, so no message is to blame."""
    resets_at: int | None = None
    """When a rate or usage limit ends, in Unix milliseconds, if the agent said."""
    prompt_in_context: bool = False
    """The agent keeps the failed turn's prompt in its context, for this process and the next."""


@dataclass(slots=True, frozen=True)
class Ready:
    """The agent is in a mode that asks, has its model, and takes prompts."""

    can_steer: bool
    marks_own_turns: bool
    """Whether `BackgroundTurnStarted` is sent. If not, any work outside a prompt begins one."""
    context_lost: bool = False
    """There was a context to restore, and the agent starts without it."""
    mode: str | None = None
    """The mode that it is in, if it has modes. The hub puts it back there from a wider one."""
    needs_gate: str | None = None
    """The `runs` of an agent that asks about every command only if it was launched so.

    Empty if the handshake shows no such agent, and None if the launch already knew.
    """
    reads_anything: bool = False
    """Its commands can read the hub's own files, and reach no policy."""
    leaves_calls_running: bool = False
    """Its model can end a turn while a call of its own waits at the hub's gate."""
    cuts_instructions: bool = False
    """Its model sees too little of an MCP server's instructions for a briefing."""


@dataclass(slots=True, frozen=True)
class StartFailed:
    """The agent will never be ready. The hub ends its process."""

    failure: Failure


@dataclass(slots=True, frozen=True)
class ContextGone:
    """The context to resume does not exist, and only a new process can start without it."""


@dataclass(slots=True, frozen=True)
class ContextChanged:
    """What the next process needs to restore this conversation; sent once it can be restored."""

    context_id: str


@dataclass(slots=True, frozen=True)
class ContextReduced:
    """The context is compacted or cleared, so the agent needs its briefing again."""

    brief_by: Literal["hook", "steer", "prompt"]
    """The first chance to give it. With `hook`, the agent waits for `AnswerBriefing`."""


@dataclass(slots=True, frozen=True)
class ContextCostChanged:
    """The agent's running total of dollars, from which its next process may count on."""

    total_usd: float


@dataclass(slots=True, frozen=True)
class Configured:
    """The answer to one `Configure`: what was set, or with `error` why it was refused."""

    model: str | None = None
    mode: str | None = None
    error: str | None = None
    key: str = ""


@dataclass(slots=True, frozen=True)
class ModeReported:
    """The agent says that it is in another mode, which the hub did not ask for."""

    mode: str


@dataclass(slots=True, frozen=True)
class ModelReported:
    """The agent has another model for good, as after the person's `/model`."""

    model: str


@dataclass(slots=True)
class Update:
    """A valid ACP `SessionUpdate`. A subagent's has `_meta.acpmux.parentToolCallId`."""

    kind: str
    body: Json
    by_subagent: bool = False


@dataclass(slots=True, frozen=True)
class PromptTaken:
    """The hand-over point: from here on, work belongs to the hub's turn."""


@dataclass(slots=True, frozen=True)
class SteerRead:
    delivery_id: str


@dataclass(slots=True, frozen=True)
class SteerRefused:
    """The agent did not take this steer and will never run it."""

    delivery_id: str


@dataclass(slots=True, frozen=True)
class TurnEnded:
    """The hub's turn is over. Sent once per turn, after every steer of it has been answered."""

    stop_reason: str
    failure: Failure | None = None
    kept_steers: tuple[str, ...] = ()
    """Unread steers that the agent now runs by itself. They make the hub's next turn, with the
    first as its prompt, and `PromptTaken` and `TurnEnded` follow as for any other."""
    prompt_in_context: bool = False
    """The agent keeps a cancelled turn's prompt in its context."""


@dataclass(slots=True, frozen=True)
class BackgroundTurnStarted:
    """Sent just before the first work of a turn that the hub did not start."""

    trigger: Trigger


@dataclass(slots=True, frozen=True)
class BackgroundTurnEnded:
    failure: Failure | None = None


@dataclass(slots=True, frozen=True)
class UsageReported:
    """What one model has used since the last report. It comes before its turn's end, if it can."""

    usage: Usage
    model: str | None


@dataclass(slots=True, frozen=True)
class ContextMeasured:
    """How many tokens the context holds, and can hold. None leaves a figure as it was."""

    used: int | None
    size: int | None


@dataclass(slots=True, frozen=True)
class Worked:
    """The agent called a tool that is not the hub's own, and does more than start a task."""


@dataclass(slots=True, frozen=True)
class OwnWorkChanged:
    """Whether a schedule, shell or subagent is pending, which sleep would destroy."""

    pending: bool


@dataclass(slots=True, frozen=True)
class PermissionAsked:
    key: str
    """The translator's name for the request, given back with the answer."""
    tool_call: Json
    """An ACP `ToolCallUpdate`, with `kind`, `title` and `rawInput` where they are known."""
    options: list[Json]
    """ACP `PermissionOption`s."""
    questions: list[Json] = field(default_factory=list)
    """`{question, header, multiSelect, options: [{label, description}]}`; only for a question."""
    background_command: str | None = None
    """A shell line that the agent wants in the background. If allowed, it becomes a task."""
    gate_inputs: tuple[Json, ...] = ()
    """The `rawInput`s under which the agent's hook may already have had this call allowed."""


@dataclass(slots=True, frozen=True)
class PermissionWithdrawn:
    key: str


@dataclass(slots=True, frozen=True)
class Remark:
    """Something for the transcript that is not model work: an API retry, a line of garbage."""

    text: str
    warns: bool = False
    """Whoever waits for the turn is told too, as when a part of their prompt is left out."""


AgentEvent = (
    Update
    | Ready
    | StartFailed
    | ContextGone
    | ContextChanged
    | ContextReduced
    | ContextCostChanged
    | Configured
    | ModeReported
    | ModelReported
    | PromptTaken
    | SteerRead
    | SteerRefused
    | TurnEnded
    | BackgroundTurnStarted
    | BackgroundTurnEnded
    | UsageReported
    | ContextMeasured
    | Worked
    | OwnWorkChanged
    | PermissionAsked
    | PermissionWithdrawn
    | Remark
)
