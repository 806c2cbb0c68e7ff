"""What is taken out of an agent's frames before they are recorded."""

from typing import Any

from acpmuxd.core.frames import Json

REMOVED = "[removed]"
_SECRET_HOLDERS = ("env", "headers")


def scrubbed(frame: Json) -> Json:
    """Without the values of `env` and `headers`, and without a provenance, which is the hub's."""
    clean: Json = _walk(frame)
    if isinstance(meta := clean.get("_meta"), dict):
        meta.pop("provenance", None)
    return clean


def _walk(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _without_values(child) if key in _SECRET_HOLDERS else _walk(child)
            for key, child in value.items()
        }
    return [_walk(child) for child in value] if isinstance(value, list) else value


def _without_values(value: Any) -> Any:
    """Names stay, whether as keys or in ACP's `{name, value}` pairs."""
    if isinstance(value, dict):
        is_pair = value.keys() == {"name", "value"}
        return {key: value[key] if is_pair and key == "name" else REMOVED for key in value}
    return [_without_values(child) for child in value] if isinstance(value, list) else REMOVED
