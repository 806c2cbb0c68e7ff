"""A chat's policy, mode, model and trust. Only the person's own choice widens any of them."""

from dataclasses import replace

from acpmuxd.common.errors import invalid_params
from acpmuxd.common.types import Policy
from acpmuxd.core.access import permission_requests, policy
from acpmuxd.core.access.authorization import person_required
from acpmuxd.core.agent import lifecycle
from acpmuxd.core.agent.commands import Configure
from acpmuxd.core.agent.events import Configured, Failure, Ready
from acpmuxd.core.chat import Chat, ChatRef, Live, SettingChange, Starting
from acpmuxd.core.queue import delivery
from acpmuxd.core.step import Step
from acpmuxd.core.team import briefing, news, rest

PUT_BACK_MS = 10_000
"""How long an agent has to leave a mode that is too wide."""


def allows_mode(chat: Chat, mode: str) -> bool:
    """True if the chat's agent may be in this mode."""
    if mode == chat.mode:
        return chat.wide_mode_by_person or _is_within_policy(chat, mode)
    return chat.mode != policy.PLAN and _is_within_policy(chat, mode)


def _is_within_policy(chat: Chat, mode: str) -> bool:
    return mode == chat.asking_mode or not policy.mode_exceeds(mode, chat.policy)


def set_policy(step: Step, new: Policy, by_person: bool) -> bool:
    """Sets the policy, and returns whether it narrowed.

    If so, each descendant needs `narrow_to`.
    """
    chat = step.chat
    if policy.is_wider(new, chat.policy) and not by_person:
        raise person_required("widen a policy")
    if policy.is_wider(chat.policy, new):
        narrow_to(step, new)
        return True
    chat.policy = new
    step.record_in(None, "chat_changed", {"policy": new})
    permission_requests.apply_new_policy(step)
    return False


def inherit(parent: Chat, wanted: Policy | None, trust: bool) -> tuple[Policy, str | None]:
    """Returns the policy and the trusted folder of a chat that an agent makes."""
    if wanted and policy.is_wider(wanted, parent.effective_policy):
        raise person_required("give a child chat a wider policy than its parent's")
    if trust:
        raise person_required("trust a folder")
    return wanted or parent.effective_policy, parent.trusted_folder


def narrow_to(step: Step, limit: Policy) -> None:
    """Takes back all that lets the chat's agent do more than `limit` allows."""
    chat, agent = step.chat, step.chat.agent
    if policy.is_wider(chat.policy, limit):
        chat.policy = limit
        step.record_in(None, "chat_changed", {"policy": limit})
    chat.gate_decisions.clear()
    modes = [chat.mode, chat.reported_mode, *(c.mode for c in chat.setting_changes.values())]
    if isinstance(agent, Live) and not (chat.mode or chat.reported_mode):
        modes.append(agent.first_mode)
    too_wide = {m for m in modes if m and m != chat.asking_mode and policy.mode_exceeds(m, limit)}
    if chat.mode in too_wide:
        _choose_mode(step, None)
    if isinstance(agent, Starting):
        lifecycle.stop_agent(step)  # It is choosing its mode by the old policy.
    elif isinstance(agent, Live) and (too_wide or agent.has_lasting_grants):
        why = "The agent could do more than the new policy allows, so it is restarted."
        lifecycle.put_to_sleep(step, why)
    permission_requests.apply_new_policy(step)


def drop_unchosen_mode(step: Step) -> None:
    """Drops a stored mode that is too wide. Database format 1 stored agents' reports as choices."""
    chat = step.chat
    if chat.mode and not allows_mode(chat, chat.mode):
        text = (
            f"The mode {chat.mode} is wider than the policy, and you are not known to have chosen "
            f"it. To have it back: acpmuxctl session set {chat.name} --mode {chat.mode}"
        )
        step.record_in(None, "remark", {"text": text})
        _choose_mode(step, None)
        lifecycle.stop_agent(step)


