"""From a new process to `Ready`: initialize, restore or create the session, set model and mode."""

from acpmuxd import __version__
from acpmuxd.agents.acp.link import Link
from acpmuxd.agents.loose import at, object_at, objects_at, text_at
from acpmuxd.core.events import Configured, Failure, Ready, Remark, StartFailed
from acpmuxd.core.frames import Json

# Claude's and Gemini's; Codex's, whose `workspace-write` acts unasked; the one in ACP's own manual.
MODES_THAT_ASK = ("default", "read-only", "ask")

_OPTIONAL_BLOCKS = {"image": "image", "audio": "audio", "resource": "embeddedContext"}


def initialize(link: Link) -> None:
    client = {"name": "acpmux", "version": __version__}
    params = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client}
    link.request("initialize", params, "initialize")


def _give_up(link: Link, failure: Failure) -> None:
    if failure.kind == "error":
        failure = Failure("startup", failure.message)
    link.events.append(StartFailed(failure))


def on_initialized(link: Link, call: Json, response: Json) -> None:
    if failure := link.failure_in(response):
        return _give_up(link, failure)
    state, result = link.state, response.get("result")
    if (version := at(result, "protocolVersion")) != 1:
        reason = f"the agent speaks ACP version {version!s:.20}, and acpmux speaks version 1"
        return _give_up(link, Failure("startup", reason))
    able = object_at(result, "agentCapabilities")
    state.agent_name = text_at(result, "agentInfo", "name")[:200]
    state.can_steer = at(result, "_meta", "steering", "supported") is True
    state.block_types = ["text", "resource_link"]
    state.block_types += [
        kind for kind, flag in _OPTIONAL_BLOCKS.items() if at(able, "promptCapabilities", flag)
    ]
    state.mcp_transports = ["stdio"]
    state.mcp_transports += [kind for kind in ("http", "sse") if at(able, "mcpCapabilities", kind)]
    logins = (text_at(method, "description") for method in objects_at(result, "authMethods"))
    state.login_hint = "; ".join(filter(None, logins))[:300]
    if link.setup.context_id:
        if at(able, "sessionCapabilities", "resume") is not None:
            state.restore_methods.append("session/resume")
        if able.get("loadSession"):
            state.restore_methods.append("session/load")
    for server in link.setup.mcp_servers:
        if (transport := server.get("type", "stdio")) not in state.mcp_transports:
            text = f"MCP server {server['name']} is left out: this agent has no {transport}"
            link.events.append(Remark(text))
    return _open_session(link)


def _open_session(link: Link) -> None:
    state, setup = link.state, link.setup
    servers = [s for s in setup.mcp_servers if s.get("type", "stdio") in state.mcp_transports]
    params = {"cwd": setup.cwd, "mcpServers": servers}
    if state.restore_methods:
        method = state.restore_methods.pop(0)
        link.request(method, {"sessionId": setup.context_id, **params}, "restore")
    else:
        link.request("session/new", params, "new")


def on_restored(link: Link, call: Json, response: Json) -> None:
    failure = link.failure_in(response)
    if failure is None:
        link.state.session_id = link.setup.context_id or ""
        link.state.context_known = True
        _settle(link, object_at(response, "result"))
    elif failure.kind == "error":
        _open_session(link)
    else:  # The context may well be there once the login or the limit is dealt with.
        _give_up(link, failure)


def on_created(link: Link, call: Json, response: Json) -> None:
    link.state.session_id = text_at(response, "result", "sessionId")
    if failure := link.failure_in(response):
        _give_up(link, failure)
    elif not link.state.session_id:
        _give_up(link, Failure("startup", "the agent answered session/new with no sessionId"))
    else:
        _settle(link, response["result"])


def _settle(link: Link, session: Json) -> None:
    state, setup = link.state, link.setup
    options = {text_at(each, "category"): each for each in objects_at(session, "configOptions")}
    state.model_option = text_at(options, "model", "id")
    if modes := object_at(session, "modes"):
        state.mode = text_at(modes, "currentModeId")
        offered = [mode.get("id") for mode in objects_at(modes, "availableModes")]
    else:
        state.mode_option = text_at(options, "mode", "id")
        state.mode = text_at(options, "mode", "currentValue")
        offered = [mode.get("value") for mode in objects_at(options, "mode", "options")]
    mode = setup.mode or next((mode for mode in MODES_THAT_ASK if mode in offered), None)
    if mode is None and len(offered) > 1 and not setup.must_ask:
        # Said so that the hub ends this agent if the policy is narrowed.
        link.events.append(Configured(mode=state.mode))
    elif mode is None and len(offered) > 1:
        reason = (
            f"none of the agent's modes ({', '.join(map(str, offered)):.300}) is known to ask "
            'before it acts. Name one that does with asking_mode = "MODE" in its harness\'s config'
        )
        _give_up(link, Failure("startup", reason))
        return
    model = at(options, "model", "currentValue") or at(session, "models", "currentModelId")
    configure(
        link, None if setup.model == model else setup.model, None if mode == state.mode else mode
    )


def configure(link: Link, model: str | None, mode: str | None) -> None:
    """The model goes first, because it can change which modes there are."""
    if model is None:
        return _set_mode(link, None, mode)
    return _request_setting(link, "model", link.state.model_option, model=model, mode=mode)


def on_model_set(link: Link, call: Json, response: Json) -> None:
    if failure := link.failure_in(response):
        _refused(link, f"model {call['model']}", failure, None)
    else:
        _set_mode(link, call["model"], call["mode"])


def _set_mode(link: Link, model: str | None, mode: str | None) -> None:
    if mode is None:
        return _configured(link, model, None)
    return _request_setting(link, "mode", link.state.mode_option, model=model, mode=mode)


def _request_setting(link: Link, setting: str, option_id: str, **wanted: str | None) -> None:
    """Through the agent's config option if it has one, else through the setting's own method."""
    if option_id:
        method = "session/set_config_option"
        params = {"configId": option_id, "value": wanted[setting]}
    else:
        method, params = f"session/set_{setting}", {f"{setting}Id": wanted[setting]}
    link.request(method, {"sessionId": link.state.session_id, **params}, setting, **wanted)


def on_mode_set(link: Link, call: Json, response: Json) -> None:
    if failure := link.failure_in(response):
        _refused(link, f"mode {call['mode']}", failure, call["model"])
    else:
        link.state.mode = call["mode"]
        _configured(link, call["model"], call["mode"])


def _refused(link: Link, what: str, failure: Failure, accepted_model: str | None) -> None:
    message = f"the agent refused the {what}: {failure.message}"
    if link.state.ready:
        link.events.append(Configured(model=accepted_model, error=message))
    else:
        undo = f"`acpmuxctl session set NAME --{what.split()[0]} ''` takes it back"
        _give_up(link, Failure(failure.kind, f"{message}. {undo}"))


def _configured(link: Link, model: str | None, mode: str | None) -> None:
    state = link.state
    if state.ready:
        link.events.append(Configured(model, mode))
        return
    state.ready = True
    lost = link.setup.context_id is not None and not state.context_known
    link.events.append(Ready(state.can_steer, marks_own_turns=False, context_lost=lost))
