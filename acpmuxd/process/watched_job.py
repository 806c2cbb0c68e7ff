"""One job under supervision.

Every wake (inotify, the runner's pidfd, the launcher's report, a retry) leads to the same
`check_state`, and only the lock file decides, so wakes may be missed singly, repeated or reordered.
"""

import asyncio
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal, Protocol

from asyncinotify import Watch

from acpmuxd.common.fds import pidfd_open, pidfd_send_signal
from acpmuxd.core.exits import Exit, ExitReason
from acpmuxd.process.file_watcher import FileWatcher
from acpmuxd.process.job_folder import (
    Lock,
    cancel_before_start,
    read_crash_report,
    read_lock,
    remove_spec,
)
from acpmuxd.process.job_processes import has_ended, kill_orphans
from acpmuxd.process.job_spec import Job, boot_id
from acpmuxd.process.runner.layout import STDOUT
from acpmuxd.process.shutdown import ShutdownCheck
from acpmuxd.process.task_output import output_extent

RETRY_SECS = 0.2
FROM_OUTSIDE = "from outside acpmux, as by `systemctl --user stop`, `kill` or the end of a login"


class Listener(Protocol):
    """Receives the supervisor's reports about jobs."""

    def started(self, job: Job, pid: int) -> None:
        """Reports the command's pid. Repeated after a restart; skipped if the job has ended."""

    def output_ready(self, job: Job) -> None:
        """Reports that an agent's stdout may have grown."""

    def ended(self, job: Job, exit: Exit) -> None:
        """Reports a job's end.

        All output is in the files, and the supervisor has dropped the job.
        """


