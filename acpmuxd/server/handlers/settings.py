"""A chat's name, policy, trust, model, mode and turn cap."""

import asyncio

from acpmuxd.core import delivery, lifecycle, policy, reactions, settings
from acpmuxd.core.chat import Asleep, Chat, Live
from acpmuxd.core.errors import Refusal
from acpmuxd.core.events import Configured
from acpmuxd.core.frames import Json
from acpmuxd.core.words import Policy
from acpmuxd.hub.chats import Stored
from acpmuxd.protocol import requests as ask
from acpmuxd.server.calls import Call, handles, invalid

AGENT_ANSWER_SECS = 30
_NO_ANSWER = Configured(error="the agent ended before it answered")


def modes_of(chat: Chat) -> Json:
    """To an ACP client the policies are the modes: they mean the same in every harness."""
    modes = [{"id": name, "name": name} for name in policy.POLICIES]
    return {"currentModeId": chat.policy, "availableModes": modes}


@handles("_acpmux/rename")
async def rename(call: Call, params: ask.Rename) -> object:
    if params.name != call.ref.name:
        call.hub.directory.check_name_is_free(params.name)
        call.hub.directory.rename(call.ref.id, params.name)
    return await call.summary_once_stored()


@handles("_acpmux/set_turn_cap")
async def set_turn_cap(call: Call, params: ask.SetTurnCap) -> object:
    with call.hub.chats.step(call.ref.id) as step:
        step.chat.turn_cap_ms = params.turn_cap_ms or None
        step.record_in(None, "chat_changed", {"turnCapMs": step.chat.turn_cap_ms})
        delivery.arm_cap(step)
    return await call.summary_once_stored()


async def _set_policy(call: Call, new: Policy) -> object:
    call.hub.directory.set_policy(call.ref.id, new, call.caller.is_person)
    return await call.summary_once_stored()


@handles("_acpmux/set_policy")
async def set_policy(call: Call, params: ask.SetPolicy) -> object:
    return await _set_policy(call, params.policy)


@handles("_acpmux/set_trust")
async def set_trust(call: Call, params: ask.SetTrust) -> object:
    call.hub.directory.set_trust(call.ref.id, params.trusted)
    return await call.summary_once_stored()


@handles("session/set_mode")
async def set_mode(call: Call, params: ask.SetMode) -> Json:
    await _set_mode(call, params.mode_id)
    return {}


async def _set_mode(call: Call, mode: str) -> None:
    if mode in policy.POLICIES:
        await _set_policy(call, mode)
    else:
        await _configure(call, mode=mode)


@handles("session/set_config_option")
async def set_config_option(call: Call, params: ask.SetConfigOption) -> Json:
    if not params.value and params.config_id != "policy":
        await _back_to_default(call, params.config_id)
    elif params.config_id == "model":
        await _configure(call, model=params.value)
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
    chat = call.stored_chat().chat
    if not (chat.model if setting == "model" else chat.mode or chat.reported_mode):
        return
    with call.hub.chats.step(call.ref.id) as step:
        if isinstance(step.chat.agent, Live) and not reactions.is_idle(step):
            raise invalid(f"a default {setting} needs a new agent", "Try again when it is idle.")
        settings.reset(step, setting, call.caller.is_person)
    await call.hub.writer.stored()


def _refused(why: str) -> Refusal:
    return Refusal("agent.setting_refused", why, "Choose a model or mode that the agent offers.")


async def _wake(call: Call, changed: asyncio.Event) -> None:
    """Returns once the agent is live, or is known not to start."""
    chats, tried = call.hub.chats, False
    while not isinstance((chat := chats.get(call.ref.id).chat).agent, Live):
        if isinstance(chat.agent, Asleep):
            if tried or chat.closed or (chat.trouble and chat.trouble.at_start):
                return
            tried = True
            with chats.step(chat.id) as step:
                lifecycle.start_agent(step)
            await call.hub.writer.stored()
        else:
            changed.clear()
            await changed.wait()


async def _configure(call: Call, model: str | None = None, mode: str | None = None) -> None:
    """The agent has the last word, so it is woken. One that cannot run checks it as it starts."""
    hub, chat_id = call.hub, call.ref.id
    answers: dict[str, Configured] = {}

    def hear(stored: Stored) -> None:
        answers.update((answer.key, answer) for answer in stored.step.configured)

    with hub.audience.changes([chat_id]) as changed, hub.audience.listening(chat_id, hear):
        await _wake(call, changed)
        with hub.chats.step(chat_id) as step:
            key = settings.change(step, model, mode, call.caller.is_person)
        await hub.writer.stored()
        try:
            async with asyncio.timeout(AGENT_ANSWER_SECS):
                while key in call.stored_chat().chat.setting_changes:
                    changed.clear()
                    await changed.wait()
        except TimeoutError:
            raise _refused(f"the agent did not answer within {AGENT_ANSWER_SECS} s") from None
    if key and (error := answers.get(key, _NO_ANSWER).error):
        raise _refused(error)
