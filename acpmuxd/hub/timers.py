"""Keeps the event loop's timers in line with those that the chats have stored."""

import asyncio
from functools import partial

from acpmuxd.core.chat import Timer, TimerName
from acpmuxd.core.reactions import on_timer
from acpmuxd.hub import clock
from acpmuxd.hub.chats import Chats, Stored
from acpmuxd.hub.writer import Writer


class Timers:
    def __init__(self, writer: Writer, chats: Chats) -> None:
        self._writer = writer
        self._chats = chats
        self._loop = asyncio.get_running_loop()
        self._armed: dict[str, dict[TimerName, tuple[Timer, asyncio.TimerHandle]]] = {}

    def on_stored(self, stored: Stored) -> None:
        chat = stored.step.chat
        armed = self._armed.pop(chat.id, {})
        for name, (timer, handle) in list(armed.items()):
            if stored.timers.get(name) != timer:
                handle.cancel()
                del armed[name]
        for name, timer in stored.timers.items():
            if name not in armed:
                # From here on the wait is on the monotonic clock.
                wait_ms = max(0, min(timer.due - clock.now(), timer.delay))
                fire = partial(self._fire, chat.id, name, timer)
                armed[name] = (
                    timer,
                    self._loop.call_later(wait_ms / 1000, self._writer.persist, fire),
                )
        if armed:
            self._armed[chat.id] = armed

    def _fire(self, chat_id: str, name: TimerName, timer: Timer) -> None:
        opened = self._chats.find(chat_id)
        if opened and opened.chat.timers.get(name) == timer:
            with self._chats.step(chat_id) as step:
                on_timer(step, name)
