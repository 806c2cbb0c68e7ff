"""Reduces a chat's records to the items of its transcript: messages, tool calls and the rest.

`session tail` feeds a `Reducer` record by record, and prints what each adds. The terminal UI runs
`reduce` over the records in its window, and `row_builder` lays the items out as rows.
"""

from collections.abc import Iterable

from acpmuxctl.transcript.messages import CHUNK_KINDS, Entry
from acpmuxctl.transcript.records import describe_block, provenance
from acpmuxctl.transcript.tool_calls import CALL_KINDS, ToolCall, ToolCalls
from acpmuxctl.wire import Json
from acpmuxd.common.text import one_line

# The hub records these whenever they happen, which may be in the middle of a word.
_ASIDE_KINDS = ("task_update", "remark", "chat_changed", "blocked", "stalled")

TRANSCRIPT_KINDS = (
    *CHUNK_KINDS,
    *CALL_KINDS,
    *_ASIDE_KINDS,
    *("user_message", "plan", "turn_result", "background_turn", "agent_state"),
)
"""The kinds of record that a transcript shows. The queue's bookkeeping is not among them."""


class Message:
    """A reply or a thought of the agent's."""

    __slots__ = ("entries", "is_thought", "seq", "turn_id")

    def __init__(self, first: Entry) -> None:
        self.seq, self.turn_id = first.seq, first.turn_id
        self.is_thought = first.kind == "agent_thought_chunk"
        self.entries = [first]
        """Only `reduce` adds the later ones, so that following a chat takes no memory."""


class SingleRecord:
    """A record that stands for itself: a prompt, a plan, or an event such as a turn's end."""

    __slots__ = ("record", "seq", "turn_id")

    def __init__(self, entry: Entry) -> None:
        self.seq, self.turn_id, self.record = entry.seq, entry.turn_id, entry.record


Item = Message | ToolCall | SingleRecord


class Reducer:
    def __init__(self) -> None:
        self._open_message: Message | None = None
        self._calls = ToolCalls()
        self._shown_block: str | None = None

    def add(self, entry: Entry) -> Item | None:
        """Returns the item that the entry begins, which has its seq, or the item that it adds to.

        None is for a record about a tool call that began before the first record given, and
        for a `blocked` record that is no news, such as a wait for a slot.
        """
        if entry.is_chunk:
            message = self._open_message
            if message is None or not message.entries[0].is_continued_by(entry):
                message = self._open_message = Message(entry)
            return message
        if entry.kind in CALL_KINDS:
            call = self._calls.add(entry.record)
            if call and call.seq == entry.seq:
                self._open_message = None
            return call
        if entry.kind == "blocked" and not self._is_new_block(entry.record["msg"]):
            return None
        if entry.kind not in _ASIDE_KINDS:
            self._open_message = None
        return SingleRecord(entry)

    def _is_new_block(self, msg: Json) -> bool:
        """True if a block reads differently from the last that was shown, or ends that one."""
        if (brake := msg["blockedBy"]) == "slot":
            return False
        shown = self._shown_block
        self._shown_block = brake and describe_block(brake, msg["blockedUntil"], msg["text"], None)
        return self._shown_block != shown

    def forget_turn(self, turn_id: str | None) -> None:
        """Drops the tool calls of a turn that has ended."""
        self._calls = ToolCalls(pair for pair in self._calls.items() if pair[1].turn_id != turn_id)


def reduce(entries: Iterable[Entry]) -> list[Item]:
    """Returns the items of these entries, in the order in which they began."""
    reducer, items = Reducer(), []
    for entry in entries:
        item = reducer.add(entry)
        if item and item.seq == entry.seq:
            items.append(item)
        elif isinstance(item, Message):
            item.entries.append(entry)
    return items


def notice_titles(items: Iterable[Item | None], limit: int) -> str:
    """Names the task notices among a quiet turn's items, as the cause of that turn."""
    records: list[Json] = [item.record for item in items if isinstance(item, SingleRecord)]
    titles = [title for record in records if (title := provenance(record).get("title"))]
    return one_line("; ".join(titles), limit) or "task notices"
