"""Runs `notify_command`. What it is about reaches it only through its environment."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL
from contextlib import suppress

from acpmuxd import journal
from acpmuxd.config import Config
from acpmuxd.hub import environment
from acpmuxd.hub.chats import Stored
from acpmuxd.process.job import shell_argv

TIMEOUT_SECS = 30
AT_ONCE = 8


class Pings:
    def __init__(self, config: Config, socket: str) -> None:
        self._config = config
        self._socket = socket
        self._running: set[asyncio.Task[None]] = set()
        self._turns = asyncio.Semaphore(AT_ONCE)

    def on_stored(self, stored: Stored) -> None:
        if not stored.step.pings:
            return
        self._config.refresh()
        if not (command := self._config.values.notify_command):
            return
        for ping in stored.step.pings:
            env = environment.inheritable(None) | {
                "ACPMUX_SOCKET": self._socket,
                "ACPMUX_EVENT": ping.event,
                "ACPMUX_SESSION_NAME": stored.step.chat.name,
                "ACPMUX_TEXT": ping.text,
            }
            task = asyncio.create_task(self._run(command, env))
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    async def _run(self, command: str, env: dict[str, str]) -> None:
        try:
            async with self._turns:
                problem = await _outcome(command, env)
        except OSError as error:
            problem = f"could not start: {error.strerror}"
        journal.event(
            "ping",
            f"{env['ACPMUX_SESSION_NAME']}: notify_command {problem or 'ran'}",
            warning=bool(problem),
            state="failed" if problem else "sent",
            reason=env["ACPMUX_EVENT"],
            session_name=env["ACPMUX_SESSION_NAME"],
        )


async def _outcome(command: str, env: dict[str, str]) -> str | None:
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
