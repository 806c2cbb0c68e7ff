"""The literals that the rules, the config and the wire share."""

from typing import Any, Literal

Json = dict[str, Any]

SHORTEST_ID_PREFIX = 4
"""The fewest characters of an id that name a chat or task.

Anything shorter is likelier a mistyped name or another tool's job number.
"""

Policy = Literal["deny-all", "ask", "approve-reads", "approve-edits", "approve-all"]
"""The permission policies, from the narrowest to the widest."""

Origin = Literal["local", "peer", "web", "localApp"]
"""How a connection reaches the hub. Any other than `local` has fewer rights."""

MessageClass = Literal["block", "question", "result", "fyi"]
Hold = Literal["failed", "cancelled", "parked", "restored", "loop", "next_turn"]
"""Why a waiting prompt may not run."""

ChatStatus = Literal["idle", "running", "waiting", "blocked", "closed"]

Brake = Literal["slot", "outage", "loop", "budget", "paused"]
"""Why a chat is `blocked`."""
TurnStatus = Literal["completed", "cancelled", "failed"]
TaskState = Literal["queued", "running", "exited", "killed", "stopped", "lost"]
TaskStatus = Literal["running", "ok", "failed"]
"""A queued task's status is `running`, which so means "not ended"."""
TaskBrake = Literal["slot", "paused"]
"""Why a task is `queued`."""
DEFAULT_POOL = "default"
Notify = bool | Literal["failure"]
"""Whether a task's chat is told of its end: always, never, or only if it failed."""

BudgetUnit = Literal["usd", "tok", "turns"]

PendingKind = Literal[
    "permission",
    "question",
    "login",
    "failing",
    "parked",
    "failed",
    "context_lost",
    "held",
    "outage",
    "loop",
    "budget",
    "stalled",
]
