"""Everything about a chat but its prompts and its secrets. These are stored formats."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from acpmuxd.common.types import Json, Policy
from acpmuxd.core.access.policy import PLAN, is_wider, narrower
from acpmuxd.core.agent.events import FailureKind, Trigger

REPLY_CHARACTERS = 2000

TimerName = Literal[
    "retry", "restart", "startup", "cancel", "cap", "idle", "silence", "unclaimed", "mode"
]


class ChatRef(NamedTuple):
    """A chat's identity, which can be looked up without loading its state."""

    key: int
    """The number under which its rows are stored."""
    id: str
    name: str
    parent: str | None


@dataclass(slots=True, frozen=True)
class Timer:
    due: int
    delay: int
    """No hub waits longer than this, however far the clock is set back."""


@dataclass(slots=True, frozen=True)
class Asleep:
    tag: Literal["asleep"] = "asleep"


@dataclass(slots=True, frozen=True)
class Starting:
    job_id: str
    lacks_gate: bool = False
    """It runs some commands unasked, and only a new process can be made to ask about all."""
    is_outdated: bool = False
    tag: Literal["starting"] = "starting"


@dataclass(slots=True, frozen=True)
class Live:
    job_id: str
    can_steer: bool
    marks_own_turns: bool
    has_own_work: bool = False
    lacks_gate: bool = False
    first_mode: str | None = None
    has_lasting_grants: bool = False
    """It was told "always allow", which only a new process forgets."""
    is_outdated: bool = False
    """It started with settings that have changed since, and is restarted once it is idle."""
    reads_anything: bool = False
    leaves_calls_running: bool = False
    tag: Literal["live"] = "live"


@dataclass(slots=True, frozen=True)
class Stopping:
    """Told to end. Nothing that it still prints counts."""

    job_id: str
    tag: Literal["stopping"] = "stopping"


@dataclass(slots=True)
class Reply:
    """The start of a turn's message text, joined as the agent sent it."""

    text: str = ""
    cut: bool = False
    breaks: list[int] = field(default_factory=list)
    """Where in `text` each message after the first begins."""
    closing: str = ""
    """The start of the newest message."""
    message_id: str | None = None
    paused: bool = False
    """The newest message is over, and no other has begun."""

    def add(self, chunk: str, message_id: str | None = None) -> bool:
        """Returns whether the chunk begins a message other than the first."""
        if message_id != self.message_id:
            self.message_id, self.paused = message_id, True
        is_later = False
        if self.paused and chunk.strip():
            is_later, self.paused, self.closing = bool(self.text), False, ""
            if is_later and len(self.text) < REPLY_CHARACTERS:
                self.breaks.append(len(self.text))
        if len(self.closing) < REPLY_CHARACTERS:
            self.closing = (self.closing + chunk).lstrip()[:REPLY_CHARACTERS]
        if not self.cut:
            text = (self.text + chunk).lstrip()
            self.text = text[:REPLY_CHARACTERS]
            self.cut = len(text.rstrip()) > REPLY_CHARACTERS
        return is_later

    @property
    def has_begun(self) -> bool:
        """True once the model has said something or called a tool."""
        return bool(self.text) or self.paused

    @property
    def messages(self) -> list[str]:
        return [self.text[a:b] for a, b in pairwise([0, *self.breaks, len(self.text)])]


@dataclass(slots=True)
class Turn:
    id: str
    prompt_id: str
    from_seq: int
    started_at: int
    carried: list[str] = field(default_factory=list)
    """The prompts in state Running."""
    steers: dict[str, str] = field(default_factory=dict)
    """The prompts in state Steering, by delivery id."""
    taken: bool = False
    """Until the agent takes it, what the agent does is still its own turn's."""
    cancelled: bool = False
    cancelled_by_chat: str | None = None
    """The parent that cancelled it, unless the person did too."""
    cap: Literal["below", "passed", "announced"] = "below"
    reply: Reply = field(default_factory=Reply)


@dataclass(slots=True)
class BackgroundTurn:
    """A background turn."""

    id: str
    trigger: Trigger
    reply: Reply = field(default_factory=Reply)
    open_tool_calls: list[str] = field(default_factory=list)


@dataclass(slots=True, frozen=True)
class FromAgent:
    key: str
    background_command: str | None
    tag: Literal["agent"] = "agent"


@dataclass(slots=True, frozen=True)
class FromGate:
    """The hub's own question about something that the agent asked of the hub."""

    key: str
    subject: str
    tag: Literal["gate"] = "gate"


@dataclass(slots=True, frozen=True)
class PermissionRequest:
    """A permission request or question that waits for the person."""

    id: str
    source: FromAgent | FromGate
    title: str
    tool_call: Json
    options: list[Json]
    questions: list[Json]
    asked_at: int
    whole_in_seq: int | None = None
    """The record that has the whole call, if `tool_call` is only an outline of it."""
    turn_id: str | None = None
    """The hub's turn in which it was made."""
    by_subagent: bool = False


