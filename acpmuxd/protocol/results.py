"""What methods return and notifications carry. Times are Unix ms.

The hub builds these as plain dicts, for speed; the tests check every one against its model.
"""

from typing import Any, Literal

from pydantic import Field

from acpmuxd.common.errors import ClientReason, Reason
from acpmuxd.common.types import (
    DEFAULT_POOL,
    Brake,
    BudgetUnit,
    ChatStatus,
    Hold,
    MessageClass,
    Notify,
    Origin,
    PendingKind,
    Policy,
    TaskBrake,
    TaskState,
    TaskStatus,
    TurnStatus,
)
from acpmuxd.core.agent.events import FailureKind
from acpmuxd.core.exits import ExitReason
from acpmuxd.protocol.base import AcpModel, Model

Object = dict[str, Any]


class Empty(Model):
    pass


class ErrorData(AcpModel):
    reason: Reason | ClientReason
    hint: str
    kept: bool | None = Field(None, description="The prompt is still in the queue.")
    withdrawn: bool | None = Field(None, description="The prompt left the queue, and never runs.")


class Caller(Model):
    kind: Literal["person", "agent", "unproven"]
    origin: Origin
    session_id: str | None


class HubInfo(Model):
    version: str
    caller: Caller
    warning: str | None = Field(None, description="For the person: the config file is broken.")


class HubMeta(Model):
    acpmux: HubInfo


class Initialized(AcpModel):
    protocol_version: Literal[1]
    meta: HubMeta = Field(alias="_meta")


class Status(Model):
    version: str
    pid: int
    started_at: int
    run_by_systemd: bool
    launcher: Literal["systemd", "direct", "unavailable"]
    launcher_reason: str
    socket: str
    state_dir: str
    config_file: str
    config_error: str | None
    default_harness: str
    harnesses: dict[str, "HarnessInfo"]
    sessions: int
    paused: bool = False
    live_agents: int
    running_tasks: int


class HarnessInfo(Model):
    kind: Literal["acp", "claude"]
    program: str
    install_hint: str
    built_in: bool


class LastMessage(Model):
    role: Literal["user", "assistant"]
    text: str = Field(description="At most 2,000 characters; `_acpmux/last` has all of it.")


class TurnError(Model):
    kind: FailureKind
    message: str


class LastTurn(Model):
    turn_id: str
    prompt_id: str
    status: TurnStatus
    stop_reason: str | None
    ended_at: int
    error: TurnError | None = None
    cut_by: Brake | None = Field(None, description="A later turn continues this one.")


class Permission(Model):
    request_id: str
    title: str
    tool_call: Object
    options: list[Object]
    questions: list[Object]
    asked_at: int
    whole_in_seq: int | None = Field(
        None, description="The record that has the whole call, if `toolCall` is only an outline."
    )


class Usage(Model):
    """The agent's own figures. One that it does not give is null. No token is in two of them."""

    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cost_usd: float | None
    turns: int
    incomplete: bool = Field(description="An agent ended in a turn, before it gave its figures.")


class Summary(Model):
    session_id: str
    name: str
    harness: str
    cwd: str
    policy: Policy
    parent: str | None
    model: str | None
    mode: str | None
    trusted_folder: str | None = Field(None, description="The folder that the person trusted.")
    warning: str | None = Field(None, description="What was left out of an untrusted folder.")
    turn_cap_ms: int | None
    status: ChatStatus
    blocked_by: Brake | None = None
    blocked_until: int | None = Field(None, description="When that ends by itself, if known.")
    blocked_reason: str | None = Field(None, description="The same, as a sentence with no time.")
    paused: bool = Field(False, description="Also true while its last turn still runs.")
    stalled: bool = False
    turn_started_at: int | None = Field(None, description="Of the running turn, of either kind.")
    last_activity_at: int | None = Field(None, description="Only the agent moves it.")
    usage: Usage | None = Field(None, description="This chat's totals, without its children's.")
    context_used: int | None = None
    context_size: int | None = None
    budget: str | None = Field(None, description="The one that is set on this very chat.")
    agent: Literal["asleep", "starting", "live", "stopping"]
    unread: bool
    needs_person: bool = Field(description="`_acpmux/pending` lists something of this chat.")
    problem: str | None = Field(description="Why the agent cannot work at the moment.")
    preview: str
    last_message: LastMessage | None
    last_turn: LastTurn | None
    turn_id: str | None = Field(description="The prompted turn that runs now.")
    queued: int
    pending_permissions: list[Permission]
    running_tasks: int
    last_seq: int
    created_at: int
    updated_at: int
    memory_bytes: int | None = None
    cpu_secs: float | None = None