def _exit_now(reason: ExitReason, detail: str = "") -> Exit:
    code = 127 if reason == "start_failed" else None
    return Exit(code, None, reason, time.time_ns() // 1_000_000, detail)


class WatchedJob:
    def __init__(
        self,
        job: Job,
        files: FileWatcher,
        shutdown: ShutdownCheck,
        listener: Listener,
        forget: Callable[[str], None],
    ) -> None:
        self.job = job
        self.stopping = False
        self.runner_pid: int | None = None
        self._files = files
        self._shutdown = shutdown
        self._shutdown_check: Literal["none", "pending", "passed"] = "none"
        self._listener = listener
        self._forget = forget
        self._loop = asyncio.get_running_loop()
        self._closed = False
        self._launch_failure: str | None = None
        self._command_pid: int | None = None
        self._pidfd: int | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._folder_watch: Watch | None = None
        self._stdout_watch: Watch | None = None
        self._listens = job.kind == "agent"
        self._output_waiters: dict[asyncio.Future[None], int] = {}
        self.state_checked = asyncio.Event()
        self.output_read = asyncio.Event()
        """Set once the listener has read an agent's output and called `listen_to_output`."""
        if job.kind == "task":
            self.output_read.set()
        self._loop.call_soon(self._announce_output)
        self._loop.call_soon(self.check_state)

    def stop(self) -> None:
        self.stopping = True
        self._loop.call_soon(self.check_state)

    def listen_to_output(self, wanted: bool) -> None:
        self.output_read.set()
        if wanted == self._listens:
            return
        self._listens = wanted
        if wanted:
            self._loop.call_soon(self.check_state)
        elif self._stdout_watch is not None:
            self._files.remove(self._stdout_watch)
            self._stdout_watch = None

    def launch_ended(self, why: str) -> None:
        """Notes that no launch is pending. If no runner took the lock, the job fails with `why`."""
        self._launch_failure = self._launch_failure or why
        self._loop.call_soon(self.check_state)

    def find_runner(self) -> int | None:
        """Returns the runner's pid, even if `check_state` has not seen it yet."""
        if self.runner_pid is not None:
            return self.runner_pid
        lock = read_lock(self.job.folder)
        return lock.runner_pid if lock and lock.held else None

    async def wait_for_output(self, past_byte: int) -> None:
        waiter = self._loop.create_future()
        self._output_waiters[waiter] = past_byte
        self._loop.call_soon(self.check_state)
        try:
            await waiter
        finally:
            del self._output_waiters[waiter]

    def check_state(self) -> None:
        """Reads the lock, and tells the listener if the command has started or ended."""
        if self._closed:
            return
        self.state_checked.set()
        known_pid = self._command_pid
        exit = None
        try:
            exit = self._inspect()
        except OSError:
            # Out of file descriptors, say. A failed read says nothing about the job.
            self._check_later()
        if exit is not None:
            self._forget(self.job.id)
            self._listener.ended(self.job, exit)
        elif known_pid is None and self._command_pid is not None:
            self._listener.started(self.job, self._command_pid)

    def close(self) -> None:
        self._closed = True
        self.output_read.set()
        self.state_checked.set()
        self._close_pidfd()
        if self._retry is not None:
            self._retry.cancel()
        for watch in (self._folder_watch, self._stdout_watch):
            if watch is not None:
                self._files.remove(watch)
        for waiter in self._output_waiters:
            if not waiter.done():
                waiter.set_result(None)

    def _inspect(self) -> Exit | None:
        """Returns the job's exit, or None while it has not ended."""
        lock = read_lock(self.job.folder)
        if self.job.boot_id != boot_id():
            return self._exit_across_boots(lock)
        if lock is None and self.runner_pid is None:
            return self._inspect_unstarted()
        # With its folder deleted, a job lasts as long as its runner.
        lock = lock or Lock(self._pidfd is not None, self.runner_pid)
        if lock.exit is None and lock.held:
            self._follow_runner(lock)
            return None
        exit = lock.exit or self._exit_without_record(lock)
        if self.stopping or exit.reason not in ("stopped", "runner_died"):
            return exit
        return self._explain_outside_end(lock, exit)

    def _explain_outside_end(self, lock: Lock, exit: Exit) -> Exit | None:
        """Returns the cause of an end that neither the command nor the hub brought about.

        Returns None until a shutdown is ruled out.
        """
        if self._shutdown_check == "none":
            self._shutdown_check = "pending"
            self._shutdown.unless_shutting_down(self._shutdown_ruled_out)
        if self._shutdown_check == "pending":
            return None
        if lock.manager is not None and has_ended(*lock.manager):
            return Exit(None, None, "logout", exit.ended_at)
        if exit.reason == "stopped" and lock.runner_pid is not None:
            return replace(exit, detail=FROM_OUTSIDE)
        return exit

    def _shutdown_ruled_out(self) -> None:
        self._shutdown_check = "passed"
        self.check_state()

    def _exit_across_boots(self, lock: Lock | None) -> Exit:
        remove_spec(self.job.folder)
        if lock is None or lock.exit is None:
            return _exit_now("reboot")
        if lock.exit.reason == "stopped" and not self.stopping:
            # A clean shutdown stops every unit.
            return Exit(None, None, "reboot", lock.exit.ended_at)
        return lock.exit

    def _inspect_unstarted(self) -> Exit | None:
        if self.stopping:
            exit = _exit_now("stopped")
        elif self._launch_failure is not None:
            exit = _exit_now("start_failed", self._launch_failure)
        else:
            self._watch_folder(True)
            return None
        if not cancel_before_start(self.job.folder, exit):
            return self._inspect()
        remove_spec(self.job.folder)
        return exit

    def _exit_without_record(self, lock: Lock) -> Exit:
        remove_spec(self.job.folder)
        if lock.command_pid is not None and self._shutdown_check == "none":
            just_orphaned = self.runner_pid is not None
            kill_orphans(lock.command_pid, lock.command_start_ticks, just_orphaned)
        if self.stopping:
            return _exit_now("stopped")
        if lock.runner_pid is None:
            return _exit_now("start_failed", "an earlier hub could not start it")
        return _exit_now("runner_died", read_crash_report(self.job.folder))

    def _follow_runner(self, lock: Lock) -> None:
        if self.runner_pid is None and lock.runner_pid is not None:
            self._open_pidfd(lock.runner_pid)
        if self._pidfd is None:
            # The runner is gone but its lock is not: a child between fork and exec shares it.
            self._check_later()
        elif self.stopping:
            with suppress(ProcessLookupError):
                pidfd_send_signal(self._pidfd, signal.SIGTERM)
                pidfd_send_signal(self._pidfd, signal.SIGCONT)
        self._command_pid = self._command_pid or lock.command_pid
        if self._listens and self._command_pid and self._stdout_watch is None:
            # Announced even if no watch can be had, so that the retries keep the output coming.
            self._loop.call_soon(self._announce_output)
            path = f"{self.job.folder}/{STDOUT}"
            self._stdout_watch = self._files.add(path, self._announce_output)
        awaited = self._wake_output_waiters()
        self._watch_folder(awaited or self._command_pid is None)

    def _open_pidfd(self, pid: int) -> None:
        try:
            pidfd = pidfd_open(pid)
        except ProcessLookupError:
            if self._retry is None:
                self._loop.call_soon(self.check_state)
            return
        try:
            # Only a lock that is still held proves that the pid had not been reused.
            lock = read_lock(self.job.folder)
            if lock is not None and lock.held:
                self._loop.add_reader(pidfd, self._runner_exited)
                self.runner_pid, self._pidfd = pid, pidfd
            else:
                self._loop.call_soon(self.check_state)
        finally:
            if self._pidfd is None:
                os.close(pidfd)

    def _runner_exited(self) -> None:
        self._close_pidfd()
        self.check_state()

    def _close_pidfd(self) -> None:
        if self._pidfd is not None:
            self._loop.remove_reader(self._pidfd)
            os.close(self._pidfd)
            self._pidfd = None

    def _watch_folder(self, wanted: bool) -> None:
        """Turns the folder's watch on or off. Left on, a task's every line would wake the hub."""
        if wanted and self._folder_watch is None:
            self._folder_watch = self._files.add(self.job.folder, self.check_state)
            # For whatever happened just before the watch began.
            self._loop.call_soon(self.check_state)
        elif not wanted and self._folder_watch is not None:
            self._files.remove(self._folder_watch)
            self._folder_watch = None

    def _wake_output_waiters(self) -> bool:
        """Wakes the waiters whose output has come. Returns whether any still wait."""
        total = output_extent(self.job.folder)[0] if self._output_waiters else 0
        for waiter, past_byte in self._output_waiters.items():
            if total > past_byte and not waiter.done():
                waiter.set_result(None)
        return not all(waiter.done() for waiter in self._output_waiters)

    def _announce_output(self) -> None:
        if self.job.kind == "agent" and not self._closed:
            self._listener.output_ready(self.job)

    def _check_later(self) -> None:
        if self._retry is not None:
            self._retry.cancel()
        self._retry = self._loop.call_later(RETRY_SECS, self.check_state)
