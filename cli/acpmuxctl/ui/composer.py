"""The text box in which the person writes prompts. Each chat keeps its own draft."""

from typing import ClassVar

from textual import events
from textual.binding import BindingType
from textual.message import Message
from textual.widgets import TextArea

from acpmuxctl.ui.base_widgets import KeepsKeyOrder
from acpmuxd.common.text import printable


class Composer(KeepsKeyOrder, TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("enter", "submit(False)"),
        ("ctrl+s", "submit(True)"),
        ("ctrl+j,shift+enter,alt+enter", "new_line"),
    ]

    class Submitted(Message):
        def __init__(self, chat_id: str, text: str, steer: bool) -> None:
            super().__init__()
            self.chat_id, self.text, self.steer = chat_id, text, steer

    def __init__(self) -> None:
        super().__init__(id="composer", highlight_cursor_line=False)
        self.cursor_blink = False  # Blinking would wake an idle UI twice a second.
        self._chat_id: str | None = None
        self._drafts: dict[str | None, str] = {}

    def switch_to(self, chat_id: str | None) -> None:
        self._drafts[self._chat_id] = self.text
        self._chat_id = chat_id
        self._set(self._drafts.pop(chat_id, ""))

    def restore_draft(self, chat_id: str, text: str) -> None:
        """Puts a prompt that the hub refused back in front of its chat's draft."""
        if chat_id == self._chat_id:
            self._set(f"{text}\n{self.text}".rstrip("\n"))
        else:
            self._drafts[chat_id] = f"{text}\n{self._drafts.get(chat_id, '')}".rstrip("\n")

    def _set(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self.move_cursor(self.document.end)

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_submit(self, steer: bool) -> None:
        if self._chat_id and self.text.strip():
            self.post_message(self.Submitted(self._chat_id, self.text, steer))
            self.clear()

    def on_paste(self, event: events.Paste) -> None:
        event.text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))
