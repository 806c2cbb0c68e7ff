"""What the person sees of a turn: its result, the preview, `unread`, alerts and pings."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from acpmuxd.common.text import one_line
from acpmuxd.common.types import Brake, Json, TurnStatus
from acpmuxd.core.agent.events import Failure
from acpmuxd.core.agent.turn_state import REPLY_CHARACTERS, Reply, Turn
from acpmuxd.core.chat import Alert, Chat
from acpmuxd.core.queue.digest import preview_line
from acpmuxd.core.queue.prompts import Prompt
from acpmuxd.core.step import Ping, Step

QUIET_CHARACTERS = 160
PREVIEW_CHARACTERS = 160


class Outcome(NamedTuple):
    """How a prompted turn ended."""

    status: TurnStatus
    stop_reason: str | None
    failure: Failure | None
    cut_by: Brake | None
    usage: Json
    is_read: bool
    """The turn's prompts are known to be in the model's context."""


def is_quiet(reply: Reply) -> bool:
    """True for a reply of one short line with no question or link."""
    text = reply.text.strip()
    return (
        not reply.cut
        and len(text) <= QUIET_CHARACTERS
        and len(text.splitlines()) <= 1
        and "?" not in text
        and "://" not in text
    )


def as_paragraphs(messages: list[str]) -> str:
    return "\n\n".join(message.lstrip("\n").rstrip() for message in messages).strip()


def _are_all_ok_notices(step: Step, prompts: list[Prompt]) -> bool:
    messages = [message for prompt in prompts for message in step.messages_in(prompt)]
    return bool(messages) and all(
        message.kind == "notice" and (message.provenance or {}).get("status") == "ok"
        for message in messages
    )


def _preview_prompt(chat: Chat, prompt: Prompt) -> None:
    text = prompt.text[:REPLY_CHARACTERS]
    provenance = prompt.provenance or {}
    if prompt.kind == "digest":
        line = preview_line(provenance)
    elif prompt.from_person:
        line = text
    else:
        line = provenance.get("title") or f"{prompt.sender.name}: {text}"
    chat.preview = one_line(line, PREVIEW_CHARACTERS)
    chat.last_message = {"role": "user", "text": text}


def update_preview_at_start(step: Step, batch: list[Prompt]) -> None:
    """Shows a starting turn's prompt as the chat's preview."""
    # Such a turn may yet turn out quiet, and must then have left no trace.
    if not _are_all_ok_notices(step, batch):
        _preview_prompt(step.chat, batch[0])


def _record(step: Step, turn: Turn, outcome: Outcome, quiet: bool) -> int:
    failure = outcome.failure
    result = {
        "turnId": turn.id,
        "promptId": turn.prompt_id,
        "status": outcome.status,
        "stopReason": outcome.stop_reason,
    }
    error = failure and {"kind": failure.kind, "message": failure.message}
    more = {"error": error, "quiet": quiet, "usage": outcome.usage}
    result |= {"cutBy": outcome.cut_by} if outcome.cut_by else {}
    step.chat.last_turn = {**result, "endedAt": step.now} | ({"error": error} if error else {})
    return step.record_in(turn.id, "turn_result", result | more)


def record_cut(step: Step, turn: Turn, outcome: Outcome) -> int:
    """Records the result of a turn that is to be continued, which is no news. Returns its seq."""
    return _record(step, turn, outcome, quiet=False)


def record_result(
    step: Step, turn: Turn, carried: list[Prompt], outcome: Outcome
) -> tuple[int, bool]:
    """Records a turn's result. Returns its seq, and whether the person has yet to see it."""
    chat, status, failure = step.chat, outcome.status, outcome.failure
    is_routine = _are_all_ok_notices(step, carried)
    quiet = status == "completed" and is_quiet(turn.reply) and is_routine
    seq = _record(step, turn, outcome, quiet)
    # What a child says last is its result, however short.
    if quiet and not chat.is_assigned:
        return seq, False
    if status == "completed":
        chat.alerts.pop("failed", None)
    # The retry of a routine turn may be quiet, and must then leave no failure behind.
    if not (failure and is_routine):
        chat.last_error = failure.message if failure else None
    chat.last_reply = (turn.id, turn.from_seq, seq)
    if reply := as_paragraphs(turn.reply.messages):
        chat.preview = one_line(turn.reply.closing, PREVIEW_CHARACTERS)
        chat.last_message = {"role": "assistant", "text": reply}
    elif carried:
        _preview_prompt(chat, carried[0])
    if failure:
        chat.preview = one_line(f"Failed: {failure.message}", PREVIEW_CHARACTERS)
    awaited = (id for prompt in carried for id in (prompt.id, *prompt.parts))
    # A `wait` may time out, or return only after a later turn, and so never show a failure.
    is_shown_by_wait = not failure and step.context.person_waits_for_idle(chat.id)
    if is_shown_by_wait or step.context.person_is_looking(chat.id, awaited):
        chat.unread = False
        return seq, False
    return seq, not quiet and _is_for_the_person(step, carried)


def _is_for_the_person(step: Step, carried: list[Prompt]) -> bool:
    """False for a turn that is the business of a parent or of askers, or the agent's own."""
    messages = [message for prompt in carried for message in step.messages_in(prompt)]
    if any(message.from_person for message in messages):
        return True
    parent = step.context.find_chat(step.chat.parent) if step.chat.parent else None
    if parent and not parent.closed:
        return False
    return not all(each.is_question or each.kind == "continuation" for each in messages)


def mark_unread(step: Step, pings: bool) -> None:
    if pings and not step.chat.unread:
        step.pings.append(Ping("turn", step.chat.preview))
    step.chat.unread = True


def raise_alert(
    step: Step, kind: Literal["failed", "context_lost"], text: str, cause: str | None = None
) -> None:
    """Adds a row to `pending` and pings, unless the person has the chat on screen."""
    if not step.context.person_is_looking(step.chat.id, None):
        step.chat.alerts[kind] = Alert(text, step.now, cause)
        ping_person(step, kind, text, [cause] if cause else [])


def ping_person(
    step: Step, event: str, text: str, causes: Sequence[str] = (), about: str | None = None
) -> None:
    """Pings for something that only the person can resolve, even if the chat is unread.

    There is no ping if another chat is pending for one of `causes`.
    """
    chat, shared = step.chat, set(causes)
    chat.calling = not step.context.person_is_looking(chat.id, None)
    others = step.context.host.others(chat) if shared else ()
    if all(shared.isdisjoint(other.causes) for other in others):
        step.pings.append(Ping(event, one_line(text, 2 * PREVIEW_CHARACTERS), about))
    chat.causes = [*chat.causes, *causes]


def has_unseen_news(chat: Chat) -> bool:
    return chat.unread or chat.calling or bool(chat.alerts)


def mark_seen(step: Step) -> None:
    step.chat.unread = step.chat.calling = False
    step.chat.alerts.clear()


def mark_failure_seen(step: Step) -> None:
    step.chat.alerts.pop("failed", None)
    step.chat.unread = False
