"""The records of one chat that are in memory: a bounded stretch with no gap or repeat."""

import orjson

from acpmuxctl.transcript.messages import Entry
from acpmuxctl.wire import Json

MAX_ENTRIES = 1500
MAX_BYTES = 2**20
RUN_CHARACTERS = 1000


def _append(entries: list[Entry], record: Json) -> int:
    """Adds a record, to the last entry if that is a short run of its message. Returns its size."""
    entry = Entry(record)
    if not entry.is_chunk:
        entry.size = len(orjson.dumps(record["msg"]))
    if entries and (last := entries[-1]).size < RUN_CHARACTERS and last.is_continued_by(entry):
        last.extend(entry)
    else:
        entries.append(entry)
    return entry.size


class Window:
    def __init__(self, through: int = 0, newest: int = 0) -> None:
        """Makes an empty window that lies right after the record `through`."""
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
        """Adds a live record. After a gap only its seq is noted, and paging fetches it later."""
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
        """Drops entries until the window fits, from the end that is farther from those to keep."""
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
