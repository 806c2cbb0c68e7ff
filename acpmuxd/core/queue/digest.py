"""The text and provenance of an inbox digest, within its size limits."""

from collections import Counter
from dataclasses import dataclass

from acpmuxd.common.text import count, one_line
from acpmuxd.common.types import Json, MessageClass
from acpmuxd.core.queue.order import by_rank
from acpmuxd.core.queue.prompts import Prompt

MAX_BYTES = 320 * 1024
WHOLE_BYTES = 128 * 1024
MAX_MESSAGES = 10_000
"""Copies fold into no text at all, yet each one is a line of provenance."""
EXCERPT_CHARACTERS = 400
FYI_CHARACTERS = 160
_FRAME_BYTES = 512
"""Room for the count line and the section headings."""

CLASSES: tuple[MessageClass, ...] = ("block", "question", "result", "fyi")
_TITLES = {"block": "Blocks", "question": "Questions", "result": "Results", "fyi": "FYIs"}


@dataclass(slots=True, frozen=True)
class Digest:
    text: str
    messages: list[Prompt]
    """The messages that the digest contains, in queue order."""
    provenance: Json | None
    remaining: int
    """How many messages did not fit."""


@dataclass(slots=True)
class _Part:
    """One text from one address, and every message that said it, oldest first."""

    address: str | None
    text: str
    copies: list[Prompt]
    message_class: MessageClass = "fyi"
    shown: str = ""

    def heading(self) -> str:
        newest, times = self.copies[-1], len(self.copies)
        attempt = f", attempt: {newest.returns + 1}" if newest.returns else ""
        folded = f" (×{times})" if times > 1 else ""
        return f"{newest.sender.name} (promptId {newest.id}{attempt}){folded}"

    def whole(self) -> str:
        return f"### {self.heading()}\n{_quoted(self.text)}"

    def first_line(self) -> tuple[str, bool]:
        """Returns the text's first line, and whether that is all of it."""
        text = self.text.strip()
        line = next(iter(text[:FYI_CHARACTERS].splitlines()), "")
        return line, line == text

    def short(self) -> str:
        pointer = f"[full text: promptId {self.copies[-1].id}]"
        if self.message_class == "fyi":
            line, is_all = self.first_line()
            return f"- {self.heading()}: > {line}" + ("" if is_all else f"… {pointer}")
        if len(self.text) <= EXCERPT_CHARACTERS:
            return self.whole()
        return f"### {self.heading()}\n{_quoted(self.text[:EXCERPT_CHARACTERS])}…\n{pointer}"


def _quoted(text: str) -> str:
    # splitlines knows every character that a reader might take for a line break.
    return "> " + "\n> ".join(text.splitlines())


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def _fold(messages: list[Prompt]) -> list[_Part]:
    """Groups identical texts from one sender."""
    parts: dict[tuple[str | None, str], _Part] = {}
    for message in messages:
        key = message.sender.address, message.text
        if (part := parts.get(key)) is None:
            part = parts[key] = _Part(*key, [])
        part.copies.append(message)
        part.message_class = min(part.message_class, message.class_or_default, key=CLASSES.index)
    return list(parts.values())


class _Budget:
    """The bytes that are left: in all, and for texts that are shown whole."""

    def __init__(self) -> None:
        self.total = MAX_BYTES - _FRAME_BYTES
        self.whole = WHOLE_BYTES

    def show(self, part: _Part, shown: str) -> bool:
        growth = _bytes(shown) + 1 - (_bytes(part.shown) + 1 if part.shown else 0)
        if growth > self.total:
            return False
        self.total -= growth
        part.shown = shown
        return True

    def show_whole(self, part: _Part) -> bool:
        size = _bytes(part.text)
        if size > self.whole or not self.show(part, part.whole()):
            return False
        self.whole -= size
        return True


def _choose(parts: list[_Part], automatic: bool) -> list[_Part]:
    """Gives each part that fits its whole or short text, the most urgent first. Returns those."""

    def urgency(part: _Part) -> tuple[bool, int]:
        # Held messages alone must never fill the hub's own drain, or a failing turn would spin.
        all_held = automatic and all(copy.held for copy in part.copies)
        return all_held, min(CLASSES.index(part.message_class), 2)

    room, places = _Budget(), MAX_MESSAGES
    for part in sorted(parts, key=urgency):
        whole = part.message_class != "fyi"
        del part.copies[places:]
        if not (places and ((whole and room.show_whole(part)) or room.show(part, part.short()))):
            break
        places -= len(part.copies)
    chosen = [part for part in parts if part.shown]
    if automatic:
        for part in chosen:
            if part.message_class == "fyi" and not part.first_line()[1]:
                room.show_whole(part)
    return chosen


def _section(parts: list[_Part], message_class: MessageClass) -> list[_Part]:
    """Returns one class's parts in the order in which they are shown."""
    by_oldest_copy = [part for part in parts if part.message_class == message_class]
    # Of "red", "green", "red", the last word must be "red".
    section = sorted(by_oldest_copy, key=lambda part: part.copies[-1].rank)
    if message_class != "result":
        return section
    by_sender: dict[str | None, list[_Part]] = {part.address: [] for part in by_oldest_copy}
    for part in section:
        by_sender[part.address].append(part)
    return [part for results in by_sender.values() for part in results]


def _provenance_of(part: _Part) -> list[Json]:
    newest, size = part.copies[-1], _bytes(part.text)
    return [
        {
            "promptId": copy.id,
            "from": copy.sender.address,
            "fromName": copy.sender.name,
            "class": copy.class_or_default,
            "receivedAt": copy.queued_at,
            "bytes": size,
            **({} if copy is newest else {"duplicateOf": newest.id}),
        }
        for copy in part.copies
    ]


def render(digest_id: str, messages: list[Prompt], automatic: bool) -> Digest:
    """Returns the digest of `messages`, which are in queue order. Any that do not fit are left."""
    parts = _choose(_fold(messages), automatic)
    if not parts:
        return Digest("", [], None, 0)
    taken = sorted((copy for part in parts for copy in part.copies), key=by_rank)
    tally = Counter(message.class_or_default for message in taken)
    senders = len({message.sender.address for message in taken})
    remaining = len(messages) - len(taken)
    failed = sum((message.provenance or {}).get("status") == "failed" for message in taken)
    failed_tasks = f"; {count(failed, 'task')} failed" if failed else ""
    lines = [
        f"Inbox digest: {count(len(taken), 'message')} from {count(senders, 'sender')} "
        f"({', '.join(f'{tally[name]} {name}' for name in CLASSES if tally[name])})"
        f"{failed_tasks}"
        f"{f'; {remaining} more wait' if remaining else ''}. "
        "Read any part whole with message_read {promptId}."
    ]
    listed: list[Json] = []
    for name in CLASSES:
        if section := _section(parts, name):
            lines.append(f"\n## {_TITLES[name]}")
            lines.extend(part.shown for part in section)
            listed.extend(entry for part in section for entry in _provenance_of(part))
    provenance = {
        "kind": "inbox_digest",
        "digestId": digest_id,
        "parts": listed,
        "counts": {name: tally[name] for name in CLASSES},
    }
    return Digest("\n".join(lines), taken, provenance, remaining)


def preview_line(provenance: Json) -> str:
    names = list(dict.fromkeys(part["fromName"] for part in provenance["parts"]))
    senders = ", ".join(one_line(name, 24) for name in names[:3])
    more = f" +{len(names) - 3}" if len(names) > 3 else ""
    return f"{senders}{more}: inbox digest of {count(len(provenance['parts']), 'message')}"
