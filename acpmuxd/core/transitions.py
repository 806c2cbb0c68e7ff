"""What a chat does when its agent speaks, when a timer fires, and at the end of every step."""

from typing import assert_never

from acpmuxd.core.access import gate, permission_requests, settings
from acpmuxd.core.agent import background_turns, events, lifecycle, turns
from acpmuxd.core.chat import FromAgent, Live, Stopping, TimerName
from acpmuxd.core.limits import admission, budgets, loops, outages, pause, stalls, usage
from acpmuxd.core.queue import delivery, restore
from acpmuxd.core.step import Step
from acpmuxd.core.team import news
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
        case events.ContextReduced():
            delivery.brief_again(step, event)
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
            background_turns.end(step, "result", event.failure)
        case events.UsageReported():
            usage.note_report(step, event)
        case events.ContextMeasured():
            usage.note_context(step, event)
        case events.Worked():
            loops.note_work(step)
            if chat.turn:
                outages.note_answer(step)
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
    timer = step.chat.timers.pop(name)
    match name:
        case "unblock":
            outages.make_due(step.context.host, step.chat.outage, timer.due)
        case "stall":
            stalls.on_timer(step, timer)
        case "wrap_up":
            pause.on_wrap_up_timer(step)
        case "tell_request":
            news.on_request_timer(step)
        case "tell_tasks":
            news.on_tasks_timer(step)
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
    budgets.update_daily(step)
    is_open = not (step.chat.closed or step.chat.from_backup)
    if is_open:
        _restart_unfit_agent(step)
        pause.enforce(step)
        delivery.ask_to_wrap_up(step)
    _start_work(step)
    stalls.watch(step)
    if not (is_open and step.context.idle_agent_secs and step.chat.is_idle):
        step.disarm("idle")
    elif "idle" not in step.chat.timers:
        step.arm("idle", round(step.context.idle_agent_secs * 1000))
    attention.update(step)


def _restart_unfit_agent(step: Step) -> None:
    chat = step.chat
    settings.drop_unchosen_mode(step)
    if isinstance(chat.agent, Live) and chat.agent.is_outdated and lifecycle.can_sleep(step):
        lifecycle.put_to_sleep(step, "The agent is restarted with its new settings.")
    if isinstance(chat.agent, Live) and chat.agent.lacks_gate and chat.asks_every_command:
        lifecycle.put_to_sleep(step, "The agent is restarted, so that it asks about every command.")
    if isinstance(chat.agent, Live) and chat.agent.reads_anything and chat.must_ask:
        lifecycle.put_to_sleep(step, "The agent is restarted, so that it asks about commands.")


def _start_work(step: Step) -> None:
    """Starts the agent or a turn, if admission allows."""
    demand = None
    # Applying a verdict can withdraw prompts, and so change the demand.
    while demand != (demand := admission.demand_of(step)):
        verdict = admission.admit(step, demand)
        admission.apply(step, demand, verdict)
    if verdict != "go":
        return
    if demand.agent:
        lifecycle.start_agent(step)
    elif demand.turn and isinstance(step.chat.agent, Live):
        delivery.start_next_turn(step)
