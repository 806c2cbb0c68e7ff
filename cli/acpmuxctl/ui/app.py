"""The terminal UI's app: it lays out the panes, and routes keys and the hub's notifications."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from acpmuxctl.failure import Failure
from acpmuxctl.output.chat_state import brake_note
from acpmuxctl.remedies import resume_hint
from acpmuxctl.rpc.async_client import AsyncClient, Disconnected
from acpmuxctl.transcript.rows import BAD
from acpmuxctl.ui import bars
from acpmuxctl.ui.actions import Actions
from acpmuxctl.ui.composer import Composer
from acpmuxctl.ui.pager import Pager
from acpmuxctl.ui.request_panel import RequestPanel
from acpmuxctl.ui.sidebar import Sidebar
from acpmuxctl.ui.status_line import StatusLine
from acpmuxctl.ui.transcript_view import TranscriptView
from acpmuxctl.wire import Json


class AttachApp(App[None]):
    TITLE = "acpmux"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, action, priority=True)
        for key, action in {
            "ctrl+q": "quit",
            "ctrl+c": "interrupt",
            "ctrl+f": "focus('sidebar')",
            "ctrl+t": "focus('transcript')",
            "ctrl+r": "respond",
            "ctrl+x": "cancel",
            "ctrl+g": "drain",
            "pageup": "page(-1)",
            "pagedown": "page(1)",
            "escape": "back",
            "f1": "help",
        }.items()
    ]

    def __init__(self, client: AsyncClient, first: Json | None = None) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.client, self.actions = client, Actions(client)
        self.chats: dict[str, Json] = {first["sessionId"]: first} if first else {}
        self.sidebar = Sidebar(self.chats)
        self.transcript = TranscriptView()
        self.panel = RequestPanel()
        self.composer = Composer()
        self._heading = bars.Bar(
            "heading", lambda width: bars.heading(self.chat, client.host, width)
        )
        self._keys = bars.Bar("keys", lambda width: bars.keys(self._pane(), self.chat, width))
        self._status = StatusLine()

    @property
    def chat(self) -> Json | None:
        return self.chats.get(self.sidebar.current or "")

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield self.sidebar
            with Vertical(id="chat"):
                yield from (self._heading, self.transcript, self.panel, self._status, self.composer)
        yield self._keys

    def on_mount(self) -> None:
        self.client.on_notification, self.client.on_connection_change = (
            self._on_notification,
            self._connection_changed,
        )
        self._show(next(iter(self.chats), None))
        (self.composer if self.chat else self.sidebar).focus()
        self._status.say("\n".join(self.client.hub_warnings()), BAD)
        self._in_background(self._watch_chats)

    def on_unmount(self) -> None:
        self.client.on_notification, self.client.on_connection_change = (
            lambda *_: None,
            lambda: None,
        )
        if self.transcript.pager:
            self.transcript.pager.close()

    def _connection_changed(self) -> None:
        if outage := self.client.outage:
            self._status.warn(f"Reconnecting: {outage.message}. {outage.hint}")
            return
        self._status.warn("")
        self._in_background(self._watch_chats)
        if self.transcript.pager:
            self.transcript.pager.attach(visible=self.app_focus)

    async def _watch_chats(self) -> None:
        gone = set(self.chats)
        # `watch` subscribes and gives the first page, and `sessions` gives the rest.
        method, cursor = "_acpmux/watch", None
        with suppress(Disconnected):
            while method == "_acpmux/watch" or cursor:
                page = await self.client.call_once(method, cursor=cursor)
                self.chats.update((chat["sessionId"], chat) for chat in page["sessions"])
                gone -= {chat["sessionId"] for chat in page["sessions"]}
                method, cursor = "_acpmux/sessions", page.get("nextCursor")
            for chat_id in gone:
                self.chats.pop(chat_id, None)
            self._chats_changed()

    def _on_notification(self, method: str, params: Json) -> None:
        if method == "_acpmux/event" and self.transcript.pager:
            self.transcript.pager.add_live(params)
            if params["kind"] == "user_message" and self.actions.is_last_queued_prompt(
                params["msg"]
            ):
                self._status.say("")
        elif method == "_acpmux/session_changed":
            if params["session"]:
                self.chats[params["sessionId"]] = params["session"]
            else:
                self.chats.pop(params["sessionId"], None)
            self._chats_changed()
        elif method == "_acpmux/prompt_accepted":
            self.actions.accepted(params)

    def _chats_changed(self) -> None:
        if self.sidebar.current and self.chat is None:
            # No other chat is selected, or the next prompt could go to the wrong one.
            self._show(None)
            self._status.say("That chat was purged.", BAD)
            self.sidebar.focus()
        elif self.chat is None:
            self._show(None)
        self._status.show_brake(self._brake_text())
        had_keyboard = self.panel.has_focus_within
        shows_another = self.panel.show(self.chat["pendingPermissions"] if self.chat else [])
        if shows_another and had_keyboard:
            self.screen.set_focus(self.composer)
        for canvas in (self.sidebar, self._heading, self._keys):
            canvas.redraw_soon()

    def _brake_text(self) -> str:
        chat, host = self.chat, self.client.host
        if not chat or not (note := brake_note(chat, host)):
            return ""
        return note + resume_hint(chat.get("blockedBy"), chat["name"], host)

    def _show(self, chat_id: str | None) -> None:
        if left := self.transcript.pager:
            left.close()
            if left.chat_id in self.chats:
                self._in_background(partial(self.actions.detach, left.chat_id))
        self.sidebar.current = chat_id
        self.composer.switch_to(chat_id)
        self.composer.disabled = chat_id is None
        if chat_id is None:
            self.composer.placeholder = ""
            hint = "Choose a chat." if self.chats else "No chats yet. `acpmuxctl new` makes one."
            self.transcript.show(None, hint)
            return
        self.composer.placeholder = "Write a prompt"
        pager = Pager(self.client, chat_id, self.transcript.window_changed, self._report)
        self.transcript.show(pager, "Nothing has been said yet.")
        pager.attach(visible=self.app_focus)
        self._chats_changed()

    def _report(self, failure: Failure) -> None:
        self._status.say(f"{failure.message}. {failure.hint}", BAD)

    def _in_background(self, action: Callable[[], Awaitable[str | None]]) -> None:
        """Runs an action in the background, and shows its result or error in the status line."""

        async def run_and_report() -> None:
            try:
                if outcome := await action():
                    self._status.say(outcome)
            except Failure as failure:
                self._report(failure)

        self.run_worker(run_and_report)  # type: ignore[arg-type]

    def _pane(self) -> str:
        return (
            "request" if self.panel.has_focus_within else (self.focused and self.focused.id) or ""
        )

    def on_descendant_focus(self) -> None:
        if not self.sidebar.has_focus:
            self.sidebar.set_filter("")
        self._keys.redraw()

    def on_app_focus(self) -> None:
        if self.sidebar.current:
            self._in_background(partial(self.actions.view, self.sidebar.current, True))

    def on_app_blur(self) -> None:
        """Tells the hub that the chat is out of sight, so that it can become unread and ping."""
        if self.sidebar.current:
            self._in_background(partial(self.actions.view, self.sidebar.current, False))

    def on_sidebar_chosen(self, chosen: Sidebar.Chosen) -> None:
        if chosen.chat_id != self.sidebar.current and chosen.chat_id in self.chats:
            self._show(chosen.chat_id)
            self._status.say("")
        self.action_back()

    def on_composer_submitted(self, submitted: Composer.Submitted) -> None:
        async def send() -> str | None:
            try:
                return await self.actions.send(submitted.chat_id, submitted.text, submitted.steer)
            except Failure:
                self.composer.restore_draft(submitted.chat_id, submitted.text)
                raise

        self.transcript.action_end()
        self._status.say(
            "" if self.client.is_connected else "It will be sent once the hub is back."
        )
        self._in_background(send)

    def on_request_panel_answered(self, answered: RequestPanel.Answered) -> None:
        self.action_back()
        if chat_id := self.sidebar.current:
            self._in_background(
                partial(self.actions.respond, chat_id, answered.request_id, answered.answer)
            )

    def on_transcript_view_digest_part_wanted(
        self, wanted: TranscriptView.DigestPartWanted
    ) -> None:
        self._in_background(partial(wanted.pager.fetch_digest_part, wanted.prompt_id))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action in ("quit", "interrupt") or not isinstance(self.screen, bars.Help)

    def action_interrupt(self) -> None:
        """Clears the composer, as a shell would, or leaves if it is empty."""
        self.composer.clear() if self.composer.text else self.exit()

    def action_cancel(self) -> None:
        if self.sidebar.current:
            self._in_background(partial(self.actions.cancel, self.sidebar.current))

    def action_drain(self) -> None:
        if self.sidebar.current:
            self._in_background(partial(self.actions.drain, self.sidebar.current))

    def action_respond(self) -> None:
        if self.panel.request:
            self.panel.focus_choices()

    def action_page(self, direction: int) -> None:
        if self.panel.has_focus_within:
            details = self.panel.details
            lines = direction * max(1, details.size.height - 1)
            details.scroll_relative(y=lines, animate=False, immediate=True)
        elif self.sidebar.has_focus:
            self.sidebar.action_move(direction * (self.sidebar.size.height - 3))
        else:
            self.transcript.scroll_lines(direction * max(1, self.transcript.size.height - 2))

    def action_back(self) -> None:  # type: ignore[override]
        self.sidebar.set_filter("")
        self.screen.set_focus(self.composer if self.chat else self.sidebar)

    def action_help(self) -> None:
        self.push_screen(bars.Help())
