"""The parameters of every method."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import Field, model_validator

from acpmuxd.common.types import DEFAULT_POOL, MessageClass, Notify, Policy, TaskState
from acpmuxd.protocol.base import (
    AcpModel,
    ChatName,
    Count,
    Environment,
    Folder,
    Label,
    Model,
    OsString,
    Seconds,
    Seq,
)

Options = TypeVar("Options", bound=Model)

_BRIEF = "The person's standing instructions, for the chat's whole tree. At most 16,384 bytes."


class Meta(AcpModel, Generic[Options]):
    acpmux: Options | None = None


class Nothing(AcpModel):
    pass


class InChat(Model):
    session_id: Label = Field(description="A chat's id, its name, or a unique prefix of its id.")


class Info(InChat):
    queue_limit: Count | None = Field(None, description="List at most this many waiting prompts.")


class Start(InChat):
    env: Environment | None = Field(
        None, description="Replaces the chat's environment, and restarts its agent."
    )


class AcpInChat(AcpModel):
    session_id: Label


class CallerSession(Model):
    session_id: str
    token: str


class InitializeOptions(Model):
    caller_session: CallerSession | None = None


class Initialize(AcpModel):
    protocol_version: int = 1
    meta: Meta[InitializeOptions] | None = Field(None, alias="_meta")


class Narrow(Model):
    origin: Literal["peer", "web", "localApp"]
    peer_name: ChatName = "peer"


class NewOptions(Model):
    name: ChatName | None = None
    harness: Label | None = None
    policy: Policy | None = None
    model: Label | None = None
    env: Environment | None = None
    parent: Label | None = Field(None, description="The lead that the person puts it under.")
    budget: Label | None = Field(None, description="For its tree: 20usd, 5Mtok or 200turns.")
    brief: str | None = Field(None, description=_BRIEF)
    trust: bool = Field(False, description="Let the agent load the folder's hooks and servers.")
    purpose: str | None = Field(None, description="Shown to the person, if they are asked.")
    ensure: bool = Field(False, description="Return the chat of this name if there is one.")
    follow: bool = Field(True, description="Send this connection all of the chat's updates.")
    idempotency_key: Label | None = None


class NewMeta(Meta[NewOptions]):
    # Not among the options, where another host's older hub would refuse it.
    run: bool = Field(
        False,
        alias="acpmux/run",
        description="For one turn. Closing it withdraws its prompt and drops its environment, "
        "and a later chat may take its name.",
    )


class NewSession(AcpModel):
    cwd: Folder
    mcp_servers: list[dict[str, Any]] = []
    meta: NewMeta | None = Field(None, alias="_meta")


class ResumeOptions(Model):
    after_seq: Seq | None = None


class ResumeSession(AcpInChat):
    meta: Meta[ResumeOptions] | None = Field(None, alias="_meta")


class ListSessions(AcpModel):
    cwd: str | None = None
    cursor: str | None = None


class ContentBlock(AcpModel):
    type: Literal["text", "image", "audio", "resource", "resource_link"]
    text: str | None = None

    @model_validator(mode="after")
    def _has_its_fields(self) -> "ContentBlock":
        fields = {"text": self.text, **(self.model_extra or {})}
        needed: dict[str, type] = {
            "text": {"text": str},
            "resource": {"resource": dict},
            "resource_link": {"uri": str, "name": str},
        }.get(self.type, {"data": str, "mimeType": str})  # type: ignore[assignment]
        for name, kind in needed.items():
            if not isinstance(fields.get(name), kind):
                raise ValueError(f"a block of type {self.type} needs `{name}`")
        return self


Content = Annotated[list[ContentBlock], Field(min_length=1, max_length=1000)]


def as_blocks(content: Content) -> list[dict[str, Any]]:
    """Returns validated content as plain ACP blocks, which is how it is stored."""
    return [block.model_dump(exclude_none=True) for block in content]


class PromptOptions(Model):
    prompt_id: Label | None = None
    resend: bool | None = Field(
        None, description="Accepted and ignored: a repeat never runs again."
    )
    steer: bool | None = None
    wait: bool = Field(True, description="False: answer as soon as the prompt is on disk.")
    from_agent: Label | None = None
    message_class: MessageClass | None = Field(None, alias="class")
    supersede: Label | None = None
    after_seq: Seq | None = Field(
        None, description="For a repeat: first send the updates of its turn that follow this seq."
    )


class Prompt(AcpInChat):
    prompt: Content
    meta: Meta[PromptOptions] | None = Field(None, alias="_meta")


class CancelOptions(Model):
    prompt_id: Label | None = Field(
        None, description="Only this prompt: its turn if it runs, its place if it waits."
    )


class Cancel(AcpInChat):
    meta: Meta[CancelOptions] | None = Field(None, alias="_meta")


class SetMode(AcpInChat):
    mode_id: Label = Field(description="A policy, or one of the agent's own modes.")


class SetConfigOption(AcpInChat):
    config_id: Literal["model", "mode", "policy"]
    value: Label | Literal[""] = Field(
        description="Empty puts a model or mode back to its default."
    )


class Sessions(Model):
    limit: Annotated[int, Field(ge=1, le=20_000)] = 1000
    cursor: str | None = None
    usage: bool = Field(False, description="Add memoryBytes and cpuSecs for live agents.")


class Events(InChat):
    after_seq: Seq | None = Field(None, description="Page forwards; without it, from the end.")
    before_seq: Seq | None = None
    limit: Annotated[int, Field(ge=0, le=20_000)] = 500
    kinds: Annotated[list[str], Field(max_length=100)] | None = None


class Attach(InChat):
    after_seq: Seq | None = None
    limit: Annotated[int, Field(ge=0, le=20_000)] = 500
    kinds: Annotated[list[str], Field(max_length=100)] | None = None
    visible: bool = False


class View(InChat):
    visible: bool = True
    after_seq: Seq | None = Field(None, description="Accepted and ignored.")


class Watch(Sessions):
    session_id: Label | None = Field(None, description="Also attach to this chat.")
    after_seq: Seq | None = None
    visible: bool = False


class OnePrompt(InChat):
    prompt_id: Label


class QueueEdit(InChat):
    op: Literal["update", "move", "send_now", "resume"]
    prompt_id: Label | None = Field(None, description="Without it, `resume` frees all held.")
    prompt: Content | None = Field(None, description="For `update`.")
    position: Annotated[int, Field(ge=1)] | None = Field(None, description="For `move`; 1 is next.")


class PermissionRespond(InChat):
    request_id: Label | None = Field(None, description="May be left out while only one is pending.")
    decision: Literal["allow", "allow_always", "deny"] | None = None
    option_id: str | None = Field(None, description="Instead of `decision`.")
    answers: dict[str, str] = Field({}, description="For a question: answers by question text.")
    message: str | None = None


class SetPolicy(InChat):
    policy: Policy


class SetTrust(InChat):
    trusted: bool


class SetTurnCap(InChat):
    turn_cap_ms: Annotated[int, Field(ge=0, le=365 * 86_400_000)] | None = Field(
        description="0 or null turns the cap off."
    )


class SetBudget(InChat):
    budget: Label | None = Field(description="20usd, 5Mtok or 200turns. Null or `none` lifts it.")


class Resume(Model):
    session_ids: list[Label] = Field([], description="These chats' trees; empty for the host.")


class Pause(Resume):
    now: bool = Field(False, description="Also cancel running turns. They continue at `resume`.")


class GetUsage(Model):
    session_id: Label | None = Field(None, description="Only this chat's tree.")
    since: Annotated[int, Field(ge=0, lt=10**14)] | None = Field(None, description="Unix ms.")
    by: Literal["chat", "day", "model"] = "chat"


class SetParent(InChat):
    parent: Label | None


class SetBrief(InChat):
    brief: str | None = Field(description=f"{_BRIEF} Null or empty removes them.")


class Rename(InChat):
    name: ChatName


class Wait(Model):
    session_id: Label | None = None
    session_ids: list[Label] = []
    all: bool = Field(False, description="Wait for all of them, not for the first.")
    settled: bool = Field(False, description="Until its whole tree is at rest, with its tasks.")
    timeout_ms: Count | None = None


class Kill(InChat):
    purge: bool = False


class InboxDigest(InChat):
    dry_run: bool = False


class Gate(Model):
    tool_call_id: Label
    command: str
    cwd: str
    only_reads: bool = Field(False, description="The command only reads, and no file of the hub's.")
    leaves_sandbox: bool = Field(False, description="Allowing it also lets it leave the sandbox.")
    by_subagent: bool = False


class StartTask(Model):
    session_id: Label | None = None
    command: OsString | Annotated[list[OsString], Field(min_length=1)] = Field(
        description="A shell line, or an argv."
    )
    cwd: Folder | None = None
    env: Environment | None = None
    description: Annotated[str, Field(max_length=2000)] | None = None
    notify: Notify = False
    timeout_secs: Seconds | None = None
    memory_max: Annotated[int, Field(ge=1, lt=2**62)] | None = Field(None, description="Bytes.")
    idempotency_key: Label | None = None
    wait_for_pid: bool = Field(True, description="False: answer before the command has a pid.")
    grant: Label | None = Field(None, description="The person's one-use consent to this command.")
    pool: ChatName = Field(DEFAULT_POOL, description="It is queued until this pool has room.")


class ListTasks(Model):
    session_id: Label | None = None
    state: TaskState | None = None
    limit: Annotated[int, Field(ge=0, le=20_000)] | None = Field(
        None, description="Without it: all that run or are queued, and 50 ended."
    )
    cursor: str | None = None
    all: bool = False
    usage: bool = Field(False, description="Add memoryBytes and cpuSecs for running tasks.")


class OneTask(Model):
    id: Label = Field(description="A task's id, or a unique prefix of it.")
    from_byte: Count = Field(0, description="Only `bg/output` uses this and the next.")
    max_bytes: Annotated[int, Field(ge=0, le=4 * 2**20)] = 65_536


class WaitTask(OneTask):
    timeout_ms: Count | None = None


class TaskOutput(OneTask):
    wait: bool = Field(False, description="Answer once there is output or the task has ended.")
    text: bool = Field(True, description="False leaves `text` empty, for readers of `data`.")


class Backup(Model):
    path: Folder = Field(description="A file on the hub's host.")


class Mcp(Model):
    method: Literal["initialize", "tools/list", "tools/call"]
    params: dict[str, Any] = {}
    idempotency_key: Label | None = None


class CancelRequest(AcpModel):
    request_id: int | str