@dataclass(slots=True, frozen=True)
class GateDecision:
    """Good for one use, and for this subject only."""

    subject: str
    allowed: bool
    message: str | None = None


@dataclass(slots=True)
class FailureStreak:
    """A run of failures with no good turn between them."""

    kind: FailureKind
    message: str
    since: int
    at_start: bool
    failures: int = 0
    holds_prompt: bool = False
    """The failures keep a prompt of the person's waiting, or any prompt from an agent's start."""

    @property
    def need(self) -> Literal["login", "held", "failing"] | None:
        """Its kind in `pending`, if it needs the person."""
        if self.kind == "login":
            return "login"
        return "held" if self.holds_prompt else "failing" if self.failures >= 3 else None


@dataclass(slots=True, frozen=True)
class Alert:
    """Bad news that stays in `pending` until the person has read the chat."""

    text: str
    since: int


@dataclass(slots=True, frozen=True)
class SettingChange:
    """A `Configure` that the agent has not answered yet."""

    mode: str | None
    by: Literal["person", "agent", "hub"]


@dataclass(slots=True)
class Chat:
    id: str
    name: str
    harness: str
    cwd: str
    policy: Policy
    created_at: int
    updated_at: int
    parent: str | None = None
    model: str | None = None
    mode: str | None = None
    """As it was chosen. What an agent reports never goes here."""
    wide_mode_by_person: bool = False
    """The person chose `mode` although it is wider than the policy."""
    reported_mode: str | None = None
    """Another mode that the running agent has entered by itself, within what it may."""
    setting_changes: dict[str, SettingChange] = field(default_factory=dict)
    asking_mode: str | None = None
    """The harness's mode that asks, where the hub could not tell by itself."""
    context_id: str | None = None
    trusted_folder: str | None = None
    """The folder whose settings the person trusted: the chat's own, or an ancestor chat's."""
    left_out: list[str] = field(default_factory=list)
    """The settings files of an untrusted folder that the newest agent started without."""
    turn_cap_ms: int | None = None
    closed: bool = False
    from_backup: bool = False
    """Set only in a backup, by `store/backup.py`, and cleared by the first hub to run on it."""
    restored_at: int = 0
    is_run: bool = False
    """Made for one turn. Once closed, it keeps no environment and is owed no notice."""
    last_seq: int = 0
    running_tasks: int = 0
    agent: Asleep | Starting | Live | Stopping = field(default_factory=Asleep)
    turn: Turn | None = None
    background_turn: BackgroundTurn | None = None
    requests: dict[str, PermissionRequest] = field(default_factory=dict)
    unclaimed: list[str] = field(default_factory=list)
    """Keys of the hub's own requests whose askers have not been back since it restarted."""
    gate_decisions: dict[str, GateDecision] = field(default_factory=dict)
    timers: dict[TimerName, Timer] = field(default_factory=dict)
    failure_streak: FailureStreak | None = None
    alerts: dict[Literal["failed", "context_lost"], Alert] = field(default_factory=dict)
    held_since: int | None = None
    """When the person was told that messages wait for them to free them."""
    unread: bool = False
    calling: bool = False
    """Something needs the person, who has not looked since. It shows as `unread` too."""
    preview: str = ""
    last_message: Json | None = None
    last_turn: Json | None = None
    last_error: str | None = None
    """Why the turn of `last_reply` failed, if it did."""
    last_reply: tuple[str, int, int] | None = None
    """The turn that `last_message` is the reply of, and the seqs that its records lie between."""

    @property
    def problem(self) -> str | None:
        """Why the chat counts as failed: a failure that lasts, or that of its last reply's turn."""
        streak = self.failure_streak
        return streak.message if streak and (streak.at_start or streak.need) else self.last_error

    @property
    def is_idle(self) -> bool:
        """True if the agent is live and has no turn, request or work of its own."""
        is_busy = self.turn or self.background_turn or self.requests
        return isinstance(self.agent, Live) and not (is_busy or self.agent.has_own_work)

    @property
    def is_finished_run(self) -> bool:
        return self.is_run and self.closed

    @property
    def effective_policy(self) -> Policy:
        """The narrower of the policy and the chosen mode."""
        return narrower(self.policy, "approve-reads") if self.mode == PLAN else self.policy

    @property
    def must_ask(self) -> bool:
        return self.effective_policy != "approve-all"

    @property
    def asks_every_command(self) -> bool:
        """A wider policy, or a wider mode that the person chose, leaves some to the agent."""
        is_wide = self.wide_mode_by_person or is_wider(self.policy, "ask")
        return self.mode == PLAN or not is_wide
