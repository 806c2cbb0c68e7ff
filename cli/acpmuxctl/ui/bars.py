"""The chat's heading, the line of keys, and the page that explains them all."""

from collections.abc import Callable
from typing import ClassVar

from rich.cells import cell_len
from rich.table import Table
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Static

from acpmuxctl.transcript.rows import BAD, GOOD, MUTED, PERSON, URGENT, Span
from acpmuxctl.ui.base_widgets import Canvas
from acpmuxctl.ui.drawing import line
from acpmuxctl.wire import Json
from acpmuxd.common.text import count
from acpmuxd.common.wire import shown_state

_KEY_STYLE = f"bold {PERSON}"
_STATE_STYLES = {
    "running": GOOD,
    "waiting": URGENT,
    "stalled": URGENT,
    "blocked": "yellow",
    "failed": BAD,
}
_KEYS_BY_FOCUS = {
    "sidebar": ["↑↓ choose", "enter show", "a-z filter", "esc back", "tab next pane"],
    "transcript": ["↑↓ move", "enter open", "home start", "end latest", "esc back"],
    "request": ["↑↓ choose", "enter answer", "esc back", "pgdn read on", "1-9 answer"],
}
_HELP = {
    "tab": "next pane; shift+tab goes back",
    "ctrl+f": "chats: type to filter, enter to show one",
    "ctrl+t": "transcript: ↑↓ to move, enter to open a row",
    "pgup pgdn": "scroll; in the transcript also home and end",
    "ctrl+r": "respond to a permission request or question",
    "esc": "back to the composer",
    "enter": "send; the prompt waits if a turn runs",
    "ctrl+s": "steer: send into the running turn",
    "ctrl+j": "new line",
    "ctrl+x": "cancel the running turn",
    "ctrl+g": "digest the inbox: all agent messages as one prompt",
    "ctrl+q": "leave; agents and tasks run on",
    "": "",
    "! ● ■ ○ ✗ ×": "needs you, running, blocked, idle, failed, closed",
    "* +3": "unread, three prompts queued",
}


class Bar(Canvas):
    def __init__(self, id: str, compose_line: Callable[[int], Strip]) -> None:
        super().__init__(id)
        self._compose_line = compose_line

    def compose_lines(self) -> list[Strip]:
        return [self._compose_line(self.size.width)]


def heading(chat: Json | None, host: str | None, width: int) -> Strip:
    if chat is None:
        return line((("acpmux", "bold"),), width)
    word = shown_state(chat)
    state: list[Span] = [(word, _STATE_STYLES.get(word, MUTED))]
    if brake := chat.get("blockedBy") or (chat.get("paused") and word != "closed" and "paused"):
        state += [(" · ", MUTED), (brake, "yellow")]
    if chat["queued"]:
        state += [(" · ", MUTED), (f"{chat['queued']} queued", "yellow")]
    if chat["runningTasks"]:
        state += [(" · ", MUTED), (count(chat["runningTasks"], "task"), "cyan")]
    harness = "/".join(filter(None, (chat["harness"], chat["model"])))
    name = f"{host}:{chat['name']}" if host else chat["name"]
    title = ((name, "bold"), (f"  {harness} · {chat['policy']} ", MUTED))
    room = width - sum(cell_len(text) for text, _ in (*title, *state)) - 1
    return line((*title, ("─" * room, MUTED)), width, tuple(state))


def keys(focus: str, chat: Json | None, width: int) -> Strip:
    """Returns the line of the keys that do something now: the most useful, as many as fit."""
    useful = _KEYS_BY_FOCUS.get(focus)
    if useful is None:
        useful = ["^f chats"]
        if chat and chat["status"] in ("running", "waiting"):
            useful += ["^s steer", "^x cancel"]
        if chat and chat["queued"]:
            useful.append("^g digest")
        useful += ["^t transcript", "enter send", "^j new line", "pgup scroll"]
    if chat and chat["pendingPermissions"] and focus != "request":
        useful = ["^r respond", *useful]
    always = ["f1 help", "^q leave"]
    while useful and sum(len(key) + 2 for key in useful + always) >= width:
        useful = useful[:-1]
    return line(_key_spans(useful), width, _key_spans(always))


def _key_spans(keys: list[str]) -> tuple[Span, ...]:
    pairs = (key.split(" ", 1) for key in keys)
    return tuple(span for key, use in pairs for span in ((f" {key}", _KEY_STYLE), (f" {use} ", "")))


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape,f1,q,enter", "dismiss")]

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        table.add_column(style=_KEY_STYLE)
        for key, use in _HELP.items():
            table.add_row(key, use)
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = "Keys", "esc closes"
            yield Static(table)
