"""Finds an agent's modes and models, which ACP lets it list in several ways."""

import re
from dataclasses import dataclass

from acpmuxd.agents.acp.frames import ConfigOption, Session
from acpmuxd.core.access.policy import KNOWN_MODES

_MODE_WORD = re.compile(r"mode(?!l)|permission|approval", re.IGNORECASE)
MAX_OFFERED = 100
"""The most modes or models that are kept, since they are saved with every step of the hub."""


@dataclass(slots=True, frozen=True)
class Selector:
    """The mode or the model of a session, with the other choices."""

    option_id: str
    """The config option that sets it; empty if `session/set_mode` or `session/set_model` does."""
    current: str
    offered: list[str]


def is_known_wide(mode: str) -> bool:
    """True if the mode is known to let an agent act without asking."""
    return KNOWN_MODES.get(mode, "ask") != "ask"


def modes_in(session: Session) -> Selector | None:
    """Returns the selector of the mode. Of several, one that can stop the agent asking wins."""
    options = sorted(session.config_options, key=lambda option: option.category != "mode")
    found = [_of_option(option) for option in options if _sets_mode(option)]
    modes = session.modes
    if modes.current_mode_id or modes.available_modes:
        offered = [mode.id for mode in modes.available_modes]
        found.insert(0, Selector("", modes.current_mode_id, offered))
    wide = [each for each in found if any(map(is_known_wide, (each.current, *each.offered)))]
    return next(iter(wide or found), None)


def models_in(session: Session) -> Selector | None:
    for option in session.config_options:
        if "model" in (option.category, option.id):
            return _of_option(option)
    models = session.models
    if models.current_model_id or models.available_models:
        offered = [model.model_id for model in models.available_models]
        return Selector("", models.current_model_id, offered)
    return None


def _of_option(option: ConfigOption) -> Selector:
    values = [choice.value for entry in option.options for choice in entry.options or [entry]]
    return Selector(option.id, option.current_value, list(filter(None, values)))


def _sets_mode(option: ConfigOption) -> bool:
    """True if the option sets the mode. ACP lets an agent omit the category, or invent its own."""
    if option.category in ("mode", "model", "thought_level"):
        return option.category == "mode"
    selector = _of_option(option)
    # `auto` is also a common value of options that have nothing to do with asking.
    return bool(selector.offered and _MODE_WORD.search(selector.option_id)) or any(
        is_known_wide(value) and value != "auto" for value in (selector.current, *selector.offered)
    )
