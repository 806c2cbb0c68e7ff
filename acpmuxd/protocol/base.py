"""The base classes and field types of the wire models."""

import base64
import os
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    """The base of acpmux's own models. An unknown field is an error, so a typo is not ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        defer_build=True,
        extra="forbid",
        strict=True,
        use_attribute_docstrings=False,
    )


class AcpModel(Model):
    """The base of ACP's models, which other programs may extend with fields of their own."""

    model_config = ConfigDict(extra="allow")


def _from_base64(value: object) -> object:
    if isinstance(value, dict) and isinstance(encoded := value.get("base64"), str):
        return os.fsdecode(base64.b64decode(encoded, validate=True))
    return value


def _without_nul(value: str) -> str:
    if "\0" in value:
        raise ValueError("must not hold a NUL byte")
    return value


def _variable_name(value: str) -> str:
    if not value or "=" in value:
        raise ValueError("a variable's name must not be empty or hold '='")
    return _without_nul(value)


def _absolute(value: str) -> str:
    if not os.path.isabs(value):
        raise ValueError("must be an absolute path")
    return _without_nul(value)


def _printable(value: str) -> str:
    if not value.isprintable():
        raise ValueError("must be one line of printable characters")
    return value


def _chat_name(value: str) -> str:
    if not value[0].isalnum() or not all(c.isalnum() or c in "._-@+" for c in value):
        raise ValueError("use letters, digits and . _ - @ +, starting with a letter or digit")
    return value


OsString = Annotated[
    str,
    BeforeValidator(_from_base64),
    AfterValidator(_without_nul),
    WithJsonSchema(
        {
            "description": "Text, or {base64} for bytes that are not UTF-8.",
            "anyOf": [
                {"type": "string"},
                {
                    "type": "object",
                    "properties": {"base64": {"type": "string"}},
                    "required": ["base64"],
                },
            ],
        }
    ),
]
Environment = dict[Annotated[str, AfterValidator(_variable_name)], OsString]
Folder = Annotated[str, Field(max_length=4096), AfterValidator(_absolute)]
Label = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]
ChatName = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_chat_name)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Seq = Annotated[int, Field(ge=0, lt=2**36)]
Seconds = Annotated[float, Field(gt=0, le=365 * 86400)]
