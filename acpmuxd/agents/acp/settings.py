"""An agent's model and mode: setting them, checking that they took, and following its own changes.

A change is a dict of the wanted `model` and `mode` and the hub's `key`, carried from call to call.
"""

from acpmuxd.agents.acp.link import CODEX, GEMINI, OPENCODE, Link
from acpmuxd.agents.acp.selectors import MAX_OFFERED, Selector, is_known_wide, models_in, modes_in
from acpmuxd.common.json_access import object_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import Configure
from acpmuxd.core.agent.events import Configured, Failure, ModeReported, Ready, Remark

# Claude's and Gemini's; Codex's, whose `workspace-write` acts unasked; the one in ACP's own manual.
MODES_THAT_ASK = ("default", "read-only", "ask")


def settle(link: Link, session: Json) -> None:
    """Takes a session that has just been opened to `Ready`."""
    state, setup = link.state, link.setup
    modes = modes_in(session) or Selector("", state.mode, [])
    models = models_in(session) or Selector("", "", [])
    state.mode_option, state.mode = modes.option_id, modes.current
    state.model_option, state.model = models.option_id, models.current
    state.modes, state.models = modes.offered[:MAX_OFFERED], models.offered[:MAX_OFFERED]
    mode = setup.mode or next((mode for mode in MODES_THAT_ASK if mode in modes.offered), None)
    may_not_ask = len(modes.offered) > 1 or any(map(is_known_wide, (state.mode, *modes.offered)))
    if mode is None and may_not_ask:
        if setup.must_ask:
            names = ", ".join(modes.offered) or state.mode
            reason = (
                f"none of the agent's modes ({names:.300}) is known to ask before it acts. "
                'Name one that does with asking_mode = "MODE" in its harness\'s config'
            )
            return link.give_up(Failure("startup", reason))
        # Said so that the hub ends this agent if the policy is narrowed.
        link.events.append(ModeReported(state.mode))
    state.first_mode = mode or state.mode
    model = None if setup.model == state.model else setup.model
    if model and _is_unlisted(link, model):
        text = f"the agent does not list the model {model}. {_offers(state.models)}"
        link.events.append(Remark(text, warns=True))
    return _set_model(link, {"model": model, "mode": None, "key": ""})


def configure(link: Link, command: Configure) -> None:
    change = {"model": command.model, "mode": command.mode, "key": command.key}
    if command.model and _is_unlisted(link, command.model):
        return _refused(link, "model", change, Failure("error", "it has none of that name"))
    return _set_model(link, change)


def _is_unlisted(link: Link, model: str) -> bool:
    """Only where the agent's answer proves nothing: Gemini's `session/set_model` takes any name."""
    state = link.state
    is_listed = model in (*state.models, state.model) or len(state.models) in (0, MAX_OFFERED)
    return not state.model_option and not is_listed


def _offers(names: list[str]) -> str:
    return f"It offers: {', '.join(names):.1000}"


def _request(link: Link, setting: str, option_id: str, change: Json) -> None:
    """Through the agent's config option if it has one, else through the setting's own method."""
    if option_id:
        method = "session/set_config_option"
        params = {"configId": option_id, "value": change[setting]}
    else:
        method, params = f"session/set_{setting}", {f"{setting}Id": change[setting]}
    remembered = {name: value for name, value in change.items() if name != "purpose"}
    link.request(method, {"sessionId": link.state.session_id, **params}, setting, **remembered)


def _set_model(link: Link, change: Json) -> None:
    """The model goes first, because it can change which modes there are."""
    if change["model"] is None:
        return _set_mode(link, change)
    return _request(link, "model", link.state.model_option, change)


def on_model_set(link: Link, change: Json, response: Json) -> None:
    state, result = link.state, object_at(response, "result")
    if modes := modes_in(result):
        on_mode_reported(link, modes.current)
    failure, models = link.failure_in(response), models_in(result)
    # An agent may answer an alias with the model's full name.
    wanted, now = change["model"], models.current if models else change["model"]
    if failure is None and now == state.model and wanted not in now:
        failure = Failure("error", f"it stays with {now}")
    if failure:
        return _refused(link, "model", change, failure)
    state.model = now
    return _set_mode(link, change)


def _set_mode(link: Link, change: Json) -> None:
    state = link.state
    if not state.ready:
        is_too_wide = link.setup.must_ask and is_known_wide(state.mode)
        wanted = state.first_mode or (MODES_THAT_ASK[0] if is_too_wide else state.mode)
        change = change | {"mode": None if wanted == state.mode else wanted}
    if change["mode"] is None:
        return _configured(link, change)
    return _request(link, "mode", state.mode_option, change)


def on_mode_set(link: Link, change: Json, response: Json) -> None:
    wanted, heard = change["mode"], change.pop("heard", None)
    failure, modes = link.failure_in(response), modes_in(object_at(response, "result"))
    now = modes.current if modes else heard or (link.state.mode if failure else wanted)
    if failure is None and now == wanted:
        link.state.mode = wanted
        return _configured(link, change)
    if failure is None and modes is None and not change.get("repeated"):
        # What the agent said may have crossed our request.
        return _request(link, "mode", link.state.mode_option, change | {"repeated": True})
    _refused(link, "mode", change, failure or Failure("error", f"it stays in {now}"))
    return _note_mode(link, now)


def on_mode_reported(link: Link, mode: str) -> None:
    changes = [call for call in link.state.calls.values() if call["purpose"] == "mode"]
    if changes:
        changes[0]["heard"] = mode
    if all(change["mode"] != mode for change in changes):
        _note_mode(link, mode)


def _note_mode(link: Link, mode: str) -> None:
    state = link.state
    if mode and mode != state.mode:
        state.mode = mode
        if state.ready:
            link.events.append(ModeReported(mode))


def _refused(link: Link, setting: str, change: Json, failure: Failure) -> None:
    state = link.state
    message = f"the agent refused the {setting} {change[setting]}: {failure.message}"
    offered = state.models if setting == "model" else state.modes
    if offered and change[setting] not in offered:
        message = f"{message.rstrip('.')}. {_offers(offered)}"
    if state.ready:
        accepted = None if setting == "model" else change["model"]
        link.events.append(Configured(accepted, error=message, key=change.get("key", "")))
    else:
        if setting == "model" or link.setup.mode:
            name = link.setup.chat_name
            message += f". `acpmuxctl session set {name} --{setting} ''` takes it back"
        link.give_up(Failure(failure.kind, message))


def _configured(link: Link, change: Json) -> None:
    state = link.state
    if state.ready:
        link.events.append(Configured(change["model"], change["mode"], key=change.get("key", "")))
        return
    state.ready = True
    lost = link.setup.context_id is not None and not state.context_known
    ready = Ready(
        state.can_steer,
        marks_own_turns=False,
        context_lost=lost,
        mode=state.mode or None,
        needs_gate={CODEX: "codex", GEMINI: "gemini", OPENCODE: "opencode"}.get(
            state.agent_name, ""
        ),
        reads_anything=state.lacks_hook,
        leaves_calls_running=state.agent_name == CODEX,
    )
    link.events.append(ready)
