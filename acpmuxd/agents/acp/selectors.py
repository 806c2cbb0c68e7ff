"""An agent's modes and models, wherever a frame lists them."""

import re
from dataclasses import dataclass

from acpmuxd.common.json_access import object_at, objects_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.access.policy import KNOWN_MODES

_MODE_WORD = re.compile(r"mode(?!l)|permission|approval", re.IGNORECASE)
# They are saved with every step of the hub.
MAX_OFFERED = 100


@dataclass(slots=True, frozen=True)
class Selector:
    option_id: str
    """The config option that sets it; empty if `session/set_mode` or `session/set_model` does."""
    current: str
    offered: list[str]


def is_known_wide(mode: str) -> bool:
    return KNOWN_MODES.get(mode, "ask") != "ask"


def _of_option(option: Json) -> Selector:
    entries = objects_at(option, "options")
    choices = [each for entry in entries for each in objects_at(entry, "options") or [entry]]
    offered = [value for choice in choices if (value := text_at(choice, "value"))]
    return Selector(text_at(option, "id"), text_at(option, "currentValue"), offered)


def _sets_mode(option: Json) -> bool:
    """ACP makes the category optional, and lets an agent invent its own."""
    category = text_at(option, "category")
    if category in ("mode", "model", "thought_level"):
        return category == "mode"
    selector = _of_option(option)
    # `auto` is also a common value of options that have nothing to do with asking.
    return bool(selector.offered and _MODE_WORD.search(selector.option_id)) or any(
        is_known_wide(value) and value != "auto" for value in (selector.current, *selector.offered)
    )


def modes_in(holder: Json) -> Selector | None:
    """Of several, the one that can stop the agent from asking."""
    options = objects_at(holder, "configOptions")
    options.sort(key=lambda option: option.get("category") != "mode")
    found = [_of_option(option) for option in options if _sets_mode(option)]
    if modes := object_at(holder, "modes"):
        offered = [text_at(mode, "id") for mode in objects_at(modes, "availableModes")]
        found.insert(0, Selector("", text_at(modes, "currentModeId"), offered))
    wide = [each for each in found if any(map(is_known_wide, (each.current, *each.offered)))]
    return next(iter(wide or found), None)


def models_in(holder: Json) -> Selector | None:
    for option in objects_at(holder, "configOptions"):
        if "model" in (option.get("category"), option.get("id")):
            return _of_option(option)
    if models := object_at(holder, "models"):
        offered = [text_at(model, "modelId") for model in objects_at(models, "availableModels")]
        return Selector("", text_at(models, "currentModelId"), offered)
    return None