def check_mode_choice(chat: Chat, mode: str | None, by_person: bool) -> None:
    """Refuses an agent that would widen a chat by its mode.

    None is the harness's mode that asks.
    """
    if by_person:
        return
    if mode is not None and policy.mode_exceeds(mode, chat.policy):
        raise person_required("set a mode that is wider than the policy")
    if chat.mode == policy.PLAN and mode != policy.PLAN:
        raise person_required("end the mode plan")


def change(step: Step, model: str | None, mode: str | None, by_person: bool) -> str | None:
    """Asks a live agent for a model or mode, and returns the key of its answer.

    With no live agent, the setting is stored for the next.
    """
    if mode is not None:
        check_mode_choice(step.chat, mode, by_person)
    if isinstance(step.chat.agent, Live):
        return _ask_agent(step, model, SettingChange(mode, "person" if by_person else "agent"))
    set_model(step, model)
    if mode is not None:
        _choose_mode(step, mode, by_person)
    step.disarm("restart")  # The old setting may be why it would not start.
    return None


def reset(step: Step, setting: str, by_person: bool) -> None:
    """Puts the model or the mode back to its default, which takes a new agent."""
    if isinstance(step.chat.agent, Live) and not lifecycle.can_sleep(step):
        hint = "Try again when it is idle, and no process of its own runs."
        raise invalid_params(f"a default {setting} needs a new agent", hint)
    if setting == "mode":
        check_mode_choice(step.chat, None, by_person)
        _choose_mode(step, None)
    else:
        step.chat.model = None
        step.record_in(None, "chat_changed", {"model": None})
    lifecycle.put_to_sleep(step, f"The next agent starts with its default {setting}.")
    step.disarm("restart")


def set_model(step: Step, model: str | None) -> None:
    if model is not None and model != step.chat.model:
        step.chat.model = model
        step.record_in(None, "chat_changed", {"model": model})


def set_name(step: Step, name: str) -> None:
    step.chat.name = name
    step.record_in(None, "chat_changed", {"name": name})


def check_parent(chat: Chat, parent: ChatRef, descendants: list[ChatRef]) -> None:
    """Refuses a parent that lies in the chat's own tree."""
    if parent.id in (chat.id, *(ref.id for ref in descendants)):
        raise invalid_params(
            f"{parent.name} is in the tree of {chat.name}, and so cannot be its parent",
            f"Take it out first: acpmuxctl session set {parent.name} --parent ''"
            if parent.id != chat.id
            else "Name another chat.",
        )


def set_parent(step: Step, parent: str | None) -> None:
    news.tell(step, "is no longer your child: the person has moved it. Expect no result from it.")
    rest.wake_ancestors(step)
    step.chat.parent, step.chat.told = parent, []
    briefing.make_due(step.chat, "place")
    step.context.host.wake_all()  # Other budgets may now bound its tree.
    step.record_in(None, "chat_changed", {"parent": parent})


def set_turn_cap(step: Step, cap_ms: int | None) -> None:
    step.chat.turn_cap_ms = cap_ms
    step.record_in(None, "chat_changed", {"turnCapMs": cap_ms})
    delivery.arm_cap(step)


def set_trusted_folder(step: Step, folder: str | None) -> None:
    """Sets the trusted folder, which an agent reads only as it starts.

    New trust restarts the agent once it is idle, and the end of trust stops it at once.
    """
    chat = step.chat
    if folder == chat.trusted_folder:
        return
    chat.trusted_folder, chat.left_out = folder, []
    step.record_in(None, "chat_changed", {"trustedFolder": folder})
    if folder is not None and isinstance(chat.agent, Live):
        chat.agent = replace(chat.agent, is_outdated=True)
        if not lifecycle.can_sleep(step):
            text = "The trust applies once the agent's own work has ended, and it is restarted."
            step.record_in(None, "remark", {"text": text})
    else:
        lifecycle.stop_agent(step)


