"""A chat's state, apart from its prompts and its secrets. Every class here is stored as JSON."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from acpmuxd.common.types import Brake, Json, Policy
from acpmuxd.common.wire import turn_error
from acpmuxd.core.access.policy import PLAN, is_wider, narrower
from acpmuxd.core.agent.events import FailureKind
from acpmuxd.core.agent.turn_state import BackgroundTurn, BriefingCause, Turn
from acpmuxd.core.limits.counters import Hops, Usage

TimerName = Literal[
    "retry",
    "restart",
    "startup",
    "cancel",
    "cap",
    "idle",
    "silence",
    "unclaimed",
    "mode",
    "unblock",
    "stall",
    "wrap_up",
    "tell_request",
    "tell_tasks",
]
Unrest = Literal["work", "tasks"]
"""What keeps a chat from rest: `tasks` if it only waits for background work."""


class ChatRef(NamedTuple):
    """A chat's identity, which can be looked up without loading its state."""

    key: int
    """The number under which its rows are stored."""
    id: str
    name: str
    parent: str | None


@dataclass(slots=True, frozen=True)
class Timer:
    """A stored timer: when it is due in Unix milliseconds, and the delay that it was armed with."""

    due: int
    delay: int
    """The longest that any hub waits, however far the clock is set back."""


@dataclass(slots=True, frozen=True)
class Asleep:
    """The agent has no process. The next prompt starts one, with the chat's context."""

    tag: Literal["asleep"] = "asleep"


@dataclass(slots=True, frozen=True)
class Starting:
    """The agent is launched, and has not finished its handshake."""

    job_id: str
    lacks_gate: bool = False
    """The agent runs some commands unasked, and only a new process can be made to ask."""
    is_outdated: bool = False
    tag: Literal["starting"] = "starting"


@dataclass(slots=True, frozen=True)
class Live:
    """The agent takes prompts."""

    job_id: str
    can_steer: bool
    marks_own_turns: bool
    """The agent says when a background turn begins and ends."""
    has_own_work: bool = False
    """A schedule, shell or subagent of the agent's is pending, which sleep would end."""
    lacks_gate: bool = False
    first_mode: str | None = None
    """The mode in which the agent became ready."""
    has_lasting_grants: bool = False
    """The agent was told "always allow", which only a new process forgets."""
    is_outdated: bool = False
    """The agent's launch settings have changed. It is restarted once it is idle."""
    reads_anything: bool = False
    """The agent's commands can read the hub's own files, and reach no policy."""
    leaves_calls_running: bool = False
    """The model can end a turn while one of its calls waits at the gate."""
    tag: Literal["live"] = "live"


@dataclass(slots=True, frozen=True)
class Stopping:
    """The agent was told to end. Nothing that it still prints counts."""

    job_id: str
    tag: Literal["stopping"] = "stopping"


@dataclass(slots=True, frozen=True)
class FromAgent:
    """The source of a request that the agent made in its own protocol."""

    key: str
    background_command: str | None
    tag: Literal["agent"] = "agent"


@dataclass(slots=True, frozen=True)
class FromGate:
    """The source of a request that the hub's gate made on an agent's behalf."""

    key: str
    subject: str
    """A hash of what was asked for."""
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
    """The prompted turn in which the request was made."""
    by_subagent: bool = False


@dataclass(slots=True, frozen=True)
class GateDecision:
    """An answer at the gate. It is good for one use, and for this subject only."""

    subject: str
    allowed: bool
    message: str | None = None


@dataclass(slots=True)
class FailureStreak:
    """A run of failed turns or starts, with no good turn between them."""

    kind: FailureKind
    message: str
    since: int
    at_start: bool
    """The newest failure was a start of the agent, not a turn."""
    failures: int = 0
    holds_prompt: bool = False
    """The failures keep a prompt of the person's waiting, or any prompt from an agent's start."""
    after_ready: bool = False
    """The start failed at the first model call, so only a good turn ends the streak."""

    @property
    def pending_kind(self) -> Literal["held", "failing"] | None:
        """The kind of the chat's row in `pending`. A missing login is its account's row."""
        if self.kind == "login":
            return None
        return "held" if self.holds_prompt else "failing" if self.failures >= 3 else None


@dataclass(slots=True, frozen=True)
class Alert:
    """Bad news in `pending`."""

    text: str
    since: int
    cause: str | None = None
    """Chats whose alerts have the same cause share a row."""


@dataclass(slots=True, frozen=True)
class Blocked:
    """The brake behind which a chat's work waits."""

    by: Brake
    key: str
    """Which one: an outage's account, a budget's key, or else `by`."""
    text: str
    since: int
    until: int | None = None
    retry_at: int | None = None
    """When to ask for admission again, if nothing else brings that about."""
    is_passing: bool = False
    """It ends soon or by itself, so `wait` goes on."""

    @property
    def is_news(self) -> bool:
        """True if a sender that waits is told. Waiting for a slot is like waiting in a queue."""
        return self.by != "slot"


