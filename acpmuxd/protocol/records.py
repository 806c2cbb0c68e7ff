"""The `msg` of each kind of record that the hub writes. An agent's update is ACP's own shape."""

from typing import Literal

from pydantic import Field

from acpmuxd.common.types import Brake, Hold, MessageClass, Policy, TurnStatus
from acpmuxd.core.agent.events import Trigger
from acpmuxd.protocol.base import Model
from acpmuxd.protocol.results import Object, Permission, Task, TurnError, Usage


class DigestPart(Model):
    prompt_id: str
    sender: str = Field(alias="from")
    from_name: str
    message_class: MessageClass = Field(alias="class")
    received_at: int
    bytes: int
    duplicate_of: str | None = None


class DigestProvenance(Model):
    kind: Literal["inbox_digest"]
    digest_id: str
    parts: list[DigestPart]
    counts: dict[MessageClass, int]


class NoticeProvenance(Model):
    kind: Literal["notice"]
    sender: Literal["acpmux"] = Field(alias="from")
    title: str
    task_id: str | None = None
    status: Literal["ok", "failed"] | None = None


class MessageProvenance(Model):
    kind: Literal["agent_message"]
    sender: str = Field(alias="from")
    from_name: str
    message_class: MessageClass = Field(alias="class")


class ReplyProvenance(Model):
    """Another chat's closing message, or why there is none, which the hub has sent for it."""

    kind: Literal["reply"]
    sender: str = Field(alias="from")
    from_name: str
    message_class: Literal["result"] = Field(alias="class")
    in_reply_to: list[str] = Field(description="Empty for the result of a child at rest.")


class Provenance(Model):
    provenance: DigestProvenance | NoticeProvenance | MessageProvenance | ReplyProvenance


class Queued(Model):
    """A prompt was accepted or edited, or (`requeued`, without its text) went back."""

    prompt_id: str
    turn_id: str
    prompt: list[Object] | None = None
    from_agent: str | None = None
    message_class: MessageClass | None = Field(None, alias="class")
    edited: bool | None = None
    requeued: bool | None = None
    held: Hold | None = None
    digested_prompt_ids: list[str] | None = None
    order: list[str] | None = Field(None, description="With a digest: the queue after it.")
    meta: Provenance | None = Field(None, alias="_meta")


class Dequeued(Model):
    prompt_id: str
    digest_prompt_id: str | None = None
    digest_turn_id: str | None = None
    joined_prompt_id: str | None = None


class QueueOrder(Model):
    order: list[str]


class QueueRemoved(Model):
    prompt_id: str
    reason: Literal["withdrawn", "superseded", "dropped"]


class QueueHeld(Model):
    """These prompts were held or, if `held` is null, freed."""

    prompt_ids: list[str]
    held: Hold | None


class UserMessage(Model):
    """A prompt went to the agent. A turn that joins several has one record for each."""

    prompt_id: str
    prompt: list[Object]
    from_agent: str | None
    steer: bool
    attempt: int
    rider: bool | None = Field(None, description="A notice that was held `next_turn`.")
    continues: list[str] | None = Field(
        None, description="The prompts of a cut turn. This one is the hub's word to go on."
    )
    meta: Provenance | None = Field(None, alias="_meta")


class TurnStarted(Model):
    turn_id: str
    prompt_id: str
    joined_prompt_ids: list[str]


class TurnResult(Model):
    turn_id: str
    prompt_id: str
    status: TurnStatus
    stop_reason: str | None
    error: TurnError | None
    quiet: bool
    usage: Usage | None = None
    cut_by: Brake | None = Field(None, description="A later turn continues this one.")


class BackgroundTurn(Model):
    state: Literal["started", "ended"]
    id: str
    trigger: Trigger
    quiet: bool | None = None
    reason: Literal["result", "prompt", "exit"] | None = None
    usage: Usage | None = None


class Blocked(Model):
    """The chat's work began to wait behind a brake or, if `blockedBy` is null, no longer does."""

    blocked_by: Brake | None
    blocked_until: int | None
    text: str


class PermissionDecision(Model):
    request_id: str
    outcome: Literal["allowed", "denied", "cancelled"]
    by: Literal["person", "policy", "hub"]
    option_id: str | None


class AgentState(Model):
    state: Literal["ready", "asleep", "exited", "start_failed", "context_lost"]
    text: str


class ChatChanged(Model):
    name: str | None = None
    policy: Policy | None = None
    model: str | None = None
    mode: str | None = None
    turn_cap_ms: int | None = None
    trusted_folder: str | None = None
    parent: str | None = None
    closed: bool | None = None
    budget: str | None = None
    paused: bool | None = None


class Remark(Model):
    text: str
    warns: bool | None = Field(None, description="Also sent as `_acpmux/warning`.")


class Stalled(Model):
    """The turn has had no output for `stall_secs`."""

    text: str


class Cancel(Model):
    """The agent was told to end its turn."""


RECORDS: dict[str, type[Model]] = {
    "queued": Queued,
    "dequeued": Dequeued,
    "queue_order": QueueOrder,
    "queue_removed": QueueRemoved,
    "queue_held": QueueHeld,
    "user_message": UserMessage,
    "turn_started": TurnStarted,
    "turn_result": TurnResult,
    "background_turn": BackgroundTurn,
    "blocked": Blocked,
    "stalled": Stalled,
    "task_update": Task,
    "permission_request": Permission,
    "permission_decision": PermissionDecision,
    "agent_state": AgentState,
    "chat_changed": ChatChanged,
    "remark": Remark,
    "cancel": Cancel,
}
