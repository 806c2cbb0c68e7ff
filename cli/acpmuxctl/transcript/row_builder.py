"""A window's records as rows. It keeps no state, so a page may begin or end anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from acpmuxctl.transcript import call_details
from acpmuxctl.transcript.call_details import MARKS
from acpmuxctl.transcript.markdown_chunks import Piece, markdown_pieces
from acpmuxctl.transcript.prompt_rows import Unfolded, prompt_rows
from acpmuxctl.transcript.records import clock, ends_turn, event, provenance
from acpmuxctl.transcript.rows import INDENT, MUTED, OWN_TURN, Row, Span, text_rows
from acpmuxctl.transcript.tool_calls import CALL_KINDS, Call, Calls
from acpmuxctl.transcript.window import CHUNKS, Entry
from acpmuxctl.wire import Json
from acpmuxd.common.text import count, one_line

_RULE: Span = ("│ ", MUTED)
_PLAN_MARKS = {"completed": "ok", "in_progress": "running", "pending": "unfinished"}
# The hub notes these whenever they happen, which may be in the middle of a word.
_ASIDES = ("task_update", "remark", "chat_changed")
_DEEPEST_SUBAGENT = 8


@dataclass(slots=True)
class _Speech:
    turn_id: str | None
    runs: list[Entry] = field(default_factory=list)

    @property
    def is_thought(self) -> bool:
        return bool(self.runs[0].record["kind"] == "agent_thought_chunk")

    def pieces(self) -> list[Piece]:
        first, through = self.runs[0], self.runs[-1].last_seq
        if first.pieces is None or first.pieces[0] != through:
            first.pieces = through, markdown_pieces((run.seq, run.text) for run in self.runs)
        return first.pieces[1]

    def beginning(self) -> str:
        return one_line("".join(run.text for run in self.runs[:3]), 200)


@dataclass(slots=True)
class _Record:
    turn_id: str | None
    record: Json


_Item = _Speech | Call | _Record


def _items(entries: list[Entry]) -> list[_Item]:
    """Chunks joined to their message, and a call's later news to the call."""
    items: list[_Item] = []
    speech: _Speech | None = None
    known = Calls()
    for entry in entries:
        kind, turn_id = entry.record["kind"], entry.record["turnId"]
        if kind in CHUNKS:
            if speech is None or not speech.runs[-1].continues_with(entry):
                items.append(speech := _Speech(turn_id))
            speech.runs.append(entry)
        elif kind in CALL_KINDS:
            if call := known.add(entry.record):
                items.append(call)
                speech = None
        else:
            items.append(_Record(turn_id, entry.record))
            speech = speech if kind in _ASIDES else None
    return items


class Outline:
    def __init__(self, entries: list[Entry], unfolded: Unfolded) -> None:
        self._unfolded = unfolded
        self._by_parent: dict[str | None, list[Entry]] = {}
        self._ends: dict[str | None, Json] = {}
        self._last_word: dict[str, int] = {}
        """The seq of the newest record about each task and each turn's plan; only that is drawn."""
        for entry in entries:
            self._by_parent.setdefault(entry.parent, []).append(entry)
            if ends_turn(entry.record):
                self._ends[entry.record["turnId"]] = entry.record
            elif subject := _subject(entry.record):
                self._last_word[subject] = entry.seq

    def rows(self) -> list[Row]:
        rows: list[Row] = []
        items = _items(self._by_parent.get(None, []))
        for end, group in groupby(items, self._quiet_end):
            members = list(group)
            more = self._quiet_turn(end, members) if end else self._rows(members, 0)
            # Quiet turns in a row keep together.
            if end and rows and rows[-1].is_open is False and rows[-1].spans[0][1] == MUTED:
                more[0] = more[0]._replace(spaced=False)
            rows += more
        return rows

    def _quiet_end(self, item: _Item) -> Json | None:
        end = self._ends.get(item.turn_id)
        return end if end and end["msg"].get("quiet") else None

    def _quiet_turn(self, end: Json, items: list[_Item]) -> list[Row]:
        records = [item.record for item in items if isinstance(item, _Record)]
        titles = [title for record in records if (title := provenance(record).get("title"))]
        cause = _trigger(end) or one_line("; ".join(titles), 200) or "task notices"
        said = [i.beginning() for i in items if isinstance(i, _Speech) and not i.is_thought]
        text = f"quiet turn: {' '.join(said).strip() or 'no reply'} · {cause}"
        seq = _seq(items[0])
        is_open = self._unfolded.is_open(key := (end["seq"], "quiet"))
        row = Row(key, seq, ((text, MUTED),), is_open=is_open, aside=clock(end), spaced=True)
        return [row, *_inside(self._rows(items, 0))] if is_open else [row]

    def _rows(self, items: list[_Item], depth: int) -> list[Row]:
        rows: list[Row] = []
        in_list = False
        for item in items:
            if isinstance(item, _Speech):
                more = list(self._speech(item))
            elif isinstance(item, Call):
                more = list(self._call(item, depth))
            else:
                more = list(self._record(item.record))
            if more:
                # One-line rows stand together, and apart from what is said.
                if not more[0].spaced and not in_list:
                    more[0] = more[0]._replace(spaced=True)
                    in_list = True
                else:
                    in_list = not more[0].spaced
                rows += more
        return rows

    def _speech(self, speech: _Speech) -> Iterator[Row]:
        seq = speech.runs[0].seq
        if speech.is_thought:
            is_open = self._unfolded.is_open(seq)
            label = "thought" if is_open else f"thought: {speech.beginning()}"
            yield Row(seq, seq, ((label, "dim italic"),), is_open=is_open)
            if not is_open:
                return
        margin = (INDENT, _RULE) if speech.is_thought else ()
        for piece in speech.pieces():
            spaced = piece.begins_block and not speech.is_thought
            spans = ((piece.text, ""),)
            yield Row(piece[:2], piece.seq, spans, "markdown", margin, spaced=spaced)

    def _call(self, call: Call, depth: int) -> Iterator[Row]:
        seq, is_open = call.seq, self._unfolded.is_open(call.seq)
        steps = self._by_parent.get(call.fields.get("toolCallId", ""), [])
        summary = call.summary() or (count(len(steps), "step") if steps else "")
        mark = MARKS[call.state(turn_is_over=call.turn_id in self._ends)]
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
            inner = _inside(self._rows(_items(steps), depth + 1))
            yield from (row._replace(seq=seq) for row in inner)

    def _record(self, record: Json) -> Iterator[Row]:
        kind, msg, seq = record["kind"], record["msg"], record["seq"]
        if kind == "user_message":
            yield from prompt_rows(record, self._unfolded)
        elif self._last_word.get(_subject(record), seq) != seq:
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
        elif said := event(record):
            yield from text_rows(seq, seq, said[0], (INDENT,), said[1])


def _subject(record: Json) -> str:
    match record["kind"]:
        case "task_update":
            return str(record["msg"]["id"])
        case "user_message":
            return provenance(record).get("taskId") or ""
        case "plan":
            return f"plan {record['turnId']}"
    return ""


def _seq(item: _Item) -> int:
    if isinstance(item, _Record):
        return int(item.record["seq"])
    return item.seq if isinstance(item, Call) else item.runs[0].seq


def _trigger(record: Json) -> str:
    return str(record["msg"].get("trigger", "")).replace("_", " ")


def _inside(rows: list[Row]) -> list[Row]:
    return [row._replace(margin=(INDENT, _RULE, *row.margin), spaced=False) for row in rows]
