"""The parts of Claude Code's frames that the hub reads.

A `stream_event` has no model: one arrives for each streamed chunk, so it is read directly.
"""

from typing import Annotated

from pydantic import BeforeValidator, Field

from acpmuxd.agents.frames import Dollars, Frame, ListOf, Tokens, nested
from acpmuxd.common.types import Json

Truthy = Annotated[bool, BeforeValidator(bool)]
"""True for any value but an empty one, such as null, 0 or ""."""


class Option(Frame):
    label: str = ""
    description: str = ""


class Question(Frame):
    question: str = ""
    header: str = ""
    multi_select: bool = Field(False, alias="multiSelect")
    options: ListOf[Option] = []


class Todo(Frame):
    content: str = ""
    status: str = ""


class ToolInput(Frame):
    """The arguments of Claude Code's built-in tools. Each tool has only a few of them."""

    description: str = ""
    command: str = ""
    run_in_background: bool = False

    file_path: str = ""
    notebook_path: str = ""
    path: str = ""
    pattern: str = ""
    old_string: str = ""
    new_string: str = ""
    content: str = ""

    url: str = ""
    query: str = ""
    skill: str = ""
    plan: str = ""
    isolation: Truthy = False
    durable: Truthy = False
    questions: ListOf[Question] = []

    todos: ListOf[Todo] = []
    task_id: str = Field("", alias="taskId")
    subject: str = ""
    status: str = ""


class ResultPart(Frame):
    type: str = ""
    text: str = ""


class Block(Frame):
    """A message's text, thought, tool call or tool result."""

    type: str = ""
    text: str = ""
    thinking: str = ""

    id: str = ""
    name: str = ""
    input: Json = {}

    tool_use_id: str = ""
    is_error: Truthy = False
    content: str | ListOf[ResultPart] = ""


class CallUsage(Frame):
    """The tokens of one model call. The fields have the names of `Usage`."""

    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    cache_read_tokens: Tokens | None = Field(None, alias="cache_read_input_tokens")
    cache_write_tokens: Tokens | None = Field(None, alias="cache_creation_input_tokens")


class ModelUsage(Frame):
    """One model's running totals."""

    input_tokens: Tokens | None = Field(None, alias="inputTokens")
    output_tokens: Tokens | None = Field(None, alias="outputTokens")
    cache_read_tokens: Tokens | None = Field(None, alias="cacheReadInputTokens")
    cache_write_tokens: Tokens | None = Field(None, alias="cacheCreationInputTokens")
    cost_usd: Dollars | None = Field(None, alias="costUSD")
    context_window: Tokens | None = Field(None, alias="contextWindow")


class Message(Frame):
    id: str = ""
    model: str = ""
    usage: CallUsage = nested()
    content: ListOf[Block] = []


class CreatedTask(Frame):
    id: str = ""


class ToolDetails(Frame):
    """What a tool returned, beyond the text that the model gets."""

    task: CreatedTask = nested()
    structured_content: Json = Field({}, alias="structuredContent")
    structured_patch: object = Field(None, alias="structuredPatch")

    @property
    def has_diff(self) -> bool:
        return "structured_patch" in self.model_fields_set


class MessageFrame(Frame):
    """An `assistant` or a `user` frame."""

    parent_tool_use_id: str = ""
    """Set in a subagent's messages."""
    message: Message = nested()
    tool_use_result: ToolDetails = nested()
    is_api_error_message: Truthy = False
    error: str = ""
    local_command_source: object = None

    @property
    def is_from_slash_command(self) -> bool:
        return "local_command_source" in self.model_fields_set


class BackgroundTask(Frame):
    task_id: str = ""
    ambient: Truthy = False


class Compaction(Frame):
    post_tokens: Tokens | None = None


