"""Lays out a window's items as rows. It keeps no state, so a page may begin or end anywhere."""

from collections.abc import Iterator
from itertools import groupby

from acpmuxctl.transcript import call_details
from acpmuxctl.transcript.call_details import MARKS
from acpmuxctl.transcript.markdown_chunks import MarkdownChunk, markdown_chunks
from acpmuxctl.transcript.messages import Entry
from acpmuxctl.transcript.prompt_rows import FoldState, prompt_rows
from acpmuxctl.transcript.records import (
    clock,
    describe_event,
    ends_quiet_turn,
    ends_turn,
    provenance,
)
from acpmuxctl.transcript.reducer import Item, Message, notice_titles, reduce
from acpmuxctl.transcript.rows import INDENT, MUTED, OWN_TURN, Row, Span, text_rows
from acpmuxctl.transcript.tool_calls import ToolCall
from acpmuxctl.wire import Json
from acpmuxd.common.text import count, one_line

_RULE: Span = ("│ ", MUTED)
_PLAN_MARKS = {"completed": "ok", "in_progress": "running", "pending": "unfinished"}
_DEEPEST_SUBAGENT = 8


class RowBuilder:
    def __init__(self, entries: list[Entry], folds: FoldState, host: str | None) -> None:
        self._host = host
        self._folds = folds
        self._by_parent: dict[str | None, list[Entry]] = {}
        self._turn_ends: dict[str | None, Json] = {}
        self._newest_about: dict[str, int] = {}
        """The seq of the newest record about each task and each turn's plan; only that is drawn."""
        for entry in entries:
            self._by_parent.setdefault(entry.parent_call, []).append(entry)
            if ends_turn(entry.record):
                self._turn_ends[entry.record["turnId"]] = entry.record
            elif subject := _subject(entry.record):
                self._newest_about[subject] = entry.seq

    def rows(self) -> list[Row]:
        rows: list[Row] = []
        items = reduce(self._by_parent.get(None, []))
        for end, group in groupby(items, self._quiet_end):
            members = list(group)
            more = self._quiet_turn_rows(end, members) if end else self._rows(members, 0)
            # Quiet turns in a row keep together.
            if end and rows and rows[-1].is_open is False and rows[-1].spans[0][1] == MUTED:
                more[0] = more[0]._replace(spaced=False)
            rows += more
        return rows

    def _quiet_end(self, item: Item) -> Json | None:
        end = self._turn_ends.get(item.turn_id)
        return end if end and ends_quiet_turn(end) else None

    def _quiet_turn_rows(self, end: Json, items: list[Item]) -> list[Row]:
        cause = _trigger(end) or notice_titles(items, 200)
        said = [_beginning(i) for i in items if isinstance(i, Message) and not i.is_thought]
        text = f"quiet turn: {' '.join(said).strip() or 'no reply'} · {cause}"
        seq = items[0].seq
        is_open = self._folds.is_open(key := (end["seq"], "quiet"))
        row = Row(key, seq, ((text, MUTED),), is_open=is_open, aside=clock(end), spaced=True)
        return [row, *_nested(self._rows(items, 0))] if is_open else [row]

    def _rows(self, items: list[Item], depth: int) -> list[Row]:
        rows: list[Row] = []
        in_list = False
        for item in items:
            if isinstance(item, Message):
                more = list(self._message_rows(item))
            elif isinstance(item, ToolCall):
                more = list(self._call_rows(item, depth))
            else:
                more = list(self._record_rows(item.record))
            if more:
                # One-line rows stand together, and apart from what is said.
                if not more[0].spaced and not in_list:
                    more[0] = more[0]._replace(spaced=True)
                    in_list = True
                else:
                    in_list = not more[0].spaced
                rows += more
        return rows

    def _message_rows(self, message: Message) -> Iterator[Row]:
        seq = message.seq
        if message.is_thought:
            is_open = self._folds.is_open(seq)
            label = "thought" if is_open else f"thought: {_beginning(message)}"
            yield Row(seq, seq, ((label, "dim italic"),), is_open=is_open)
            if not is_open:
                return
        margin = (INDENT, _RULE) if message.is_thought else ()
        for chunk in _markdown_of(message):
            spaced = chunk.begins_block and not message.is_thought
            spans = ((chunk.text, ""),)
            yield Row(chunk[:2], chunk.seq, spans, "markdown", margin, spaced=spaced)

    def _call_rows(self, call: ToolCall, depth: int) -> Iterator[Row]:
        seq, is_open = call.seq, self._folds.is_open(call.seq)
        steps = self._by_parent.get(call.fields.get("toolCallId", ""), [])
        summary = call.summary() or (count(len(steps), "step") if steps else "")
        mark = MARKS[call.state(turn_is_over=call.turn_id in self._turn_ends)]
        spans = (mark, (call.title(), ""), (f"  {summary}", MUTED))
        yield Row(seq, seq, spans, is_open=is_open)
        if not is_open:
            return
        name = call.fields.get("name") or call.fields.get("title") or ""
        paragraphs = [(name, "bold"), *call_details.arguments(call.fields)]
        paragraphs += [(text, MUTED) for text in call_details.output(call.fields)]
        for number, (text, style) in enumerate(paragraphs):
            yield from text_rows((seq, "part", number), seq, text, (INDENT, _RULE), style)
        if depth < _DEEPEST_SUBAGENT:
            # They count as the call's, so that the rows' seqs keep rising.
            inner = _nested(self._rows(reduce(steps), depth + 1))
            yield from (row._replace(seq=seq) for row in inner)

    def _record_rows(self, record: Json) -> Iterator[Row]:
        kind, msg, seq = record["kind"], record["msg"], record["seq"]
        if kind == "user_message":
            yield from prompt_rows(record, self._folds)
        elif self._newest_about.get(_subject(record), seq) != seq:
            return
        elif kind == "background_turn" and not ends_turn(record):
            spans = (
                ("◆ background turn", f"bold {OWN_TURN}"),
                (f" · {_trigger(record)}", OWN_TURN),
            )
            yield Row(seq, seq, spans, aside=clock(record), spaced=True)
        elif kind == "plan":
            yield Row(seq, seq, (("plan", MUTED),), margin=(INDENT,))
            for number, step in enumerate(msg["entries"]):
                spans = (MARKS[_PLAN_MARKS[step["status"]]], (one_line(step["content"], 300), ""))
                yield Row((seq, number), seq, spans, margin=(INDENT, INDENT))
        elif kind == "task_update":
            yield Row(seq, seq, (MARKS[msg["status"]], (msg["summary"], MUTED)), margin=(INDENT,))
        elif event := describe_event(record, self._host):
            yield from text_rows(seq, seq, event[0], (INDENT,), event[1])


def _subject(record: Json) -> str:
    match record["kind"]:
        case "task_update":
            return str(record["msg"]["id"])
        case "user_message":
            return provenance(record).get("taskId") or ""
        case "plan":
            return f"plan {record['turnId']}"
    return ""


def _markdown_of(message: Message) -> list[MarkdownChunk]:
    first, through = message.entries[0], message.entries[-1].last_seq
    if first.markdown_cache is None or first.markdown_cache[0] != through:
        runs = ((entry.seq, entry.text) for entry in message.entries)
        first.markdown_cache = through, markdown_chunks(runs)
    return first.markdown_cache[1]


def _beginning(message: Message) -> str:
    return one_line("".join(entry.text for entry in message.entries[:3]), 200)


def _trigger(record: Json) -> str:
    return str(record["msg"].get("trigger", "")).replace("_", " ")


def _nested(rows: list[Row]) -> list[Row]:
    return [row._replace(margin=(INDENT, _RULE, *row.margin), spaced=False) for row in rows]