def check_first_mode(step: Step, ready: Ready) -> None:
    """Fails the start of an agent that is ready in a mode known to be too wide."""
    if ready.mode in policy.KNOWN_MODES and not allows_mode(step.chat, ready.mode):
        _stop_for_mode(step, ready.mode)


def on_configured(step: Step, answer: Configured) -> None:
    """Takes the agent's answer to a change of model or mode."""
    chat = step.chat
    asked = chat.setting_changes.pop(answer.key, SettingChange(None, "agent"))
    step.configured.append(answer)
    set_model(step, answer.model)
    if answer.error is not None:
        step.record("remark", {"text": answer.error})
    if asked.by == "hub":
        if not any(other.by == "hub" for other in chat.setting_changes.values()):
            step.disarm("mode")
        if answer.mode is None or answer.mode != asked.mode:
            on_put_back_failed(step)
        else:
            on_mode_reported(step, answer.mode)  # The choice may have changed meanwhile.
    elif answer.mode is not None:
        # What an agent was allowed to choose may have been ruled out while it was on its way.
        may_choose = asked.by == "person" or allows_mode(chat, answer.mode)
        if may_choose and answer.mode == asked.mode:
            _choose_mode(step, answer.mode, asked.by == "person")
        else:
            on_mode_reported(step, answer.mode)


def on_mode_reported(step: Step, mode: str) -> None:
    """Shows a mode that the agent entered by itself, or puts it back from one too wide."""
    chat = step.chat
    if allows_mode(chat, mode):
        _record_reported_mode(step, mode)
    elif not isinstance(chat.agent, Live):
        _stop_for_mode(step, mode)
    else:
        earlier = (chat.mode, chat.asking_mode, chat.agent.first_mode)
        usable = (m for m in earlier if m and allows_mode(chat, m))
        target = next((m for m in usable if m != policy.PLAN or m == chat.mode), "default")
        text = f"The agent entered the mode {mode:.200}, which you did not choose. It is put back."
        step.record("remark", {"text": text})
        _ask_agent(step, None, SettingChange(target, "hub"))
        if "mode" not in chat.timers:
            step.arm("mode", PUT_BACK_MS)


def on_put_back_failed(step: Step) -> None:
    _stop_for_mode(step, "that it had entered")


def _stop_for_mode(step: Step, mode: str) -> None:
    message = f"the agent was stopped, since the mode {mode:.200} is wider than you chose"
    if isinstance(step.chat.agent, Starting):
        lifecycle.start_failed(step, Failure("startup", message))
    else:
        step.record("remark", {"text": message})
        lifecycle.stop_agent(step, Failure("error", message))


def _ask_agent(step: Step, model: str | None, asked: SettingChange) -> str:
    key = step.context.new_id()
    step.chat.setting_changes[key] = asked
    step.commands.append(Configure(model, asked.mode, key))
    return key


def _record_reported_mode(step: Step, mode: str) -> None:
    chat = step.chat
    first = chat.agent.first_mode if isinstance(chat.agent, Live) else None
    usual, shown = chat.mode or first, chat.reported_mode
    chat.reported_mode = None if mode == usual else mode
    if chat.reported_mode != shown:
        step.record_in(None, "chat_changed", {"mode": mode})


def _choose_mode(step: Step, mode: str | None, by_person: bool = False) -> None:
    chat = step.chat
    if mode != (chat.reported_mode or chat.mode):
        step.record_in(None, "chat_changed", {"mode": mode})
    chat.mode, chat.reported_mode = mode, None
    chat.wide_mode_by_person = by_person and mode is not None and not _is_within_policy(chat, mode)
    if mode == policy.PLAN:
        chat.gate_decisions.clear()
        if isinstance(chat.agent, Live) and chat.agent.has_lasting_grants:
            lifecycle.put_to_sleep(step, "The agent is restarted, to forget what it may always do.")
