"""The part of one chat's log that is in memory: a bounded stretch with no gap or repeat."""

from dataclasses import dataclass

import orjson

from acpmuxctl.transcript.markdown_chunks import Piece
from acpmuxctl.transcript.messages import block_text
from acpmuxctl.wire import Json, meta

CHUNKS = ("agent_message_chunk", "agent_thought_chunk")
KINDS = [
    *CHUNKS,
    *("tool_call", "tool_call_update", "plan", "permission_request", "permission_decision"),
    *("user_message", "turn_result", "background_turn", "task_update"),
    *("agent_state", "chat_changed", "remark"),
]
"""What is drawn. The queue's bookkeeping is not even fetched."""

MAX_ENTRIES = 1500
MAX_BYTES = 2**20
RUN_CHARACTERS = 1000


@dataclass(slots=True)
class Entry:
    """One record, or a run of chunks of one message, which `record` begins."""

    record: Json
    seq: int
    last_seq: int
    size: int
    parent: str | None
    """The tool call whose subagent it comes from."""
    text: str = ""
    pieces: tuple[int, list[Piece]] | None = None
    """Kept on a message's first run: the pieces of the message, as it was up to that seq."""

    def continues_with(self, other: "Entry") -> bool:
        ours, theirs = self.record, other.record
        return (
            ours["kind"] == theirs["kind"]
            and ours["turnId"] == theirs["turnId"]
            and not meta(theirs["msg"]).get("newMessage")
            and self.parent == other.parent
        )


def _append(entries: list[Entry], record: Json) -> int:
    """Returns the size that it added."""
    seq, msg = record["seq"], record["msg"]
    entry = Entry(record, seq, seq, 0, meta(msg).get("parentToolCallId"))
    if record["kind"] not in CHUNKS:
        entry.size = len(orjson.dumps(msg))
        entries.append(entry)
        return entry.size
    entry.text = block_text(msg["content"])
    entry.size = len(entry.text)
    if entries and (last := entries[-1]).size < RUN_CHARACTERS and last.continues_with(entry):
        last.text += entry.text
        last.size += entry.size
        last.last_seq = seq
    else:
        entries.append(entry)
    return entry.size


class Window:
    def __init__(self, through: int = 0, newest: int = 0) -> None:
        """An empty window that lies right after the record `through`."""
        self.entries: list[Entry] = []
        self.size = 0
        self.has_earlier = through > 0
        self.through = through
        self.newest = max(through, newest)

    @property
    def has_later(self) -> bool:
        return self.through < self.newest

    @property
    def first_seq(self) -> int:
        return self.entries[0].seq if self.entries else self.through + 1

    def add_live(self, record: Json) -> None:
        """A record that does not follow on is only noted, and is fetched when it is wanted."""
        if record["seq"] > self.newest:
            if not self.has_later:
                self.size += _append(self.entries, record)
                self.through = record["seq"]
            self.newest = record["seq"]

    def add_earlier(self, page: Json) -> None:
        earlier: list[Entry] = []
        self.size += sum(_append(earlier, record) for record in page["events"])
        self.entries[:0] = earlier
        self.has_earlier = page["hasMore"]

    def add_later(self, page: Json) -> None:
        self.size += sum(_append(self.entries, record) for record in page["events"])
        self.through = page["events"][-1]["seq"] if page["hasMore"] else page["lastSeq"]
        self.newest = max(self.newest, page["lastSeq"])

    def trim(self, keep_from: int, keep_through: int) -> None:
        """Down to its bounds, from the end that is farther from what must be kept."""
        entries = self.entries
        spare_before = sum(entry.last_seq < keep_from for entry in entries)
        spare_after = sum(entry.seq > keep_through for entry in entries)
        while (spare_before or spare_after) and self.is_overfull:
            if spare_before > spare_after:
                spare_before -= 1
                self.size -= entries.pop(0).size
                self.has_earlier = True
            else:
                spare_after -= 1
                dropped = entries.pop()
                self.size -= dropped.size
                self.through = dropped.seq - 1

    @property
    def is_overfull(self) -> bool:
        return len(self.entries) > MAX_ENTRIES or self.size > MAX_BYTES
