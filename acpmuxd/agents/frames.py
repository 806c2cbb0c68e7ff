"""The base model for reading agents' frames, in which any part may be missing or mistyped."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    OnErrorOmit,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import PydanticUseDefault

_Item = TypeVar("_Item")

ListOf = list[OnErrorOmit[_Item]]
"""A list that drops each item of the wrong type, and keeps the others."""

Tokens = Annotated[int, Field(ge=0, lt=10**13)]
Dollars = Annotated[float, Field(ge=0, lt=10**9)]
"""These two are bounded, so that no agent's figure can overflow a sum in the database."""


class Frame(BaseModel):
    """A frame, or an object within a frame. Every field needs a default.

    A missing or mistyped field takes its default, so the rest of the frame is never lost. Unknown
    fields are ignored, and no value is converted: `"1"` is not a number, and `1` is not true.
    """

    model_config = ConfigDict(strict=True, defer_build=True, frozen=True)

    @classmethod
    def parse(cls, value: object) -> Self:
        """Never raises: a value that is no object reads as an empty object."""
        return cls.model_validate(value if isinstance(value, dict) else {})

    @field_validator("*", mode="wrap")
    @classmethod
    def _default_if_mistyped(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise PydanticUseDefault from None


def nested(alias: str | None = None) -> Any:
    """The default for a field that is itself a `Frame`: that model with all of its own defaults.

    An instance as the default would build the model on import.
    """
    return Field(default_factory=dict, validate_default=True, validation_alias=alias)
