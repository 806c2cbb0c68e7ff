"""A chat's policy, trust, model, mode and turn cap."""

from acpmuxd.common.errors import invalid_params
from acpmuxd.common.types import Json
from acpmuxd.core.access.policy import POLICIES
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles


@handles("_acpmux/set_turn_cap")
async def set_turn_cap(call: Call, params: requests.SetTurnCap) -> object:
    await call.services.settings.set_turn_cap(call.ref.id, params.turn_cap_ms or None)
    return call.services.queries.summary(call.ref.id)


@handles("_acpmux/set_policy")
async def set_policy(call: Call, params: requests.SetPolicy) -> object:
    await call.services.settings.set_policy(call.caller, call.ref.id, params.policy)
    return call.services.queries.summary(call.ref.id)


@handles("_acpmux/set_trust")
async def set_trust(call: Call, params: requests.SetTrust) -> object:
    await call.services.settings.set_trust(call.ref.id, params.trusted)
    return call.services.queries.summary(call.ref.id)


@handles("session/set_mode")
async def set_mode(call: Call, params: requests.SetMode) -> Json:
    await _set_policy_or_mode(call, params.mode_id)
    return {}


async def _set_policy_or_mode(call: Call, name: str) -> None:
    if name in POLICIES:
        await call.services.settings.set_policy(call.caller, call.ref.id, name)
    else:
        await call.services.settings.configure(call.caller, call.ref.id, mode=name)


@handles("session/set_config_option")
async def set_config_option(call: Call, params: requests.SetConfigOption) -> Json:
    settings, option_id, value = call.services.settings, params.config_id, params.value
    if not value and option_id != "policy":
        await settings.reset(call.caller, call.ref.id, option_id)
    elif option_id == "model":
        await settings.configure(call.caller, call.ref.id, model=value)
    elif option_id == "mode" or value in POLICIES:
        await _set_policy_or_mode(call, value)
    else:
        raise invalid_params(f"{value} is no policy", f"Choose from: {', '.join(POLICIES)}")
    option = {
        "id": "policy",
        "name": "Policy",
        "category": "mode",
        "type": "select",
        "currentValue": call.services.queries.chat(call.ref.id).policy,
        "options": [{"value": name, "name": name} for name in POLICIES],
    }
    return {"configOptions": [option]}
