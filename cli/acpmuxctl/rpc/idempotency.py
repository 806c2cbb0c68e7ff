"""What the ACP bridge adds to a request: keys that make it safe to repeat, and defaults."""

from acpmuxctl.caller_env import OF_THE_BRIDGE, environment, folder
from acpmuxctl.rpc.connection import initialize_params
from acpmuxctl.wire import Json, meta, new_key


def options_of(params: Json) -> Json:
    """`_meta.acpmux`, made if need be. A malformed one is left for the hub to refuse."""
    holder = params
    for name in ("_meta", "acpmux"):
        if holder.get(name) is None:
            holder[name] = {}
        if not isinstance(holder[name], dict):
            return {}
        holder = holder[name]
    return holder


def _default(fields: Json, name: str, value: object) -> None:
    if fields.get(name) is None:
        fields[name] = value


def stamp(method: str, params: Json) -> None:
    match method:
        case "initialize":
            options_of(params).update(meta(initialize_params()))
        case "session/prompt":
            _default(options_of(params), "promptId", new_key())
        case "session/new":
            _default(options_of(params), "idempotencyKey", new_key())
        case "_acpmux/bg/start" | "_acpmux/mcp":
            _default(params, "idempotencyKey", new_key())


def add_surroundings(method: str, params: Json, *, by_person: bool) -> None:
    """This login's folder and environment, where the client gave none."""
    if method == "_acpmux/start" and params.get("env") == OF_THE_BRIDGE:
        params["env"] = environment()
    if method not in ("session/new", "_acpmux/bg/start"):
        return
    if isinstance(cwd := params.get("cwd"), str | None):
        params["cwd"] = folder(cwd)
    if method == "_acpmux/bg/start":
        _default(params, "env", environment())
    elif by_person:
        _default(options_of(params), "env", environment())


def is_repeatable(method: str, params: Json) -> bool:
    """A repeat of these could hit the next turn, the next request or the next hub."""
    if method == "session/cancel":
        return bool(options_of(params).get("promptId"))
    if method == "_acpmux/permission_respond":
        return bool(params.get("requestId"))
    return method != "_acpmux/shutdown"
