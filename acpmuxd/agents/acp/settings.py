"""Sets an agent's model and mode, checks that they took, and follows the agent's own changes.

A change is a dict of the wanted `model` and `mode` and the hub's `key`, carried from call to call.
"""

from acpmuxd.agents.acp.connection import AcpConnection
from acpmuxd.agents.acp.frames import Session
from acpmuxd.agents.acp.selectors import MAX_OFFERED, Selector, is_known_wide, models_in, modes_in
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import Configure
from acpmuxd.core.agent.events import Configured, Failure, ModeReported, Ready, Remark

MODES_THAT_ASK = ("default", "read-only", "ask")
"""The usual names of a mode that asks. `workspace-write`, for one, acts unasked."""


def configure_new_session(agent: AcpConnection, session: Session) -> None:
    """Gives a session that has just been opened its model and mode, and then reports `Ready`."""
    state, setup = agent.state, agent.setup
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
            return agent.fail_start(reason)
        # Reported so that the hub ends this agent if the policy is narrowed.
        agent.events.append(ModeReported(state.mode))
    state.first_mode = mode or state.mode
    model = None if setup.model == state.model else setup.model
    if model and _is_unlisted(agent, model):
        text = f"the agent does not list the model {model}. {_describe_offered(state.models)}"
        agent.events.append(Remark(text, warns=True))
    return _set_model(agent, {"model": model, "mode": None, "key": ""})


def configure(agent: AcpConnection, command: Configure) -> None:
    change = {"model": command.model, "mode": command.mode, "key": command.key}
    if command.model and _is_unlisted(agent, command.model):
        return _on_refused(agent, "model", change, Failure("error", "it has none of that name"))
    return _set_model(agent, change)


def _is_unlisted(agent: AcpConnection, model: str) -> bool:
    """True if the model is not offered, and the agent's answer would not show that.

    `session/set_model` may take any name, whereas a config option reports its new value.
    """
    state = agent.state
    is_listed = model in (*state.models, state.model) or len(state.models) in (0, MAX_OFFERED)
    return not state.model_option and not is_listed


def _describe_offered(names: list[str]) -> str:
    return f"It offers: {', '.join(names):.1000}"


def _request(agent: AcpConnection, setting: str, option_id: str, change: Json) -> None:
    """Asks for a setting: through the agent's config option, or else the setting's own method."""
    if option_id:
        method = "session/set_config_option"
        params = {"configId": option_id, "value": change[setting]}
    else:
        method, params = f"session/set_{setting}", {f"{setting}Id": change[setting]}
    remembered = {name: value for name, value in change.items() if name != "purpose"}
    agent.request(method, {"sessionId": agent.state.session_id, **params}, setting, **remembered)


def _set_model(agent: AcpConnection, change: Json) -> None:
    """Begins a change. The model goes first, because it can change which modes there are."""
    if change["model"] is None:
        return _set_mode(agent, change)
    return _request(agent, "model", agent.state.model_option, change)


def on_model_set(agent: AcpConnection, change: Json, response: Json) -> None:
    state, result = agent.state, Session.parse(response.get("result"))
    if modes := modes_in(result):
        on_mode_reported(agent, modes.current)
    failure, models = agent.failure_in(response), models_in(result)
    # An agent may answer an alias with the model's full name.
    wanted, now = change["model"], models.current if models else change["model"]
    if failure is None and now == state.model and wanted not in now:
        failure = Failure("error", f"it stays with {now}")
    if failure:
        return _on_refused(agent, "model", change, failure)
    state.model = now
    return _set_mode(agent, change)


def _set_mode(agent: AcpConnection, change: Json) -> None:
    state = agent.state
    if not state.ready:
        is_too_wide = agent.setup.must_ask and is_known_wide(state.mode)
        wanted = state.first_mode or (MODES_THAT_ASK[0] if is_too_wide else state.mode)
        change = change | {"mode": None if wanted == state.mode else wanted}
    if change["mode"] is None:
        return _on_configured(agent, change)
    return _request(agent, "mode", state.mode_option, change)


def on_mode_set(agent: AcpConnection, change: Json, response: Json) -> None:
    wanted, heard = change["mode"], change.pop("heard", None)
    failure, modes = agent.failure_in(response), modes_in(Session.parse(response.get("result")))
    now = modes.current if modes else heard or (agent.state.mode if failure else wanted)
    if failure is None and now == wanted:
        agent.state.mode = wanted
        return _on_configured(agent, change)
    if failure is None and modes is None and not change.get("repeated"):
        # What the agent said may have crossed our request.
        return _request(agent, "mode", agent.state.mode_option, change | {"repeated": True})
    _on_refused(agent, "mode", change, failure or Failure("error", f"it stays in {now}"))
    return _note_mode(agent, now)


def on_mode_reported(agent: AcpConnection, mode: str) -> None:
    changes = [call for call in agent.state.calls.values() if call["purpose"] == "mode"]
    if changes:
        changes[0]["heard"] = mode
    if all(change["mode"] != mode for change in changes):
        _note_mode(agent, mode)


def _note_mode(agent: AcpConnection, mode: str) -> None:
    state = agent.state
    if mode and mode != state.mode:
        state.mode = mode
        if state.ready:
            agent.events.append(ModeReported(mode))


def _on_refused(agent: AcpConnection, setting: str, change: Json, failure: Failure) -> None:
    state = agent.state
    message = f"the agent refused the {setting} {change[setting]}: {failure.message}"
    offered = state.models if setting == "model" else state.modes
    if offered and change[setting] not in offered:
        message = f"{message.rstrip('.')}. {_describe_offered(offered)}"
    if state.ready:
        accepted = None if setting == "model" else change["model"]
        agent.events.append(Configured(accepted, error=message, key=change.get("key", "")))
    else:
        if setting == "model" or agent.setup.mode:
            name = agent.setup.chat_name
            message += f". `acpmuxctl session set {name} --{setting} ''` takes it back"
        agent.fail_start(Failure(failure.kind, message))


def _on_configured(agent: AcpConnection, change: Json) -> None:
    state = agent.state
    if state.ready:
        agent.events.append(Configured(change["model"], change["mode"], key=change.get("key", "")))
        return
    state.ready = True
    lost = agent.setup.context_id is not None and not state.context_known
    ready = Ready(
        state.can_steer,
        marks_own_turns=False,
        context_lost=lost,
        mode=state.mode or None,
        needs_gate=agent.quirks.program,
        reads_anything=state.lacks_hook,
        leaves_calls_running=agent.quirks.leaves_calls_running,
        cuts_instructions=agent.quirks.cuts_instructions,
    )
    agent.events.append(ready)
