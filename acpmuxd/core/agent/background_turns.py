"""Recording the agent's updates, and the start and end of the turns that it begins by itself."""

from typing import Literal

from acpmuxd.core.agent.events import Failure, Trigger, Update
from acpmuxd.core.agent.turn_state import BackgroundTurn
from acpmuxd.core.chat import Live
from acpmuxd.core.limits import budgets, loops, outages, stalls, usage
from acpmuxd.core.queue import continuation
from acpmuxd.core.step import Step
from acpmuxd.core.team import replies
from acpmuxd.core.view.outcomes import is_quiet

SILENCE_MS = 2000
OPEN_CALL_SILENCE_MS = 3_600_000
"""An agent that never closes a tool call must not keep its notices waiting for ever."""

_CHUNKS = ("agent_message_chunk", "agent_thought_chunk")
_MODEL_WORK = (*_CHUNKS, "tool_call", "plan")


def begin(step: Step, trigger: Trigger) -> None:
    """Records the start of a background turn, unless the agent is in a turn already."""
    chat = step.chat
    if chat.background_turn is None and not (chat.turn and chat.turn.taken):
        chat.background_turn = BackgroundTurn(step.context.new_id(), trigger, started_at=step.now)
        chat.background_turn.from_seq, chat.has_reported = chat.last_seq, False
        budgets.update_daily(step)
        if chat.paused or budgets.blocking(step):
            chat.background_turn.barred_by = "paused" if chat.paused else "budget"
        usage.begin_turn(step)
        if chat.turn is None:
            chat.hops = loops.caused_by(chat)
        msg = {"state": "started", "id": chat.background_turn.id, "trigger": trigger}
        step.record("background_turn", msg)


def end(
    step: Step, reason: Literal["result", "prompt", "exit"], failure: Failure | None = None
) -> None:
    """Records the end of a background turn. One that a brake cut short gets a continuation."""
    chat = step.chat
    if (own := chat.background_turn) is None:
        return
    cut_by = "outage" if failure and outages.note_failure(step, failure) else own.cut_by
    counts = cut_by != "outage" or own.reply.has_begun
    used = usage.end_turn(step, own.meter, reason != "exit", counts)
    msg = {"state": "ended", "id": own.id, "trigger": own.trigger, "reason": reason}
    step.record("background_turn", {**msg, "quiet": is_quiet(own.reply), "usage": used})
    chat.background_turn, chat.stall = None, None
    step.disarm("silence")
    if chat.turn is None:
        step.disarm("cancel", "wrap_up")
    if cut_by and reason != "prompt" and not chat.closed:
        continuation.queue_for_background_turn(step, own.id, cut_by)
    elif failure:
        replies.background_turn_failed(step, failure.message)
    elif reason == "result" and own.reply.closing:
        replies.turn_ended(step, own, [])


def record_update(step: Step, update: Update) -> None:
    """Records one update in the turn that it belongs to. Every streamed chunk passes here."""
    chat, kind, body = step.chat, update.kind, update.body
    own = chat.turn if chat.turn and chat.turn.taken else _track_background_turn(step, update)
    if kind not in _CHUNKS or "_meta" in body:
        body = step.redacted(body)
        if own and kind in ("tool_call", "tool_call_update"):
            stalls.note_tool_call(own.meter, kind, body)
    if own and not update.by_subagent:
        if kind == "tool_call":
            own.reply.paused = True
        elif kind == "agent_thought_chunk":
            own.reply.has_thought = True
        elif kind == "agent_message_chunk" and own.reply.add(
            body["content"].get("text", ""), body.get("messageId")
        ):
            own.reply.closing_seq = chat.last_seq
            body["_meta"] = (body.get("_meta") or {}) | {"acpmux": {"newMessage": True}}
    chat.last_seq += 1
    step.records.append((chat.last_seq, "in", kind, own.id if own else None, body))
    step.streamed += 1


def _track_background_turn(step: Step, update: Update) -> BackgroundTurn | None:
    """Returns the background turn that an update belongs to.

    For an agent that does not mark such turns, work begins one and silence ends it.
    """
    chat = step.chat
    if not isinstance(chat.agent, Live) or chat.agent.marks_own_turns:
        return chat.background_turn
    if update.kind in _MODEL_WORK and not update.by_subagent:
        begin(step, "system")
    if background_turn := chat.background_turn:
        _track_tool_calls(background_turn, update)
        step.arm("silence", OPEN_CALL_SILENCE_MS if background_turn.open_tool_calls else SILENCE_MS)
    return background_turn


def _track_tool_calls(background_turn: BackgroundTurn, update: Update) -> None:
    call_id, is_open = update.body.get("toolCallId"), background_turn.open_tool_calls
    if update.body.get("status") in ("completed", "failed"):
        if call_id in is_open:
            is_open.remove(call_id)
    elif update.kind == "tool_call" and call_id and call_id not in is_open:
        is_open.append(call_id)