@dataclass(slots=True, frozen=True)
class Closing:
    """A turn's last message: its start, and the seqs that its records lie between."""

    turn_id: str
    start: str
    after_seq: int
    through_seq: int
    was_cancelled: bool
    is_outcome: bool = False
    """The chat had nothing left to wait for."""


@dataclass(slots=True, frozen=True)
class Question:
    """A `question` or `block` that a chat has sent, and that has no answer yet."""

    to_name: str
    excerpt: str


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
    """The agent's mode as it was chosen. A mode that an agent reports never goes here."""
    wide_mode_by_person: bool = False
    """The person chose `mode` although it is wider than the policy."""
    reported_mode: str | None = None
    """Another mode that the running agent has entered by itself, within what it may."""
    setting_changes: dict[str, SettingChange] = field(default_factory=dict)
    asking_mode: str | None = None
    """The harness's mode that asks, where the hub could not tell by itself."""
    context_id: str | None = None
    """The agent's own id of the conversation, with which a new process resumes it."""
    context_cost_usd: float = 0
    """The agent's own running total for that conversation, which a new process may restore."""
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
    """The chat was made for one turn. Once closed, it has no environment and gets no notice."""
    last_seq: int = 0
    running_tasks: int = 0
    notify_tasks: int = 0
    """Those of `running_tasks`, which counts queued ones too, whose end may bring a notice."""
    agent: Asleep | Starting | Live | Stopping = field(default_factory=Asleep)
    turn: Turn | None = None
    background_turn: BackgroundTurn | None = None
    requests: dict[str, PermissionRequest] = field(default_factory=dict)
    unclaimed: list[str] = field(default_factory=list)
    """The keys of gate requests whose askers have not been back since the hub restarted."""
    gate_decisions: dict[str, GateDecision] = field(default_factory=dict)
    timers: dict[TimerName, Timer] = field(default_factory=dict)
    failure_streak: FailureStreak | None = None
    alerts: dict[Literal["failed", "context_lost"], Alert] = field(default_factory=dict)
    """These stay until the person has read the chat."""
    stall: Alert | None = None
    causes: list[str] = field(default_factory=list)
    """What its rows in `pending` may have in common with other chats' rows."""
    held_since: int | None = None
    """When the person was told that a cancel holds messages."""
    unread: bool = False
    calling: bool = False
    """Something needs the person, who has not looked since. It shows as `unread` too."""
    preview: str = ""
    last_message: Json | None = None
    last_turn: Json | None = None
    last_error: str | None = None
    """Why the last turn failed. Unlike `last_turn`, a quiet turn does not replace it."""
    last_reply: tuple[str, int, int] | None = None
    """The last prompted turn that was not quiet, and the seqs that its records lie between."""
    depth: int = 0
    """How many generations of agents lie between this chat and one that the person made."""
    wants_agent: bool = False
    """The agent is to start, even with no prompt waiting."""
    paused: bool = False
    blocked: Blocked | None = None
    slot_ticket: int | None = None
    start_ticket: tuple[int, int] | None = None
    """The chat's places in the lines for a slot and for the start of an agent."""
    outage: str | None = None
    """The account whose outage has held the chat up since its last good turn."""
    budget: str | None = None
    usage: Usage = field(default_factory=Usage)
    context_used: int | None = None
    context_size: int | None = None
    hops: Hops = field(default_factory=Hops)
    """The loop counters of the running or last turn."""
    worked_at: int = 0
    last_activity_at: int | None = None
    unrest: Unrest | None = None
    """What keeps the chat itself from rest, its children aside."""
    is_assigned: bool = False
    """The parent is owed a result once the chat comes to rest."""
    closings: list[Closing] = field(default_factory=list)
    """What that result will say."""
    has_reported: bool = False
    """The agent has sent the parent a result in its running or last turn."""
    open_questions: int = 0
    questions: dict[str, Question] = field(default_factory=dict)
    """The first few of them, for the briefing."""
    told: list[str] = field(default_factory=list)
    """The lasting causes of trouble that the parent has been told of."""
    briefing_due: list[BriefingCause] = field(default_factory=list)
    was_briefed: bool = False
    """A briefing has gone into the conversation, and not only into the MCP instructions."""

    @property
    def needs_login(self) -> bool:
        return self.failure_streak is not None and self.failure_streak.kind == "login"

    @property
    def problem(self) -> str | None:
        """Why the chat counts as failed: a failure that lasts, or that of its last turn."""
        streak = self.failure_streak
        if streak and (streak.at_start or streak.pending_kind or self.needs_login):
            return streak.message
        return turn_error(self.last_turn) or self.last_error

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
        """True if the policy leaves anything to the person, or denies it."""
        return self.effective_policy != "approve-all"

    @property
    def asks_every_command(self) -> bool:
        """True if every command must reach the policy, even one that only reads."""
        is_wide = self.wide_mode_by_person or is_wider(self.policy, "ask")
        return self.mode == PLAN or not is_wide
