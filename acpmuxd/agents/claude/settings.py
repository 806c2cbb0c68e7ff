"""Changes of Claude Code's model and mode, whether the hub or Claude Code makes them."""

import re

from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import Response
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import Configure
from acpmuxd.core.agent.events import Configured, ModeReported

_UNLISTED_ALIASES = ("best", "opusplan")


def is_offered(model: str, offered: dict[str, str]) -> bool:
    """True for a listed model, and for any full name in a listed family, such as an older one."""
    name = model.removesuffix("[1m]")
    if not offered or {name, model} & {*offered, *offered.values(), *_UNLISTED_ALIASES}:
        return True
    words = set(re.split("[^a-z]+", name))
    return name.startswith("arn:") or ("claude" in words and not words.isdisjoint(offered))


def configure(claude: ClaudeConnection, command: Configure) -> None:
    """Sets the model and then the mode, since the model can change which modes there are."""
    change = {"model": command.model, "mode": command.mode, "key": command.key}
    if command.model is None:
        _set_mode(claude, change)
    elif is_offered(command.model, claude.state.models):
        claude.request("set_model", {"model": command.model}, "model", **change)
    else:  # Claude Code would take any name, and fail each turn.
        error = f"Claude Code has no model {command.model:.200}{_offered_models(claude)}"
        claude.events.append(Configured(error=error, key=command.key))


def _offered_models(claude: ClaudeConnection) -> str:
    return f"; it offers {', '.join(claude.state.models)}" if claude.state.models else ""


def on_model_set(claude: ClaudeConnection, call: Json, response: Response) -> None:
    if error := response.failure:
        message = f"Claude Code refused the model: {error}{_offered_models(claude)}"
        claude.events.append(Configured(error=message, key=call.get("key", "")))
    else:
        _set_mode(claude, call)


def _set_mode(claude: ClaudeConnection, change: Json) -> None:
    model, mode, key = change["model"], change["mode"], change.get("key", "")
    if mode is None:
        claude.events.append(Configured(model, key=key))
    else:
        remembered = {"model": model, "mode": mode, "key": key, "before": claude.state.mode}
        claude.request("set_permission_mode", {"mode": mode}, "mode", **remembered)


def on_mode_set(claude: ClaudeConnection, call: Json, response: Response) -> None:
    state, key = claude.state, call.get("key", "")
    if error := response.failure:
        message = f"Claude Code refused the mode: {error}"
        claude.events.append(Configured(call["model"], error=message, key=key))
        if state.mode != call.get("before", state.mode):
            claude.events.append(ModeReported(state.mode))
    else:
        state.mode = response.answer.mode or call["mode"]
        state.chosen_mode = reported_name(call["mode"])
        claude.events.append(Configured(call["model"], state.mode, key=key))


def reported_name(mode: str) -> str:
    """Returns the name under which Claude Code reports a mode."""
    return "default" if mode == "manual" else mode


def on_mode_seen(claude: ClaudeConnection, mode: str) -> None:
    """Reports a new mode that any frame names, unless a start or a change of mode is under way."""
    state = claude.state
    if mode and mode != state.mode:
        state.mode = mode
        if state.ready and not claude.awaits("mode"):
            claude.events.append(ModeReported(mode))
