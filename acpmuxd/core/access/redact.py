"""What is taken out of an agent's frames before they are recorded.

The person decides by a tool's arguments and output, so those lose nothing but the secrets that the
hub itself gave the agent. Elsewhere a frame's `env` and `headers` may echo the agent's own set-up.
"""

from dataclasses import dataclass
from typing import Any

from acpmuxd.common.types import Json

REMOVED = "[removed]"
_SECRET_HOLDERS = ("env", "headers")
_TOOL_DATA = ("rawInput", "rawOutput")


@dataclass(slots=True, frozen=True)
class OwnSecrets:
    """The secrets that the hub gave a chat's agent."""

    token: str
    pairs: frozenset[tuple[str, str]]
    """The names and values in the `env` and `headers` of the chat's MCP servers."""


def redacted(frame: Json, secrets: OwnSecrets) -> Json:
    """Returns a frame without secrets, and without a provenance, which only the hub may set."""
    clean: Json = _walk(frame, secrets, in_tool_data=False)
    if isinstance(meta := clean.get("_meta"), dict):
        meta.pop("provenance", None)
    return clean


def _walk(value: Any, secrets: OwnSecrets, in_tool_data: bool) -> Any:
    if isinstance(value, str):
        return value.replace(secrets.token, REMOVED)
    if isinstance(value, list):
        return [_walk(child, secrets, in_tool_data) for child in value]
    if not isinstance(value, dict):
        return value
    clean = {}
    for key, child in value.items():
        if key in _SECRET_HOLDERS:
            child = _without_values(child, secrets.pairs if in_tool_data else None)
        clean[key] = _walk(child, secrets, in_tool_data or key in _TOOL_DATA)
    return clean


def _without_values(holder: Any, only: frozenset[tuple[str, str]] | None) -> Any:
    """Removes the values, or `only` those, from an `env` or `headers`. The names stay."""

    def shown(name: object, value: object) -> object:
        return REMOVED if only is None or (str(name), str(value)) in only else value

    if isinstance(holder, list):
        return [_without_values(child, only) for child in holder]
    if not isinstance(holder, dict):
        return shown(None, holder)
    if holder.keys() == {"name", "value"}:
        return holder | {"value": shown(holder["name"], holder["value"])}
    return {name: shown(name, value) for name, value in holder.items()}
