"""The event loop's timers, kept in line with those that the chats have stored."""

import asyncio
from functools import partial

from acpmuxd.core.chat import Timer, TimerName
from acpmuxd.core.transitions import on_timer
from acpmuxd.hub import clock
from acpmuxd.hub.engine.pubsub import CommittedStep, PubSub
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions


class Timers:
    def __init__(self, transactions: Transactions, steps: Steps, pubsub: PubSub) -> None:
        self._transactions = transactions
        self._steps = steps
        self._loop = asyncio.get_running_loop()
        self._armed: dict[str, dict[TimerName, tuple[Timer, asyncio.TimerHandle]]] = {}
        pubsub.step_listeners.append(self._on_committed)

    def _on_committed(self, committed: CommittedStep) -> None:
        chat = committed.step.chat
        armed = self._armed.pop(chat.id, {})
        for name, (timer, handle) in list(armed.items()):
            if committed.timers.get(name) != timer:
                handle.cancel()
                del armed[name]
        for name, timer in committed.timers.items():
            if name not in armed:
                # From here on the wait is on the monotonic clock.
                wait_ms = max(0, min(timer.due - clock.now(), timer.delay))
                fire = partial(self._fire, chat.id, name, timer)
                armed[name] = (
                    timer,
                    self._loop.call_later(
                        wait_ms / 1000, self._transactions.retry_until_committed, fire
                    ),
                )
        if armed:
            self._armed[chat.id] = armed

    def _fire(self, chat_id: str, name: TimerName, timer: Timer) -> None:
        loaded = self._steps.find(chat_id)
        if loaded and loaded.chat.timers.get(name) == timer:
            with self._steps.step(chat_id) as step:
                on_timer(step, name)
