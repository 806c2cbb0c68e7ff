"""A chat's name, policy, model, mode and turn cap."""

import asyncio

from acpmuxd.core import delivery, lifecycle, policy, reactions
from acpmuxd.core.chat import Chat, Live, Starting
from acpmuxd.core.errors import Refusal
from acpmuxd.core.events import Configured
from acpmuxd.core.frames import Json
from acpmuxd.core.orders import Configure
from acpmuxd.core.rights import person_required
from acpmuxd.core.words import Policy
from acpmuxd.protocol import requests as ask
from acpmuxd.server.calls import Call, handles, invalid

AGENT_ANSWER_SECS = 30


def modes_of(chat: Chat) -> Json:
    """To an ACP client the policies are the modes: they mean the same in every harness."""
    modes = [{"id": name, "name": name} for name in policy.POLICIES]
    return {"currentModeId": chat.policy, "availableModes": modes}


@handles("_acpmux/rename")
async def rename(call: Call, params: ask.Rename) -> object:
    if params.name != call.ref.name:
        call.hub.directory.check_name_is_free(params.name)
        with call.hub.chats.step(call.ref.id) as step:
            step.chat.name = params.name
            step.record_in(None, "chat_changed", {"name": params.name})
    return await call.summary_once_stored()


@handles("_acpmux/set_turn_cap")
async def set_turn_cap(call: Call, params: ask.SetTurnCap) -> object:
    with call.hub.chats.step(call.ref.id) as step:
        step.chat.turn_cap_ms = params.turn_cap_ms or None
        step.record_in(None, "chat_changed", {"turnCapMs": step.chat.turn_cap_ms})
        delivery.arm_cap(step)
    return await call.summary_once_stored()


async def _set_policy(call: Call, new: Policy) -> object:
    if not call.caller.is_person and policy.is_wider(
        new, call.hub.chats.get(call.ref.id).chat.policy
    ):
        raise person_required("widen a policy")
    call.hub.directory.set_policy(call.ref.id, new)
    return await call.summary_once_stored()


@handles("_acpmux/set_policy")
async def set_policy(call: Call, params: ask.SetPolicy) -> object:
    return await _set_policy(call, params.policy)


@handles("session/set_mode")
async def set_mode(call: Call, params: ask.SetMode) -> Json:
    await _set_mode(call, params.mode_id)
    return {}


async def _set_mode(call: Call, mode: str) -> None:
    if mode in policy.POLICIES:
        await _set_policy(call, mode)
    else:
        await _configure(call, Configure(mode=mode))


@handles("session/set_config_option")
async def set_config_option(call: Call, params: ask.SetConfigOption) -> Json:
    if not params.value and params.config_id != "policy":
        await _back_to_default(call, params.config_id)
    elif params.config_id == "model":
        await _configure(call, Configure(model=params.value))
    elif params.config_id == "mode" or params.value in policy.POLICIES:
        await _set_mode(call, params.value)
    else:
        raise invalid(f"{params.value} is no policy", f"Choose from: {', '.join(policy.POLICIES)}")
    option = {
        "id": "policy",
        "name": "Policy",
        "category": "mode",
        "type": "select",
        "currentValue": call.stored_chat().chat.policy,
        "options": [{"value": name, "name": name} for name in policy.POLICIES],
    }
    return {"configOptions": [option]}


async def _back_to_default(call: Call, setting: str) -> None:
    if getattr(call.stored_chat().chat, setting) is None:
        return
    with call.hub.chats.step(call.ref.id) as step:
        if isinstance(step.chat.agent, Live) and not reactions.is_idle(step):
            raise invalid(f"a default {setting} needs a new agent", "Try again when it is idle.")
        setattr(step.chat, setting, None)
        step.record_in(None, "chat_changed", {setting: None})
        lifecycle.put_to_sleep(step, f"The next agent starts with its default {setting}.")
        step.disarm("restart")
    await call.hub.writer.stored()


def _refused(why: str) -> Refusal:
    return Refusal("agent.setting_refused", why, "Choose a model or mode that the agent offers.")


async def _configure(call: Call, order: Configure) -> None:
    """A live agent has the last word. One that sleeps gets the setting when it wakes."""
    hub, chat_id = call.hub, call.ref.id
    with hub.audience.changes([chat_id]) as changed:
        while isinstance(hub.chats.get(chat_id).chat.agent, Starting):
            changed.clear()
            await changed.wait()
        with hub.chats.step(chat_id) as step:
            chat = step.chat
            too_wide = order.mode is not None and policy.mode_exceeds(order.mode, chat.policy)
            if too_wide and not call.caller.is_person:
                raise person_required("set a mode that is wider than the policy")
            if link := hub.agents.link(chat):
                link.configured.clear()
                step.orders.append(order)
            else:
                reactions.configured(step, Configured(order.model, order.mode))
                step.disarm("restart")  # The old setting may be why it would not start.
        await hub.writer.stored()
        try:
            async with asyncio.timeout(AGENT_ANSWER_SECS):
                while link and not link.configured:
                    if not isinstance(hub.chats.get(chat_id).chat.agent, Live):
                        raise _refused("the agent ended before it answered")
                    changed.clear()
                    await changed.wait()
        except TimeoutError:
            raise _refused(f"the agent did not answer within {AGENT_ANSWER_SECS} s") from None
    if link and (error := link.configured[0].error):
        raise _refused(error)
