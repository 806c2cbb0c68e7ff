"""Whether an agent's update is well formed, so that no client has to doubt what the hub relays."""

from collections.abc import Callable
from typing import Any

Check = Callable[[Any], bool]

TOOL_KINDS = (
    *("read", "search", "fetch", "think"),
    *("edit", "delete", "move", "execute", "switch_mode", "other"),
)


def _text(value: Any) -> bool:
    return isinstance(value, str)


def _count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _number(value: Any) -> bool:
    return type(value) in (int, float)


def _maybe(check: Check) -> Check:
    return lambda value: value is None or check(value)


def _one_of(*choices: str) -> Check:
    return lambda value: value in choices


def _either(first: Check, second: Check) -> Check:
    return lambda value: first(value) or second(value)


def _list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _object(**fields: Check) -> Check:
    return lambda value: (
        isinstance(value, dict)
        and isinstance(value.get("_meta"), dict | None)
        and all(check(value.get(key)) for key, check in fields.items())
    )


def _by_type(**variants: Check) -> Check:
    return lambda value: (
        isinstance(value, dict)
        and _text(kind := value.get("type"))
        and kind in variants
        and variants[kind](value)
    )


def _resource(value: Any) -> bool:
    return _object(uri=_text)(value) and (_text(value.get("text")) or _text(value.get("blob")))


_block = _by_type(
    text=_object(text=_text),
    image=_object(data=_text, mimeType=_text),
    audio=_object(data=_text, mimeType=_text),
    resource_link=_object(uri=_text, name=_text),
    resource=_object(resource=_resource),
)
_chunk = _object(content=_block, messageId=_maybe(_text))
_tool_content = _by_type(
    content=_object(content=_block),
    diff=_object(path=_text, newText=_text, oldText=_maybe(_text)),
    terminal=_object(terminalId=_text),
)
is_tool_call = _object(
    toolCallId=_text,
    title=_maybe(_text),
    name=_maybe(_text),
    kind=_maybe(_text),
    status=_maybe(_one_of("pending", "in_progress", "completed", "failed")),
    content=_maybe(_list_of(_tool_content)),
    locations=_maybe(_list_of(_object(path=_text, line=_maybe(_count)))),
)
is_option = _object(
    optionId=_text,
    name=_text,
    kind=_one_of("allow_once", "allow_always", "reject_once", "reject_always"),
)
_plan_entry = _object(
    content=_text,
    priority=_one_of("high", "medium", "low"),
    status=_one_of("pending", "in_progress", "completed"),
)
_named = {"name": _text, "description": _maybe(_text)}
_choices = _list_of(_object(**_named, value=_text))
_groups = _list_of(_object(**_named, group=_text, options=_choices))
_setting = {**_named, "id": _text, "category": _maybe(_text)}
_config_option = _by_type(
    select=_object(**_setting, currentValue=_text, options=_either(_choices, _groups)),
    boolean=_object(**_setting, currentValue=lambda value: isinstance(value, bool)),
)

UPDATES: dict[str, Check] = {
    "agent_message_chunk": _chunk,
    "agent_thought_chunk": _chunk,
    "tool_call": lambda value: is_tool_call(value) and _text(value.get("title")),
    "tool_call_update": is_tool_call,
    "plan": _object(entries=_list_of(_plan_entry)),
    "available_commands_update": _object(
        availableCommands=_list_of(_object(name=_text, description=_text))
    ),
    "current_mode_update": _object(currentModeId=_text),
    "config_option_update": _object(configOptions=_list_of(_config_option)),
    "session_info_update": _object(title=_maybe(_text)),
    "usage_update": _object(
        used=_count, size=_count, cost=_maybe(_object(amount=_number, currency=_text))
    ),
}
"""What is relayed. `user_message_chunk` is not: the hub records each prompt itself."""