class System(Frame):
    """A `system` frame. Each subtype has only a few of these fields."""

    subtype: str = ""
    by_subagent: Truthy = Field(False, alias="parent_tool_use_id")
    permission_mode: str = Field("", alias="permissionMode")
    session_id: str = ""
    hook_id: str = ""
    content: str = ""
    error: str = ""
    attempt: object = None
    task_id: str = ""
    tasks: ListOf[BackgroundTask] = []
    compact_metadata: Compaction = nested()
    reason: object = None

    @property
    def has_reason(self) -> bool:
        return "reason" in self.model_fields_set


class Lifecycle(Frame):
    """A `command_lifecycle` frame, which says how far a prompt or steer has come."""

    command_uuid: str = ""
    state: str = ""


class Result(Frame):
    """The frame that ends a run."""

    uuid: str = ""
    subtype: str = ""
    result: str = ""
    is_error: Truthy = False
    errors: ListOf[str] = []
    api_error_status: object = None
    stop_reason: str = ""
    terminal_reason: str = ""
    startup_failure_reason: str = ""
    local_command: Truthy = False
    models: dict[str, ModelUsage] = Field({}, alias="modelUsage")


class RateLimit(Frame):
    """The `rate_limit_info` of a `rate_limit_event` frame."""

    status: str = ""
    resets_at: Annotated[float, Field(gt=0, lt=10**11)] | None = Field(None, alias="resetsAt")
    """In Unix seconds."""


class HookInput(Frame):
    hook_event_name: str = ""
    cwd: str = ""
    permission_mode: str = ""
    transcript_path: str = ""
    by_subagent: Truthy = Field(default=False, alias="agent_id")

    tool_use_id: str = ""
    tool_name: str = ""
    tool_input: Json = {}
    invoked_by: str = ""

    source: str = ""
    requested_model: str = ""


class Rule(Frame):
    tool_name: str = Field("", alias="toolName")
    content: str = Field("", alias="ruleContent")


class Suggestion(Frame):
    type: str = ""
    behavior: str = ""
    rules: ListOf[Json] = []
    """Each is a `Rule`, kept whole because it goes back to Claude Code."""


class Request(Frame):
    """A control request: `can_use_tool`, or `hook_callback`, whose `input` is a `HookInput`."""

    subtype: str = ""
    callback_id: str = ""
    input: Json = {}
    tool_use_id: str = ""
    tool_name: str = ""
    by_subagent: Truthy = Field(default=False, alias="agent_id")
    blocked_path: str = ""
    decision_reason_type: str = ""
    permission_suggestions: ListOf[Suggestion] = []
    suppress_always_allow_rule: Truthy = False
    requires_user_interaction: Truthy = False


class RequestFrame(Frame):
    """A `control_request` or a `control_cancel_request` frame."""

    request_id: str = ""
    request: Request = nested()


class Model(Frame):
    value: str = ""
    full_name: str = Field("", alias="resolvedModel")


class SlashCommand(Frame):
    name: str = ""
    description: str = ""


class WorkInFlight(Frame):
    has_schedules: Truthy = Field(False, alias="session_crons")


class SessionUsage(Frame):
    models: dict[str, ModelUsage] | None = Field(None, alias="model_usage")


class Answer(Frame):
    """What a control request of the hub's returned. Each subtype has only a few of these fields."""

    claude_code_version: str = ""
    hooks_applied: bool = False
    current_permission_mode: str = ""
    models: ListOf[Model] = []
    commands: ListOf[SlashCommand] = []
    work_in_flight: WorkInFlight = nested()
    session: SessionUsage = nested()

    bare_mode: object = Field(None, alias="bareMode")
    mode: str = ""
    errors: Json = {}
    """By MCP server, why it did not start."""


class Response(Frame):
    """The body of a `control_response` frame."""

    subtype: str = ""
    request_id: str = ""
    answer: Answer = nested("response")
    error: object = None

    @property
    def failure(self) -> str | None:
        """Why the request failed, or None if it succeeded."""
        return None if self.subtype == "success" else f"{self.error or 'no reason given'!s:.500}"
