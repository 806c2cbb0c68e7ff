"""Checks that what an agent sends is well formed, so that no client has to doubt what is relayed.

The models only judge a value. The value itself is relayed, with its unknown fields.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError
from pydantic.alias_generators import to_camel

from acpmuxd.common.types import Json


class Schema(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True, alias_generator=to_camel)

    meta: Json | None = Field(None, alias="_meta")

    @classmethod
    def accepts(cls, value: object) -> bool:
        try:
            # Not `model_validate`, whose own cost would show on a stream of thought chunks.
            cls.__pydantic_validator__.validate_python(value)
        except ValidationError:
            return False
        return True


class TextBlock(Schema):
    type: Literal["text"]
    text: str


class MediaBlock(Schema):
    type: Literal["image", "audio"]
    data: str
    mime_type: str


class LinkBlock(Schema):
    type: Literal["resource_link"]
    uri: str
    name: str


class TextResource(Schema):
    uri: str
    text: str


class BlobResource(Schema):
    uri: str
    blob: str


class ResourceBlock(Schema):
    type: Literal["resource"]
    resource: TextResource | BlobResource


Block = Annotated[TextBlock | MediaBlock | LinkBlock | ResourceBlock, Field(discriminator="type")]


class Chunk(Schema):
    content: Block
    message_id: str | None = None


class ToolOutput(Schema):
    type: Literal["content"]
    content: Block


class Diff(Schema):
    type: Literal["diff"]
    path: str
    new_text: str
    old_text: str | None = None


class Terminal(Schema):
    type: Literal["terminal"]
    terminal_id: str


ToolContent = Annotated[ToolOutput | Diff | Terminal, Field(discriminator="type")]


class Location(Schema):
    path: str
    line: NonNegativeInt | None = None


class ToolCall(Schema):
    tool_call_id: str
    title: str | None = None
    name: str | None = None
    kind: str | None = None
    status: Literal["pending", "in_progress", "completed", "failed"] | None = None
    content: list[ToolContent] | None = None
    locations: list[Location] | None = None


class NewToolCall(ToolCall):
    title: str


class PermissionOption(Schema):
    option_id: str
    name: str
    kind: Literal["allow_once", "allow_always", "reject_once", "reject_always"]


class PlanEntry(Schema):
    content: str
    priority: Literal["high", "medium", "low"]
    status: Literal["pending", "in_progress", "completed"]


class Plan(Schema):
    entries: list[PlanEntry]


class SlashCommand(Schema):
    name: str
    description: str


class SlashCommands(Schema):
    available_commands: list[SlashCommand]


class CurrentMode(Schema):
    current_mode_id: str


class Named(Schema):
    name: str
    description: str | None = None


class Choice(Named):
    value: str


class ChoiceGroup(Named):
    group: str
    options: list[Choice]


class Option(Named):
    id: str
    category: str | None = None


class SelectOption(Option):
    type: Literal["select"]
    current_value: str
    options: list[Choice] | list[ChoiceGroup]


class BooleanOption(Option):
    type: Literal["boolean"]
    current_value: bool


class ConfigOptions(Schema):
    config_options: list[SelectOption | BooleanOption]


class SessionInfo(Schema):
    title: str | None = None


class Cost(Schema):
    amount: float
    currency: str


class Usage(Schema):
    used: NonNegativeInt
    size: NonNegativeInt
    cost: Cost | None = None


UPDATES: dict[str, type[Schema]] = {
    "agent_message_chunk": Chunk,
    "agent_thought_chunk": Chunk,
    "tool_call": NewToolCall,
    "tool_call_update": ToolCall,
    "plan": Plan,
    "available_commands_update": SlashCommands,
    "current_mode_update": CurrentMode,
    "config_option_update": ConfigOptions,
    "session_info_update": SessionInfo,
    "usage_update": Usage,
}
"""The updates that are relayed. `user_message_chunk` is not: the hub records each prompt itself."""