class QueueEntry(Model):
    prompt_id: str
    prompt: str = Field(description="The first 400 characters; `_acpmux/message` has all.")
    from_agent: str | None
    message_class: MessageClass | None = Field(alias="class")
    held: Hold | None
    queued_at: int


class Info(Summary):
    queue: list[QueueEntry] = Field(description="In the order in which they would run.")
    brief: str | None = Field(None, description="Its ancestors' briefs, then its own.")
    own_brief: str | None = None
    pid: int | None
    unit: str | None


class Sessions(Model):
    sessions: list[Summary] = Field(description="Newest first.")
    next_cursor: str | None = None


class SessionInfo(Model):
    session: Summary
    created: bool
    warning: str | None = Field(None, description="Names the chats that a budget cannot count.")


class SessionMeta(Model):
    acpmux: SessionInfo


class Opened(AcpModel):
    modes: Object
    meta: SessionMeta = Field(alias="_meta")


class Created(Opened):
    session_id: str


class AcpSessions(Model):
    sessions: list[Object]
    next_cursor: str | None = None


class ConfigOptions(Model):
    config_options: list[Object]


class PromptOutcome(Model):
    prompt_id: str
    turn_id: str = Field(description="The turn that really ran.")
    joined_prompt_id: str | None = None
    duplicate: bool | None = None
    withdrawn: bool | None = None
    superseded_by: str | None = None


class PromptMeta(Model):
    acpmux: PromptOutcome


class Answered(Model):
    stop_reason: str | None = Field(description="Null only with `wait: false`.")
    meta: PromptMeta = Field(alias="_meta")


class Cancelled(Model):
    cancelled: bool


class Record(Model):
    session_id: str
    seq: int
    at: int
    dir: Literal["in", "out", "mux"] = Field(description="From the agent, to it, or the hub's own.")
    kind: str
    turn_id: str | None = Field(description="The turn or background turn that it belongs to.")
    msg: Object


class Events(Model):
    events: list[Record] = Field(description="Oldest first.")
    has_more: bool = Field(description="More lie beyond, in the direction of paging.")
    last_seq: int


class Attached(Events):
    session: Summary


class Watched(Sessions):
    """With a sessionId, also what `attach` returns."""

    session: Summary | None = None
    events: list[Record] = Field(default_factory=list)
    has_more: bool | None = None
    last_seq: int | None = None


class Message(Model):
    session_id: str
    prompt_id: str
    state: Literal["queued", "held", "digested", "running", "done"]
    held: Hold | None
    from_agent: str | None
    message_class: MessageClass | None = Field(alias="class")
    attempts: int
    queued_at: int
    turn_id: str
    joined_prompt_id: str | None
    stop_reason: str | None
    error: str | None
    text: str
    prompt: list[Object]


class Last(Model):
    problem: str | None = Field(description="Why that turn failed, or the agent cannot start.")
    session_id: str
    text: str = Field(description="The whole reply that `lastMessage` begins.")
    last_turn: LastTurn | None


class PendingItem(Model):
    session_id: str | None = Field(description="Null for a daily budget that holds up no chat.")
    name: str
    names: list[str] = Field(description="All the chats of this row. `name` is the first.")
    kind: PendingKind
    title: str
    hint: str = Field(description="The first of `remedies`.")
    remedies: list[str] = Field(description="Commands that can be pasted on the hub's host.")
    since: int
    until: int | None = Field(None, description="When an outage or daily budget ends, if known.")
    probe_at: int | None = Field(None, description="When an outage is next probed.")
    request: Permission | None = None
    prompt_id: str | None = None


