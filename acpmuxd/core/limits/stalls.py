"""Stalls: a turn that has had no output, and no pending request, for too long."""

from acpmuxd.common.text import one_line
from acpmuxd.common.types import Json
from acpmuxd.core.agent.turn_state import Meter
from acpmuxd.core.chat import Alert, Timer
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes

MAX_OPEN_CALLS = 20
TITLE_CHARACTERS = 120


def note_activity(step: Step) -> None:
    step.chat.last_activity_at = step.now
    if step.chat.stall:
        step.chat.stall = None
        step.record("remark", {"text": "The agent is no longer silent."})


def note_tool_call(meter: Meter, kind: str, call: Json) -> None:
    """Keeps the titles of the turn's newest open calls."""
    calls, call_id = meter.open_calls, call.get("toolCallId", "")[:200]
    if call.get("status") in ("completed", "failed"):
        calls.pop(call_id, None)
    elif call.get("title") and (kind == "tool_call" or call_id in calls):
        calls[call_id] = one_line(call["title"], TITLE_CHARACTERS)
        if len(calls) > MAX_OPEN_CALLS:
            del calls[next(iter(calls))]


def watch(step: Step) -> None:
    """Times the silence of a running turn. Output does not move the timer; `on_timer` does."""
    chat, limit_ms = step.chat, round(step.context.limits.stall_secs * 1000)
    timer = chat.timers.get("stall")
    if not (limit_ms and (chat.turn or chat.background_turn)) or chat.requests:
        chat.stall = None
        step.disarm("stall")
    elif chat.stall is None and (timer is None or timer.delay > limit_ms):
        step.arm("stall", limit_ms)


def on_timer(step: Step, timer: Timer) -> None:
    chat, limit_ms = step.chat, round(step.context.limits.stall_secs * 1000)
    if (own := chat.background_turn or chat.turn) is None or not limit_ms:
        return
    silent_since = min(max(chat.last_activity_at or 0, own.started_at), step.now)
    if (due := silent_since + limit_ms) > timer.due:
        chat.timers["stall"] = Timer(due, max(0, due - step.now))
        return
    secs = limit_ms / 1000
    text = f"No output for {f'{secs / 60:.0f} min' if secs >= 120 else f'{secs:g} s'}"
    if calls := own.meter.open_calls:
        text += f", in the tool call: {next(reversed(calls.values()))}"
    chat.stall = Alert(text, step.now)
    step.record("stalled", {"text": text})
    outcomes.ping_person(step, "stalled", text)
