"""Prints a transcript line by line, as its records come, for `session tail`."""

from acpmuxctl.output.console import console, terminal_width
from acpmuxctl.transcript.messages import Entry
from acpmuxctl.transcript.records import (
    clock,
    describe_delivery,
    describe_event,
    ends_quiet_turn,
    ends_turn,
    is_news_of_child,
    prompt_text,
    provenance,
)
from acpmuxctl.transcript.reducer import TRANSCRIPT_KINDS, Item, Message, Reducer, notice_titles
from acpmuxctl.transcript.tool_calls import ToolCall
from acpmuxctl.wire import Json
from acpmuxd.common.text import one_line

_PRINTED_KINDS = set(TRANSCRIPT_KINDS) - {"agent_thought_chunk", "plan"}

_Addition = tuple[Entry, Item | None]
"""A record, and the item that it began or added to."""


class TailPrinter:
    """Only its last record says that a turn was quiet, so a turn that may be is held until then."""

    def __init__(self, host: str | None = None) -> None:
        self._host = host
        self._reducer = Reducer()
        self._held: dict[str | None, list[_Addition]] = {}
        self._shown_turn: str | None = None
        self._cut_turns: set[str | None] = set()

    def add_history(self, records: list[Json], chunks_before: list[Json]) -> None:
        """`chunks_before` holds the last chunk before the records, which may begin in mid-reply."""
        self._cut_turns = {chunk["turnId"] for chunk in chunks_before}
        self._held |= {record["turnId"]: [] for record in filter(ends_quiet_turn, records)}
        for record in records:
            self.add(record)

    def add(self, record: Json) -> None:
        if record["kind"] not in _PRINTED_KINDS:
            return
        entry = Entry(record)
        if entry.is_chunk and entry.parent_call:
            return
        item, turn = self._reducer.add(entry), entry.turn_id
        if item is None and entry.kind == "blocked":
            return
        is_end = not entry.is_chunk and ends_turn(record)
        if not entry.is_chunk and _may_begin_quiet_turn(record) and turn != self._shown_turn:
            self._held.setdefault(turn, [])
        if turn not in self._held or entry.kind.startswith("permission_"):
            self._print(entry, item)
        elif not is_end:
            self._held[turn].append((entry, item))
        elif ends_quiet_turn(record):
            self._print_quiet_turn(self._held.pop(turn), record)
        else:
            for addition in [*self._held.pop(turn), (entry, item)]:
                self._print(*addition)
        if is_end:
            self._reducer.forget_turn(turn)

    def finish(self) -> None:
        """Prints the held turns that have not ended."""
        for additions in self._held.values():
            for addition in additions:
                self._print(*addition)
        self._held.clear()
        console.end_line()

    def _print(self, entry: Entry, item: Item | None) -> None:
        record = entry.record
        if isinstance(item, Message):
            if entry.text:
                if entry.starts_message:
                    console.end_line()
                mark = self._cut_mark(entry.turn_id) if self._cut_turns else ""
                console.write(mark + entry.text)
        elif entry.kind == "user_message":
            self._shown_turn = entry.turn_id
            _print_prompt(record)
        elif entry.kind in ("tool_call", "tool_call_update"):
            _print_call(record, item)
        elif event := describe_event(record, self._host):
            text, style = event
            console.line(f"{clock(record)} {one_line(text, 2100)}", style)
        elif ends_turn(record):
            console.end_line()

    def _print_quiet_turn(self, additions: list[_Addition], end: Json) -> None:
        cause = end["msg"].get("trigger") or notice_titles((item for _, item in additions), 100)
        reply = self._cut_mark(end["turnId"]) + "".join(e.text for e, _ in additions).strip()
        line = f"{clock(end)} quiet turn: {reply or 'no reply'} ({cause})"
        console.line(one_line(line, terminal_width() or 400), "dim")

    def _cut_mark(self, turn_id: str | None) -> str:
        """Returns an ellipsis, once, for a reply whose beginning is not shown."""
        if turn_id not in self._cut_turns:
            return ""
        self._cut_turns.clear()
        return "…"


def _may_begin_quiet_turn(record: Json) -> bool:
    if record["kind"] == "user_message":
        return provenance(record).get("status") == "ok"
    return record["kind"] == "background_turn" and not ends_turn(record)


def _print_prompt(record: Json) -> None:
    msg = record["msg"]
    why = "news of a child" if is_news_of_child(record) else describe_delivery(record)
    how = "".join(f" ({note})" for note in (why, msg["steer"] and "steer") if note)
    sender = "the cut turn continues" if msg.get("continues") else msg["fromAgent"] or "person"
    console.line(f"{clock(record)} {sender}{how}:", "bold")
    for line in prompt_text(record).splitlines():
        console.line(f"> {line}")


def _print_call(record: Json, call: Item | None) -> None:
    msg = record["msg"]
    if not isinstance(call, ToolCall):  # It began before the records that are shown.
        call = ToolCall(record)
        call.update(msg)
    if record["kind"] == "tool_call":
        console.line(f"{clock(record)} tool: {one_line(msg.get('title', ''), 500)}", "dim")
    if msg.get("status") in ("completed", "failed") and call.state(turn_is_over=False) == "failed":
        cause = ": ".join(filter(None, (call.title(), call.summary())))
        console.line(f"{clock(record)} tool failed: {cause}", "red")
