"""What a chat does when its agent speaks, when a timer fires, and at the end of every step."""

from typing import assert_never

from acpmuxd.core.access import gate, permission_requests, settings
from acpmuxd.core.agent import background_turns, events, lifecycle, turns
from acpmuxd.core.chat import FromAgent, Live, Stopping, TimerName
from acpmuxd.core.queue import delivery, restore
from acpmuxd.core.step import Step
from acpmuxd.core.view import attention


def on_agent_event(step: Step, event: events.AgentEvent) -> None:
    chat = step.chat
    if isinstance(chat.agent, Stopping):
        return
    match event:
        case events.Update():
            background_turns.record_update(step, event)
        case events.Ready():
            settings.check_first_mode(step, event)
            lifecycle.agent_ready(step, event)
        case events.StartFailed():
            lifecycle.start_failed(step, event.failure)
        case events.ContextGone():
            lifecycle.context_gone(step)
        case events.ContextChanged():
            chat.context_id = event.context_id
        case events.ContextCostChanged():
            chat.context_cost_usd = event.total_usd
        case events.Configured():
            settings.on_configured(step, event)
        case events.ModeReported():
            settings.on_mode_reported(step, event.mode)
        case events.ModelReported():
            settings.set_model(step, event.model)
        case events.PromptTaken():
            background_turns.end(step, "prompt")
            if chat.turn:
                chat.turn.taken = True
        case events.SteerRead():
            turns.steer_read(step, event.delivery_id)
        case events.SteerRefused():
            turns.steer_refused(step, event.delivery_id)
        case events.TurnEnded():
            turns.end(step, event)
            if event.failure and event.failure.kind == "login" and step.chat.is_idle:
                lifecycle.put_to_sleep(step, "The next agent will pick up a new login.")
        case events.BackgroundTurnStarted():
            background_turns.begin(step, event.trigger)
        case events.BackgroundTurnEnded():
            background_turns.end(step, "result")
        case events.UsageReported() | events.ContextMeasured() | events.Worked():
            pass
        case events.OwnWorkChanged():
            lifecycle.own_work_changed(step, event.pending)
        case events.PermissionAsked():
            permission_requests.agent_asks(step, event)
        case events.PermissionWithdrawn():
            permission_requests.withdraw(step, event.key, FromAgent)
        case events.Remark():
            step.record("remark", {"text": event.text} | ({"warns": True} if event.warns else {}))
        case _:
            assert_never(event)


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
            # If it cannot sleep yet, `advance` arms the timer again.
            if lifecycle.can_sleep(step):
                lifecycle.put_to_sleep(step, "The agent was idle; the next prompt wakes it.")
        case "mode":
            settings.on_put_back_failed(step)
        case "unclaimed":
            gate.withdraw_unclaimed(step)
        case "silence":
            background_turns.end(step, "result")


def advance(step: Step) -> None:
    """Does whatever the chat's state now calls for. Doing it twice changes nothing."""
    restore.hold_unanswered(step)
    if not (step.chat.closed or step.chat.from_backup):
        _start_work(step)
    attention.update(step)


def _start_work(step: Step) -> None:
    """Restarts an agent that no longer fits, starts the agent or a turn, and times idleness."""
    chat, queue = step.chat, step.queue
    settings.drop_unchosen_mode(step)
    if isinstance(chat.agent, Live) and chat.agent.is_outdated and lifecycle.can_sleep(step):
        lifecycle.put_to_sleep(step, "The agent is restarted with its new settings.")
    if isinstance(chat.agent, Live) and chat.agent.lacks_gate and chat.asks_every_command:
        lifecycle.put_to_sleep(step, "The agent is restarted, so that it asks about every command.")
    if isinstance(chat.agent, Live) and chat.agent.reads_anything and chat.must_ask:
        lifecycle.put_to_sleep(step, "The agent is restarted, so that it asks about commands.")
    if chat.turn:
        delivery.ask_to_wrap_up(step)
    elif isinstance(chat.agent, Live):
        # A new prompt would be caught by the cancel of a background turn, run in a mode that is
        # too wide, or meet the same missing login.
        if not chat.timers.keys() & ("cancel", "mode", "restart"):
            delivery.start_next_turn(step)
    elif (queue.persons or queue.ready) and "restart" not in chat.timers:
        lifecycle.start_agent(step)
    if not (step.context.idle_agent_secs and step.chat.is_idle):
        step.disarm("idle")
    elif "idle" not in chat.timers:
        step.arm("idle", round(step.context.idle_agent_secs * 1000))
