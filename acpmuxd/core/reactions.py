"""What a chat does when its agent speaks, when a timer fires, and at the end of every step."""

from typing import assert_never

from acpmuxd.core import background, delivery, events, lifecycle, permissions, turns
from acpmuxd.core.chat import FromAgent, Live, Stopping, TimerName
from acpmuxd.core.step import Step
from acpmuxd.core.summary import needs_person


def on_agent_event(step: Step, event: events.AgentEvent) -> None:
    chat = step.chat
    if isinstance(chat.agent, Stopping):
        return
    match event:
        case events.Update():
            background.record_update(step, event)
        case events.Ready():
            lifecycle.agent_ready(step, event)
        case events.StartFailed():
            lifecycle.start_failed(step, event.failure)
        case events.ContextGone():
            lifecycle.context_gone(step)
        case events.ContextChanged():
            chat.context_id = event.context_id
        case events.Configured():
            configured(step, event)
        case events.ModeReported():
            configured(step, events.Configured(mode=event.mode))
        case events.ModelReported():
            configured(step, events.Configured(model=event.model))
        case events.PromptTaken():
            background.close_bracket(step, "prompt")
            if chat.turn:
                chat.turn.taken = True
        case events.SteerRead():
            turns.steer_read(step, event.delivery_id)
        case events.SteerRefused():
            turns.steer_refused(step, event.delivery_id)
        case events.TurnEnded():
            turns.end(step, event)
            if event.failure and event.failure.kind == "login" and is_idle(step):
                lifecycle.put_to_sleep(step, "The next agent will pick up a new login.")
        case events.OwnTurnStarted():
            background.open_bracket(step, event.trigger)
        case events.OwnTurnEnded():
            background.close_bracket(step, "result")
        case events.OwnWorkChanged():
            lifecycle.own_work_changed(step, event.pending)
        case events.PermissionAsked():
            permissions.agent_asks(step, event)
        case events.PermissionWithdrawn():
            permissions.withdraw(step, event.key, FromAgent)
        case events.Remark():
            step.record("remark", {"text": event.text})
        case _:
            assert_never(event)


def configured(step: Step, event: events.Configured) -> None:
    chat = step.chat
    if event.error is not None:
        step.record("remark", {"text": event.error})
    changes = {}
    if event.model is not None and event.model != chat.model:
        chat.model = changes["model"] = event.model
    if event.mode is not None and event.mode != chat.mode:
        chat.mode = changes["mode"] = event.mode
    if changes:
        step.record_in(None, "chat_changed", changes)


def on_timer(step: Step, name: TimerName) -> None:
    step.disarm(name)
    match name:
        case "retry":
            step.free("failed")
        case "restart":
            pass  # Its absence is what lets `advance` start the agent.
        case "startup":
            message = f"the agent was not ready after {lifecycle.STARTUP_MS // 1000} s"
            lifecycle.start_failed(step, events.Failure("startup", message))
        case "cancel":
            lifecycle.put_to_sleep(step, "The agent ignored a cancel, so it is restarted.")
        case "cap":
            if step.chat.turn:
                step.chat.turn.cap = "passed"
        case "idle":
            if is_idle(step):
                lifecycle.put_to_sleep(step, "The agent was idle; the next prompt wakes it.")
        case "unclaimed":
            permissions.withdraw_unclaimed(step)
        case "silence":
            background.close_bracket(step, "result")


def is_idle(step: Step) -> bool:
    chat = step.chat
    busy = chat.turn or chat.bracket or chat.asks
    return isinstance(chat.agent, Live) and not (busy or chat.agent.has_own_work)


def advance(step: Step) -> None:
    """Does whatever the chat's state now calls for. Doing it twice changes nothing."""
    chat, queue = step.chat, step.queue
    if chat.calling and not needs_person(chat, queue):
        chat.calling = False
    if chat.closed:
        return
    if isinstance(chat.agent, Live) and chat.agent.lacks_gate and chat.asks_every_command:
        lifecycle.put_to_sleep(step, "The agent is restarted, so that it asks about every command.")
    if chat.turn:
        delivery.ask_to_wrap_up(step)
    elif isinstance(chat.agent, Live):
        # While a cancelled background turn winds down, a new prompt would be caught by the cancel.
        if "cancel" not in chat.timers:
            delivery.start_next_turn(step)
    elif (queue.persons or queue.ready) and "restart" not in chat.timers:
        lifecycle.start_agent(step)
    if not (step.around.idle_agent_secs and is_idle(step)):
        step.disarm("idle")
    elif "idle" not in chat.timers:
        step.arm("idle", round(step.around.idle_agent_secs * 1000))
