"""One step of one chat: what goes in, and all that comes out.

The rules change `chat`, `queue` and `context.host` in place and note the rest here. The hub stores
all of it in one transaction, and only then acts on it. A rule refuses before it changes anything.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Hold, Json
from acpmuxd.core.access.call_paths import FileSystem
from acpmuxd.core.access.redact import OwnSecrets, redacted
from acpmuxd.core.agent.commands import Command
from acpmuxd.core.agent.events import Configured
from acpmuxd.core.agent.turn_state import Turn
from acpmuxd.core.chat import Asleep, Blocked, Chat, ChatRef, Timer, TimerName
from acpmuxd.core.limits.counters import Hops, Usage
from acpmuxd.core.limits.host import Host, Limits
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import Done, Prompt, Rank, State, Waiting
from acpmuxd.core.team.briefing_text import Facts
from acpmuxd.core.view.records import Record

Direction = Literal["in", "out", "mux"]
Entry = tuple[int, Direction, str, str | None, Json]
"""A record's seq, dir, kind, turn and msg. A plain tuple, since every chunk makes one."""


@dataclass(slots=True, frozen=True)
class StartAgent:
    """A command to launch the agent's process."""

    job_id: str


@dataclass(slots=True, frozen=True)
class StopAgent:
    """A command to end the agent's process."""

    job_id: str


AnyCommand = Command | StartAgent | StopAgent


class Outgoing(NamedTuple):
    """A message for another chat, which that chat accepts in a step of its own."""

    to: str
    prompt: Prompt | None = None
    """With none, the step only lets that chat look at its state again."""
    answers: tuple[str, ...] = ()
    """The keys of that chat's questions that are now closed."""


class Ping(NamedTuple):
    """A call of `notify_command`."""

    event: str
    text: str
    chat_name: str | None = None
    """The chat that it is about, if that is not the step's."""


@dataclass(slots=True, frozen=True)
class StepContext:
    """What the rules are given, since they do no I/O: settings, ids, and facts from outside."""

    new_id: Callable[[], str]
    auto_digest_at: int
    idle_agent_secs: float
    person_is_looking: Callable[[str, Iterable[str] | None], bool]
    """Whether the person has this chat on screen or, given prompt ids, waits for one."""
    sender_waits: Callable[[str, str], bool]
    """Whether a connection waits for the answer to this chat's prompt."""
    has_detached_processes: Callable[[Chat], bool]
    """Whether a process that the agent left behind, as with `nohup`, still runs."""
    own_secrets: Callable[[], OwnSecrets]
    files: FileSystem
    host: Host
    limits: Limits
    credentials: Callable[[Chat], str]
    """A hash of what a chat's agent logs in with."""
    find_chat: Callable[[str], Chat | None]
    """Another chat, which the rules only read."""
    descendants: Callable[[str], list[ChatRef]]
    message_chunks: Callable[[int, int], tuple[list[Record], bool]]
    """This chat's first stored chunks after one seq and up to another, and whether more follow."""
    ancestors: Callable[[Chat], list[ChatRef]]
    """The chat's parent first."""
    usage_today: Callable[[], tuple[tuple[int, int], Usage]]
    """The bounds of the local day, and what the host has used in it."""
    person_waits_for_idle: Callable[[str], bool] = lambda _: False
    """Whether the person waits for this chat to come to rest."""
    briefing_facts: Callable[[Chat], Facts] = lambda _: Facts()


