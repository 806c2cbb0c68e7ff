"""Runs `notify_command` for each stored ping, until it succeeds or an hour has passed.

What a ping is about reaches the command only through its environment.
"""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL
from contextlib import suppress
from functools import partial

from acpmuxd import journal
from acpmuxd.config import Config
from acpmuxd.hub import clock
from acpmuxd.hub.engine.pubsub import CommittedStep, PubSub
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.jobs import environment
from acpmuxd.process.job_spec import shell_argv
from acpmuxd.store.database import Database
from acpmuxd.store.deferred_work import PingRow

TIMEOUT_SECS = 30
AT_ONCE = 8
RETRY_DELAYS_SECS = (1, 5, 15, 60, 300)
RETRIED_FOR_MS = 3_600_000


class NotifyCommand:
    def __init__(
        self,
        database: Database,
        transactions: Transactions,
        config: Config,
        pubsub: PubSub,
        socket: str,
    ) -> None:
        self._database = database
        self._transactions = transactions
        self._config = config
        self._socket = socket
        self._running: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(AT_ONCE)
        pubsub.step_listeners.append(self._on_committed)

    def recover(self) -> None:
        """Starts each stored ping. It gets at least one try, however long no hub has run."""
        for ping in self._database.pings.all():
            self._start(ping, failures=0)

    def _on_committed(self, committed: CommittedStep) -> None:
        for ping in committed.pings:
            self._start(ping, failures=0)

    def _start(self, ping: PingRow, failures: int) -> None:
        task = asyncio.create_task(self._try(ping, failures))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _try(self, ping: PingRow, failures: int) -> None:
        async with self._slots:
            problem = await self._run(ping)
        is_retried = problem and clock.now() - ping.made_at < RETRIED_FOR_MS
        if is_retried:
            delay = RETRY_DELAYS_SECS[min(failures, len(RETRY_DELAYS_SECS) - 1)]
            asyncio.get_running_loop().call_later(delay, self._start, ping, failures + 1)
        else:
            self._transactions.retry_until_committed(partial(self._remove, ping))
            self._transactions.flush()
        sequel = "; it is tried again" if is_retried else "; given up" if problem else ""
        journal.event(
            "ping",
            f"{ping.chat_name}: notify_command {problem or 'ran'}{sequel}",
            warning=bool(problem),
            state="failed" if problem else "sent",
            reason=ping.event,
            session_name=ping.chat_name,
        )

    def _remove(self, ping: PingRow) -> None:
        with self._transactions.change(sync=False):
            self._database.pings.remove(ping.id)

    async def _run(self, ping: PingRow) -> str | None:
        """Runs the command once, and returns what went wrong. Each try reads the config anew."""
        self._config.refresh()
        if not (command := self._config.values.notify_command):
            return "is not set"
        env = environment.inheritable(None) | {
            "ACPMUX_SOCKET": self._socket,
            "ACPMUX_PING_ID": ping.id,
            "ACPMUX_EVENT": ping.event,
            "ACPMUX_SESSION_NAME": ping.chat_name,
            "ACPMUX_TEXT": ping.text,
        }
        try:
            return await _run_shell(command, env)
        except OSError as error:
            return f"could not start: {error.strerror}"


async def _run_shell(command: str, env: dict[str, str]) -> str | None:
    quiet = {"stdin": DEVNULL, "stdout": DEVNULL, "stderr": DEVNULL}
    process = await asyncio.create_subprocess_exec(
        *shell_argv(command, env),
        env=env,
        start_new_session=True,
        **quiet,  # type: ignore[arg-type]
    )
    try:
        code = await asyncio.wait_for(process.wait(), TIMEOUT_SECS)
    except TimeoutError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        return f"was killed after {TIMEOUT_SECS} s"
    return f"exited with code {code}" if code else None
