"""The literals that the rules, the config and the wire share."""

from typing import Any, Literal

Json = dict[str, Any]

SHORTEST_ID_PREFIX = 4
"""Anything shorter is likelier a mistyped name or another tool's job number."""

Policy = Literal["deny-all", "ask", "approve-reads", "approve-edits", "approve-all"]
"""From the narrowest to the widest."""

Origin = Literal["local", "peer", "web", "localApp"]
MessageClass = Literal["block", "question", "result", "fyi"]
Hold = Literal["failed", "cancelled", "parked", "restored"]
ChatStatus = Literal["idle", "running", "waiting", "closed"]
TurnStatus = Literal["completed", "cancelled", "failed"]
TaskState = Literal["running", "exited", "killed", "stopped", "lost"]
TaskStatus = Literal["running", "ok", "failed"]
Notify = bool | Literal["failure"]
