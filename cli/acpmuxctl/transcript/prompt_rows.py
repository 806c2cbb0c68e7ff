"""The rows of a prompt: the person's, an agent's message, a notice or a digest."""

from collections.abc import Container, Hashable, Iterator, Mapping
from dataclasses import dataclass

from acpmuxctl.transcript.call_details import MARKS
from acpmuxctl.transcript.records import (
    clock,
    describe_delivery,
    is_news_of_child,
    prompt_text,
    provenance,
)
from acpmuxctl.transcript.rows import (
    AGENT,
    INDENT,
    MUTED,
    PERSON,
    URGENT,
    DigestPartKey,
    Row,
    Span,
    text_rows,
    with_margin,
)
from acpmuxctl.wire import Json
from acpmuxd.common.text import count, one_line

_SHOWN_LINES = 8
_SHOWN_CHARACTERS = 800
_CLASSES = {
    "block": ("block", URGENT),
    "question": ("question", "bold yellow"),
    "result": ("result", "bold"),
    "fyi": ("FYI", "bold"),
}
_SENDERS_SHOWN_UNASKED = 4
_NEWS: Span = ("! ", "bold yellow")


@dataclass(slots=True, frozen=True)
class FoldState:
    """Which rows the person has opened or closed, and the fetched texts of digests' parts."""

    toggled: Container[Hashable]
    digest_parts: Mapping[str, str]

    def is_open(self, key: Hashable, at_first: bool = False) -> bool:
        return (key in self.toggled) != at_first


def prompt_rows(record: Json, folds: FoldState) -> list[Row]:
    source = provenance(record)
    if record["msg"].get("continues"):
        return list(_folded(record, folds, ("the cut turn continues", MUTED)))
    if source.get("kind") == "notice":
        mark = _NEWS if is_news_of_child(record) else MARKS[source.get("status") or "unfinished"]
        return list(_folded(record, folds, mark, (source["title"], "bold")))
    bar = ("▌ ", AGENT if record["msg"]["fromAgent"] else PERSON)
    if source.get("kind") == "inbox_digest":
        return with_margin(bar, list(_digest(record, source, folds)))
    return with_margin(bar, list(_message(record, source, folds)))


def _heading(record: Json, *spans: Span) -> Row:
    msg = record["msg"]
    notes = ["steer"] * msg["steer"] + [f"attempt {msg['attempt']}"] * (msg["attempt"] > 1)
    spans += tuple((f" · {note}", MUTED) for note in (describe_delivery(record), *notes) if note)
    return Row(record["seq"], record["seq"], spans, aside=clock(record), spaced=True)


def _message(record: Json, source: Json, folds: FoldState) -> Iterator[Row]:
    seq, text = record["seq"], prompt_text(record).strip("\n")
    if sender := record["msg"]["fromAgent"]:
        # Always with its class, so that a sender called "you" cannot pass for the person.
        name, style = _CLASSES[source.get("class", "result")]
        yield _heading(record, (sender, f"bold {AGENT}"), (" · ", MUTED), (name, style))
    else:
        yield _heading(record, ("you", f"bold {PERSON}"))
    start = "\n".join(text[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
    if start == text:
        yield from text_rows(seq, seq, text, ())
        return
    is_open = folds.is_open((seq, "all"))
    yield Row((seq, "all"), seq, ((count(len(text), "character"), MUTED),), is_open=is_open)
    yield from text_rows(seq, seq, text if is_open else start + "…", ())


def _folded(record: Json, folds: FoldState, *title: Span) -> Iterator[Row]:
    """Yields a prompt that the hub wrote: one line, which opens to its text."""
    seq = record["seq"]
    is_open = folds.is_open(seq)
    yield _heading(record, *title)._replace(is_open=is_open)
    if is_open:
        yield from text_rows(seq, seq, prompt_text(record), (INDENT, ("│ ", MUTED)))


def _digest(record: Json, source: Json, folds: FoldState) -> Iterator[Row]:
    seq, parts = record["seq"], source["parts"]
    groups: dict[str, dict[str, list[Json]]] = {name: {} for name in _CLASSES}
    for part in parts:
        groups[part["class"]].setdefault(part["from"], []).append(part)
    senders = count(len({part["from"] for part in parts}), "sender")
    title = ("inbox digest", f"bold {AGENT}")
    yield _heading(record, title, (f" · {count(len(parts), 'message')} from {senders}", ""))
    for name, by_sender in groups.items():
        if not by_sender:
            continue
        noun, style = _CLASSES[name]
        is_open = folds.is_open((seq, name), len(by_sender) <= _SENDERS_SHOWN_UNASKED)
        spans = [(count(source["counts"][name], noun), style)]
        if not is_open:
            names = ", ".join(f"{_name(sent)} {len(sent)}" for sent in by_sender.values())
            spans.append((f"  {one_line(names, 300)}", MUTED))
        yield Row((seq, name), seq, tuple(spans), is_open=is_open)
        for address, sent in by_sender.items() if is_open else ():
            yield from with_margin(INDENT, list(_sender((seq, name, address), seq, sent, folds)))


def _name(sent: list[Json]) -> str:
    name: str = sent[-1]["fromName"]
    return name


def _sender(key: Hashable, seq: int, sent: list[Json], folds: FoldState) -> Iterator[Row]:
    copies: dict[str, list[Json]] = {}
    for part in sent:
        copies.setdefault(part.get("duplicateOf") or part["promptId"], []).append(part)
    name = (_name(sent), AGENT)
    if len(copies) == 1:
        yield from _part(seq, name, sent, folds)
        return
    spans = (name, (f"  {count(len(sent), 'message')}", MUTED))
    yield Row(key, seq, spans, is_open=folds.is_open(key))
    for same in copies.values() if folds.is_open(key) else ():
        received = (clock({"at": same[-1]["receivedAt"]}), MUTED)
        yield from with_margin(INDENT, list(_part(seq, received, same, folds)))


def _part(seq: int, label: Span, copies: list[Json], folds: FoldState) -> Iterator[Row]:
    key = DigestPartKey(seq, copies[-1]["promptId"], copies[-1]["bytes"])
    text, is_open = folds.digest_parts.get(key.prompt_id), folds.is_open(key)
    times = (f" (×{len(copies)})" if len(copies) > 1 else "", "")
    if is_open:
        about = (f"  promptId {key.prompt_id}", MUTED)
    elif text is None:
        about = (f"  {count(key.size, 'byte')}", MUTED)
    else:
        about = (f"  {one_line(text, 200)}", "")
    yield Row(key, seq, (label, times, about), is_open=is_open)
    if is_open:
        yield from text_rows(key, seq, "…" if text is None else text, (INDENT,))
