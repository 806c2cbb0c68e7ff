"""Starts each runner as a plain process in a new session, for hosts with no user manager."""

import asyncio
import os
import subprocess
from collections.abc import Callable

from acpmuxd.common.errors import Refusal
from acpmuxd.common.fds import pidfd_open
from acpmuxd.process.job_folder import open_crash_report
from acpmuxd.process.job_spec import Job, LaunchFailed, runner_argv

_RETRY_SECS = 0.2


class DirectLauncher:
    name = "direct"

    def __init__(self, why: str, runner_gone: Callable[[str], None]) -> None:
        self.why = why
        self._runner_gone = runner_gone
        self._loop = asyncio.get_running_loop()
        self._pidfds: set[int] = set()

    async def check(self, memory_max: int | None) -> None:
        if memory_max is not None:
            raise Refusal(
                "launcher.limit_unenforceable",
                f"A memory limit needs the systemd launcher. {self.why}",
                "Leave the limit out, or run the hub under systemd with `acpmuxctl install`.",
            )

    def unit_name(self, job: Job) -> str | None:
        return None

    async def start(self, job: Job, memory_max: int | None) -> None:
        if memory_max is not None:
            raise LaunchFailed("a memory limit needs the systemd launcher")
        argv = runner_argv(job)
        # Some builds of Python cannot start without it. The command's environment is in its spec.
        env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        try:
            with open_crash_report(job.folder) as report:
                runner = subprocess.Popen(
                    argv,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=report,
                    start_new_session=True,
                )
        except OSError as error:
            raise LaunchFailed(str(error)) from error
        self._await_exit(job.id, runner)

    def stop(self, job: Job) -> None:
        """Does nothing: the supervisor's signal to the runner is the only way to stop a job."""

    def close(self) -> None:
        while self._pidfds:
            self._close_pidfd(next(iter(self._pidfds)))

    def _await_exit(self, job_id: str, runner: subprocess.Popen[bytes]) -> None:
        try:
            pidfd = pidfd_open(runner.pid)
        except ProcessLookupError:
            self._runner_gone(job_id)
        except OSError:
            self._loop.call_later(_RETRY_SECS, self._await_exit, job_id, runner)
        else:
            self._pidfds.add(pidfd)
            self._loop.add_reader(pidfd, self._reap, job_id, runner, pidfd)

    def _reap(self, job_id: str, runner: subprocess.Popen[bytes], pidfd: int) -> None:
        self._close_pidfd(pidfd)
        runner.poll()
        self._runner_gone(job_id)

    def _close_pidfd(self, pidfd: int) -> None:
        self._pidfds.remove(pidfd)
        self._loop.remove_reader(pidfd)
        os.close(pidfd)