class Pending(Model):
    pending: list[PendingItem]


class Budget(Model):
    name: str | None = Field(description="The chat that it is set on. Null for the daily one.")
    budget: str
    unit: BudgetUnit
    limit: float
    used: float
    spent: bool
    uncounted: list[str] = Field(description="Chats whose agents do not give this figure.")


class UsageRow(Usage):
    """Has the fields of what was asked for with `by`."""

    session_id: str | None = None
    name: str | None = None
    day: str | None = Field(None, description="The host's local date, as 2031-05-17.")
    model: str | None = None


class Ledger(Model):
    rows: list[UsageRow] = Field(description="Days in order; otherwise the dearest first.")
    total: Usage
    budgets: list[Budget] = Field(description="Those that bound these chats.")


class BudgetSet(Model):
    budget: Budget | None
    warning: str | None = Field(description="Names the chats that it cannot count.")


class Paused(Model):
    paused: list[str] = Field(description="The names of the open chats that are now paused.")
    running: list[str] = Field(description="Those whose turn goes on, or with `now` is cancelled.")


class Resumed(Model):
    host: bool = Field(description="The host was paused, and no longer is.")
    resumed: list[str] = Field(description="The names of the chats that were paused.")
    freed: int = Field(description="How many held prompts were freed.")
    probed: int = Field(description="How many outages are being probed.")
    over_budget: list[str] = Field(description="The chats that a spent budget still blocks.")


class Decided(Model):
    request_id: str
    title: str
    allowed: bool


class Waited(Model):
    sessions: list[Summary] = Field(description="The chats that are not running.")


class Digest(Model):
    session_id: str
    dry_run: bool
    digested: int
    remaining: int = Field(description="Messages left out of the digest for lack of room.")
    text: str
    provenance: Object | None
    prompt_id: str | None = None
    turn_id: str | None = None
    position: int | None = None
    delivery: Literal["steer", "queued"] | None = None


class Task(Model):
    id: str
    session_id: str | None
    command: str
    cwd: str
    description: str | None
    notify: Notify
    state: TaskState
    exit_code: int | None
    signal: int | None
    reason: ExitReason | None
    detail: str | None = Field(description="A sentence on what `summary` leaves out.")
    pid: int | None = Field(description="Null until the command runs.")
    unit: str | None
    pool: str = DEFAULT_POOL
    queued_at: int | None = Field(None, description="Null if it started at once.")
    blocked_by: TaskBrake | None = Field(None, description="Set while it is queued.")
    started_at: int = Field(description="`queuedAt` while queued; `endedAt` if it never ran.")
    ended_at: int | None
    total_bytes: int
    kept_from_byte: int
    summary: str
    status: TaskStatus = Field(description="`running` until it has ended, so also while queued.")
    memory_bytes: int | None = None
    cpu_secs: float | None = None


class Tasks(Model):
    tasks: list[Task] = Field(description="Unfinished tasks, then ended ones; newest first.")
    session_names: dict[str, str] = Field(description="By id, for the chats of these tasks.")
    next_cursor: str | None = None
    summary: str = Field(description="Like `status`, of the tasks on this page.")
    status: TaskStatus


class Output(Task):
    text: str = Field(description="`data` as text, without control codes.")
    data: str = Field(description="Base64.")
    from_byte: int
    next_byte: int
    skipped_bytes: int


class BackedUp(Model):
    path: str
    bytes: int


class PromptAccepted(Model):
    session_id: str
    prompt_id: str
    turn_id: str
    state: Literal["queued", "started", "steered"]
    position: int | None = None
    duplicate: bool | None = None


class PromptWarning(Model):
    """A warning for a prompt's sender, as when the agent cannot read an attachment."""

    session_id: str
    seq: int
    text: str
    blocked_by: Brake | None = Field(None, description="Set if the prompt waits behind a brake.")
    blocked_until: int | None = None


class SessionChanged(Model):
    session_id: str
    session: Summary | None = Field(description="Null once it is purged.")


class SessionUpdate(AcpModel):
    """ACP's notification, with the record's seq at `_meta.acpmux.seq`."""

    session_id: str
    update: Object