@dataclass(slots=True)
class Step:
    chat: Chat
    queue: Queue
    now: int
    context: StepContext
    records: list[Entry] = field(default_factory=list)
    streamed: int = 0
    """How many of the records are the agent's updates."""
    changed_prompts: dict[str, Prompt] = field(default_factory=dict)
    sender_errors: dict[str, Refusal] = field(default_factory=dict)
    """By promptId, an error for the waiting sender of a prompt that stays in the queue."""
    blocked_news: Blocked | None = None
    """A new reason why the queue waits, for every sender that waits too."""
    commands: list[AnyCommand] = field(default_factory=list)
    configured: list[Configured] = field(default_factory=list)
    """The agent's answers to changes of model or mode, for whoever asked."""
    pings: list[Ping] = field(default_factory=list)
    outbox: list[Outgoing] = field(default_factory=list)
    usage: dict[str, Usage] = field(default_factory=dict)
    """The entries for the ledger, by model."""

    @property
    def is_active(self) -> bool:
        """True if the chat may have something to do or to show with no client asking."""
        chat = self.chat
        has_work = self.queue.unanswered or chat.timers or chat.running_tasks or chat.wants_agent
        has_news = chat.failure_streak or chat.requests or chat.alerts or chat.outage
        is_in_team = chat.unrest or chat.is_assigned
        return bool(has_work or has_news or is_in_team) or not isinstance(chat.agent, Asleep)

    def record(self, kind: str, msg: Json, direction: Direction = "mux") -> int:
        """Adds a record to the running turn, if there is one. Returns its seq."""
        own = self.chat.background_turn or self.chat.turn
        return self.record_in(own.id if own else None, kind, msg, direction)

    def record_in(
        self, turn_id: str | None, kind: str, msg: Json, direction: Direction = "mux"
    ) -> int:
        """Adds a record to the given turn, or with None to no turn. Returns its seq."""
        self.chat.last_seq += 1
        self.records.append((self.chat.last_seq, direction, kind, turn_id, msg))
        return self.chat.last_seq

    def redacted(self, frame: Json) -> Json:
        return redacted(frame, self.context.own_secrets())

    def place(self, prompt: Prompt, state: State, rank: Rank | None = None) -> None:
        """Sets a prompt's state and rank, and marks the prompt for storing."""
        self.queue.place(prompt, state, rank)
        self.changed_prompts[prompt.id] = prompt

    def answer(self, prompt: Prompt, done: Done) -> None:
        """Gives a prompt its final state, and the same to each message that it is a digest of."""
        self.place(prompt, done)
        if prompt.parts:
            joined = Done(
                done.turn_id,
                done.stop_reason,
                done.error,
                joined_prompt_id=prompt.id,
                withdrawn=done.withdrawn,
                reply_seqs=done.reply_seqs,
            )
            for part in self.parts_of(prompt):
                self.place(part, joined)

    def remove(self, prompt: Prompt, done: Done) -> None:
        """Takes a waiting prompt out of the queue unrun, and records why."""
        reason = "superseded" if done.superseded_by else "withdrawn"
        self.record_in(None, "queue_removed", {"promptId": prompt.id, "reason": reason})
        self.answer(prompt, done)

    def parts_of(self, prompt: Prompt) -> list[Prompt]:
        return [self.queue.unanswered[part] for part in prompt.parts]

    def messages_in(self, prompt: Prompt) -> list[Prompt]:
        """Returns a digest's messages, or else the prompt itself."""
        return self.parts_of(prompt) if prompt.kind == "digest" else [prompt]

    def prompts_in(self, turn: Turn | None) -> list[Prompt]:
        """Returns the prompts that a turn carries, and its unread steers."""
        ids = (*turn.carried, *turn.steers.values()) if turn else ()
        return [self.queue.unanswered[prompt_id] for prompt_id in ids]

    def all_in(self, prompt: Prompt) -> list[Prompt]:
        """Returns a prompt and its messages, even if it is a digest that the person has edited."""
        return [prompt, *self.parts_of(prompt)]

    def hold(self, prompts: Iterable[Prompt], held: Hold | None) -> None:
        """Holds waiting prompts, or with None frees them."""
        changed = [prompt for prompt in prompts if prompt.held != held]
        for prompt in changed:
            if prompt.held == "loop":
                prompt.hops = Hops()
            prompt.is_rider = held == "next_turn"
            self.place(prompt, Waiting(held))
        if changed:
            ids = [prompt.id for prompt in changed]
            self.record_in(None, "queue_held", {"promptIds": ids, "held": held})

    def free(self, held: Hold) -> None:
        """Frees every agent message that has this hold."""
        lane = self.queue.looped if held == "loop" else self.queue.held
        self.hold([prompt for prompt in lane if prompt.held == held], None)

    def arm(self, name: TimerName, delay_ms: int) -> None:
        self.chat.timers[name] = Timer(self.now + delay_ms, delay_ms)

    def disarm(self, *names: TimerName) -> None:
        for name in names:
            self.chat.timers.pop(name, None)
