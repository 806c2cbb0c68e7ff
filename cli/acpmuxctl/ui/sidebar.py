"""The list of chats, those that need the person first. Typing filters it."""

import re
from functools import cache
from typing import ClassVar

from rich.style import Style
from textual import events, on
from textual.binding import BindingType
from textual.message import Message
from textual.strip import Strip

from acpmuxctl.output.chat_state import brake_note
from acpmuxctl.transcript.rows import BAD, GOOD, MUTED, PERSON, URGENT, Span
from acpmuxctl.ui.base_widgets import Canvas, KeepsKeyOrder
from acpmuxctl.ui.drawing import line
from acpmuxctl.wire import Json
from acpmuxd.common.text import count, one_line
from acpmuxd.common.wire import shown_state

_MARKS = {
    "running": ("● ", GOOD),
    "stalled": ("● ", BAD),
    "blocked": ("■ ", "yellow"),
    "idle": ("○ ", MUTED),
    "closed": ("× ", MUTED),
    "failed": ("✗ ", BAD),
}
_LONGEST_NAME = 18
_HEAD_LINES = 1


def _mark(chat: Json) -> Span:
    if chat["needsPerson"]:
        return "! ", URGENT
    return _MARKS.get(shown_state(chat), _MARKS["idle"])


def _urgency(chat: Json) -> tuple[bool, bool, bool, str]:
    place = _alphabetical(chat["name"])
    return not chat["needsPerson"], not chat["unread"], chat["status"] == "closed", place


@cache
def _alphabetical(name: str) -> str:
    """Returns a sort key that puts worker-9 before worker-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())


def _matches(chat: Json, wanted: str) -> bool:
    texts = (chat["name"], chat["status"], shown_state(chat), chat["preview"])
    brakes = (chat.get("blockedBy") or "", "paused" * chat.get("paused", False))
    return any(wanted in text.casefold() for text in texts + brakes)


def _preview(chat: Json) -> Span:
    if requests := chat["pendingPermissions"]:
        return one_line(f"asks: {requests[0]['title']}", 100), BAD
    if note := brake_note(chat, None):
        return one_line(note, 100), "yellow"
    if chat["problem"]:
        return one_line(chat["problem"], 100), BAD
    return chat["preview"], "" if chat["unread"] else MUTED


class Sidebar(KeepsKeyOrder, Canvas, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("up", "move(-1)"),
        ("down", "move(1)"),
        ("home", "move(-1000000)"),
        ("end", "move(1000000)"),
        ("enter", "choose"),
        ("backspace", "erase"),
    ]

    class Chosen(Message):
        def __init__(self, chat_id: str) -> None:
            super().__init__()
            self.chat_id = chat_id

    def __init__(self, chats: dict[str, Json]) -> None:
        super().__init__("sidebar")
        self._chats = chats
        self.current: str | None = None
        self.cursor: str | None = None
        self.filter = ""
        self._first = 0
        self._ids_by_line: list[str] = []

    def listed(self) -> list[Json]:
        """Returns the chats that match the filter, those that match by name first."""
        wanted = self.filter.casefold()
        chats = sorted(self._chats.values(), key=_urgency)
        if not wanted:
            return chats
        found = [chat for chat in chats if _matches(chat, wanted)]
        return sorted(found, key=lambda chat: wanted not in chat["name"].casefold())

    def compose_lines(self) -> list[Strip]:
        chats, (width, height) = self.listed(), self.size
        room = height - _HEAD_LINES
        is_roomy = 2 * len(chats) <= room
        # Without the keyboard it shows its top, where those that need the person are.
        index = self._cursor_index(chats) if self.has_focus else None
        if len(chats) > room:
            room -= 1
        if index is not None:
            self._first = max(min(self._first, index), index - room + 1)
        self._first = max(0, min(self._first, len(chats) - room))
        shown = chats[self._first : self._first + room]
        name_width = min(_LONGEST_NAME, max((len(chat["name"]) for chat in shown), default=0))
        lines, self._ids_by_line = [self._head(len(chats), width)], []
        for number, chat in enumerate(shown, self._first):
            strips = self._entry(chat, width, None if is_roomy else name_width)
            if number == index:
                strips[0] = Strip([s._replace(style=Style(reverse=True)) for s in strips[0]])
            lines += strips
            self._ids_by_line += [chat["sessionId"]] * len(strips)
        if len(shown) < len(chats):
            below = len(chats) - self._first - len(shown)
            more = [f"↑ {self._first}"] * bool(self._first) + [f"↓ {below}"] * bool(below)
            lines.append(line(((f"   {'  '.join(more)} more", MUTED),), width))
        return lines

    def _head(self, listed: int, width: int) -> Strip:
        if self.filter:
            spans = ((" filter: ", MUTED), (self.filter, "bold"))
            return line(spans, width, ((f"{listed} of {len(self._chats)}", MUTED),))
        needy = sum(chat["needsPerson"] for chat in self._chats.values())
        aside = f"{needy} {'needs' if needy == 1 else 'need'} you" if needy else ""
        return line(((f" {count(listed, 'chat')}", "bold"),), width, ((aside, URGENT),))

    def _entry(self, chat: Json, width: int, name_width: int | None) -> list[Strip]:
        """Returns a chat's two lines, or with a `name_width` its one line."""
        is_current = chat["sessionId"] == self.current
        bar = ("▌" if is_current else " ", PERSON)
        style = "bold" if chat["unread"] or is_current else MUTED * (chat["status"] == "closed")
        name = (bar, _mark(chat), (chat["name"], style), ("*" * chat["unread"], "bold cyan"))
        queued = str(chat["queued"]) if chat["queued"] else ""
        if name_width is None:
            depth = ((queued and f"{queued} queued", "yellow"),)
            return [line(name, width, depth), line((bar, ("  ", ""), _preview(chat)), width)]
        gap = (" " * max(1, name_width + 2 - len(chat["name"]) - chat["unread"]), "")
        return [line((*name, gap, _preview(chat)), width, ((queued and f"+{queued}", "yellow"),))]

    def _cursor_index(self, chats: list[Json]) -> int:
        return next((n for n, chat in enumerate(chats) if chat["sessionId"] == self.cursor), 0)

    def set_filter(self, text: str) -> None:
        self.filter, self.cursor, self._first = text, None if text else self.current, 0
        self.redraw()

    def action_move(self, by: int) -> None:
        if chats := self.listed():
            index = max(0, min(len(chats) - 1, self._cursor_index(chats) + by))
            self.cursor = chats[index]["sessionId"]
            self.redraw()

    def action_choose(self) -> None:
        if chats := self.listed():
            self.post_message(self.Chosen(chats[self._cursor_index(chats)]["sessionId"]))

    def action_erase(self) -> None:
        self.set_filter(self.filter[:-1])

    @on(events.Key)
    def _extend_filter(self, event: events.Key) -> None:
        if event.is_printable and event.character:
            event.stop()
            self.set_filter(self.filter + event.character)

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at and 0 <= at.y - _HEAD_LINES < len(self._ids_by_line):
            self.post_message(self.Chosen(self._ids_by_line[at.y - _HEAD_LINES]))

    def on_mouse_scroll_up(self) -> None:
        self._turn_wheel(-1)

    def on_mouse_scroll_down(self) -> None:
        self._turn_wheel(1)

    def _turn_wheel(self, by: int) -> None:
        if self.has_focus:
            self.action_move(by)
        else:
            self._first += by
            self.redraw()
