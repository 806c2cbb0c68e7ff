"""The parts of an ACP agent's frames that the hub itself reads.

These models are tolerant. What the hub relays to clients is checked strictly, in `validate.py`.
"""

from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from acpmuxd.agents.frames import Dollars, Frame, ListOf, Tokens, nested
from acpmuxd.common.types import Json


class AcpFrame(Frame):
    model_config = ConfigDict(alias_generator=to_camel)


class RpcError(AcpFrame):
    code: Any = None
    message: str = ""
    data: Any = None


class ErrorData(AcpFrame):
    details: str = ""
    message: str = ""
    resets_at: str = ""
    """When a limit ends, in the form of RFC 3339."""


class Described(AcpFrame):
    name: str = ""
    description: str = ""


class PromptCapabilities(AcpFrame):
    image: bool = False
    audio: bool = False
    embedded_context: bool = False


class McpCapabilities(AcpFrame):
    http: bool = False
    sse: bool = False


class SessionCapabilities(AcpFrame):
    resume: Any = None
    """Any value but null offers `session/resume`."""


class AgentCapabilities(AcpFrame):
    load_session: bool = False
    prompt_capabilities: PromptCapabilities = nested()
    mcp_capabilities: McpCapabilities = nested()
    session_capabilities: SessionCapabilities = nested()


class Steering(AcpFrame):
    supported: bool = False


class Extensions(AcpFrame):
    steering: Steering = nested()


class Initialized(AcpFrame):
    """The result of `initialize`."""

    protocol_version: Any = None
    agent_info: Described = nested()
    agent_capabilities: AgentCapabilities = nested()
    auth_methods: ListOf[Described] = []
    meta: Extensions = nested("_meta")


class Choice(AcpFrame):
    value: str = ""
    description: str = ""


class ChoiceOrGroup(Choice):
    options: ListOf[Choice] = []


class ConfigOption(AcpFrame):
    id: str = ""
    category: str = ""
    current_value: str = ""
    options: ListOf[ChoiceOrGroup] = []


class Mode(AcpFrame):
    id: str = ""


class Modes(AcpFrame):
    current_mode_id: str = ""
    available_modes: ListOf[Mode] = []


class Model(AcpFrame):
    model_id: str = ""


class Models(AcpFrame):
    current_model_id: str = ""
    available_models: ListOf[Model] = []


class Session(AcpFrame):
    """A session's id and settings, in a result that opens or configures it, or in an update."""

    session_id: str = ""
    config_options: ListOf[ConfigOption] = []
    modes: Modes = nested()
    models: Models = nested()


class SessionList(AcpFrame):
    sessions: ListOf[Session] | None = None
    next_cursor: Any = None


class TokenCounts(AcpFrame):
    total_tokens: Tokens | None = None
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    thought_tokens: Tokens | None = None
    cached_read_tokens: Tokens | None = None
    cached_write_tokens: Tokens | None = None


class Cost(AcpFrame):
    amount: Dollars | None = None
    currency: str = ""


class UsageUpdate(AcpFrame):
    used: Tokens | None = None
    size: Tokens | None = None
    cost: Cost = nested()


class ModelCounts(Frame):
    model: str = ""
    token_count: Json = {}


class Quota(Frame):
    by_model: ListOf[ModelCounts] = Field([], alias="model_usage")


class PromptExtensions(Frame):
    quota: Quota = nested()


class PromptResult(AcpFrame):
    stop_reason: str = ""
    usage: TokenCounts = nested()
    meta: PromptExtensions = nested("_meta")


class SteerResult(AcpFrame):
    outcome: str = ""


class PermissionParams(AcpFrame):
    tool_call: Json = {}
    options: ListOf[Json] = []


class SubagentState(AcpFrame):
    state: str = ""
    error: RpcError = nested()


class SubagentUpdate(AcpFrame):
    session_id: str = ""
    title: str = ""
    state: SubagentState = nested()
