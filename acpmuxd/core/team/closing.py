"""A turn's closing message, which is what another chat is sent as its outcome or answer."""

import orjson

from acpmuxd.core.agent.turn_state import REPLY_CHARACTERS, BackgroundTurn, Turn
from acpmuxd.core.chat import Closing
from acpmuxd.core.step import Step
from acpmuxd.core.view.records import Record, reply_chunks

MAX_CHARACTERS = 64_000


def of_turn(step: Step, turn: Turn | BackgroundTurn, was_cancelled: bool) -> Closing:
    after = turn.reply.closing_seq or turn.from_seq
    return Closing(turn.id, turn.reply.closing, after, step.chat.last_seq, was_cancelled)


def text_of(step: Step, closing: Closing) -> str:
    """Returns the whole message. The chat's state has only the start of a long one."""
    text = closing.start if len(closing.start) < REPLY_CHARACTERS else _read(step, closing)
    if closing.was_cancelled:
        return f"{text.strip()}\n[The turn was cancelled.]".lstrip()
    return text.strip() or "[The turn ended with no message.]"


def _read(step: Step, closing: Closing) -> str:
    stored, has_more = step.context.message_chunks(closing.after_seq, closing.through_seq)
    unstored: list[Record] = [
        (seq, step.now, direction, kind, turn_id, orjson.dumps(msg))
        for seq, direction, kind, turn_id, msg in (() if has_more else step.records)
        if kind == "agent_message_chunk" and closing.after_seq < seq <= closing.through_seq
    ]
    text = "".join(chunk for chunk, _ in reply_chunks(stored + unstored, closing.turn_id))
    if has_more or len(text) > MAX_CHARACTERS:
        return f"{text[:MAX_CHARACTERS]}\n[The rest is in `last {step.chat.name}`.]"
    return text
