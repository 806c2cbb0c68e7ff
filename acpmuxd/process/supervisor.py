"""Starts jobs at most once, follows them across hub restarts, and reports how each one ended."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from acpmuxd import journal
from acpmuxd.process.direct_launcher import DirectLauncher
from acpmuxd.process.file_watcher import FileWatcher
from acpmuxd.process.job_folder import had_standby_runner, has_lock, read_crash_report, write_spec
from acpmuxd.process.job_processes import nearest_ancestor, tree_usage
from acpmuxd.process.job_spec import Job, LaunchFailed, Spec, boot_id, runner_stamp
from acpmuxd.process.shutdown import ShutdownCheck
from acpmuxd.process.standby import StandbyRunners
from acpmuxd.process.systemd_launcher import SystemdLauncher
from acpmuxd.process.watched_job import Listener, WatchedJob

__all__ = ["Listener", "Supervisor"]

UPGRADE_DELAYS = (0.25, 0.5, 1, 2, 4, 8, 15)
"""Seconds between launches of a runner that cannot start while acpmux's files are replaced."""
STANDBY_RETRIES = 3
"""Further launches for a job that had a standby runner, which may end just as the job starts."""


@dataclass(slots=True)
class _Launch:
    task: asyncio.Task[None]
    memory_max: int | None
    retries: int


class Supervisor:
    """Launches and watches all of a hub's jobs. Make and use it inside the running event loop."""

    def __init__(
        self,
        choice: Literal["auto", "systemd", "direct"],
        run_by_systemd: bool,
        listener: Listener,
        shutdown_suspected: Callable[[bool], None] = lambda _: None,
    ) -> None:
        self._choice = choice
        self._run_by_systemd = run_by_systemd
        self._listener = listener
        self._jobs: dict[str, WatchedJob] = {}
        self._launches: dict[str, _Launch] = {}
        self.standby = StandbyRunners(lambda job, limit: self._launcher.start(job, limit))
        self._files = FileWatcher()
        self._shutdown = ShutdownCheck(shutdown_suspected)
        self._runner_stamp = runner_stamp()
        if run_by_systemd:
            why = "The hub is run by systemd, so each job is a unit of its own that outlives it."
        elif choice == "systemd":
            why = "The config asked for it when the hub started."
        else:
            why = "A systemd user manager is running."
        self._launcher: SystemdLauncher | DirectLauncher = SystemdLauncher(
            why, self._runner_gone, self._reconnected
        )

    async def open(self) -> None:
        """Chooses the launcher, and connects to systemd if that is the one."""
        systemd = self._launcher
        assert isinstance(systemd, SystemdLauncher), "opened twice"
        # The direct launcher's processes would be in the hub's own unit, and die with it.
        if self._run_by_systemd or self._choice == "systemd":
            await systemd.connect()
            return
        if self._choice == "direct":
            why = "The config asked for it when the hub started."
        elif await systemd.connect():
            return
        else:
            why = f"No systemd user manager can be used: {systemd.problem}."
        systemd.close()
        self._launcher = DirectLauncher(why, self._runner_gone)

    def close(self) -> None:
        """Stops watching, and leaves every job running."""
        self.standby.keep_only({})
        for job_id in list(self._jobs):
            self._forget(job_id)
        self._shutdown.close()
        self._launcher.close()
        self._files.close()

    @property
    def launcher(self) -> str:
        """The launcher's name: `systemd`, `direct` or `unavailable`."""
        return self._launcher.name

    @property
    def why(self) -> str:
        """A sentence on why that launcher is in use."""
        return self._launcher.why

    async def check(self, memory_max: int | None = None) -> None:
        """Raises a Refusal if such a job could not be started now."""
        await self._launcher.check(memory_max)

    def unit_name(self, job: Job) -> str | None:
        return self._launcher.unit_name(job)

    def supervise(
        self, job: Job, spec: Callable[[], Spec], stopping: bool = False
    ) -> asyncio.Future[None]:
        """Watches a committed job, and launches it if it has not started.

        The future resolves once the launcher has been asked, or if there is nothing to launch.
        """
        if job.id not in self._jobs:
            watched = WatchedJob(job, self._files, self._shutdown, self._listener, self._forget)
            self._jobs[job.id] = watched
            if not stopping and job.boot_id == boot_id() and not has_lock(job.folder):
                self._prepare(watched, spec)
            else:
                watched.launch_ended("its folder is gone")
        if stopping:
            self.stop(job.id)
        return self._launch_finished(job.id)

    async def wait_until_caught_up(self) -> None:
        """Returns once each job's state, and each agent's output so far, has been read."""
        for watched in list(self._jobs.values()):
            await watched.state_checked.wait()
            await watched.output_read.wait()

    def stop(self, job_id: str) -> None:
        watched = self._jobs.get(job_id)
        if watched is not None and not watched.stopping:
            watched.stop()
            self._launcher.stop(watched.job)

    def listen_to_output(self, job_id: str, wanted: bool) -> None:
        """Pauses or resumes an agent's `output_ready` calls. Resuming makes one call at once."""
        if watched := self._jobs.get(job_id):
            watched.listen_to_output(wanted)

    def owner_of(self, pid: int) -> str | None:
        """Returns the id of the job that a process runs under, if any.

        Raises ProcessLookupError if that cannot be told.
        """
        try:
            runners = {
                runner: job_id
                for job_id, watched in self._jobs.items()
                if (runner := watched.find_runner()) is not None
            }
            nearest = nearest_ancestor(pid, runners)
        except OSError as error:
            raise ProcessLookupError(f"process {pid} cannot be identified: {error}") from error
        return None if nearest is None else runners[nearest]

    async def wait_for_output(self, job_id: str, past_byte: int) -> None:
        """Returns when a task has printed more than `past_byte` bytes, or is over."""
        if watched := self._jobs.get(job_id):
            await watched.wait_for_output(past_byte)

    def usage(self, job_ids: list[str]) -> dict[str, tuple[int, float]]:
        """Returns the memory bytes and CPU seconds of each of these jobs that is running."""
        usage = {}
        for job_id in job_ids:
            watched = self._jobs.get(job_id)
            if watched is not None and watched.runner_pid is not None:
                with suppress(OSError):
                    usage[job_id] = tree_usage(watched.runner_pid)
        return usage

    def _prepare(self, watched: WatchedJob, load_spec: Callable[[], Spec]) -> None:
        try:
            spec = load_spec()
            write_spec(watched.job.folder, spec)
        except Exception as error:
            # The job is committed, so whatever the cause it has to end with a reason.
            watched.launch_ended(str(error))
            return
        launch = self.standby.release(watched.job.id)
        # In an outage of the bus, the standby runner may have ended unseen.
        if launch and self.launcher != "unavailable":
            self._launches[watched.job.id] = _Launch(launch, spec.memory_max, retries=0)
        else:
            self._launch(watched, spec.memory_max)

    def _launch(self, watched: WatchedJob, memory_max: int | None, retries: int = 0) -> None:
        async def launch() -> None:
            if retries:
                await asyncio.sleep(UPGRADE_DELAYS[retries - 1])
            try:
                await self._launcher.start(watched.job, memory_max)
            except LaunchFailed as error:
                self._launch_failed(watched, str(error))
            except Exception as error:
                journal.fault("while launching a runner", error)
                watched.launch_ended(f"the hub failed to launch its runner: {error!r}")

        self._launches[watched.job.id] = _Launch(asyncio.create_task(launch()), memory_max, retries)

    def _launch_failed(self, watched: WatchedJob, why: str) -> None:
        """Fails the job, or retries the launch if an upgrade or a standby runner may be the cause.

        A runner that took no lock ran nothing, so launching another is safe.
        """
        launch = self._launches.get(watched.job.id)
        retries = STANDBY_RETRIES if had_standby_runner(watched.job.folder) else 0
        if launch is not None and runner_stamp() != self._runner_stamp:
            retries = len(UPGRADE_DELAYS)
            why += ". acpmux has changed under the hub; restart that with `acpmuxctl daemon stop`"
        if launch is not None and launch.retries < retries:
            self._launch(watched, launch.memory_max, launch.retries + 1)
            return
        # A shutdown cancels the start of a unit.
        self._shutdown.unless_shutting_down(partial(watched.launch_ended, why))

    def _launch_finished(self, job_id: str) -> asyncio.Future[None]:
        """Returns a new future for the launch's end, so that cancelling it cancels no launch."""
        future = asyncio.get_running_loop().create_future()

        def resolve(_: object = None) -> None:
            if not future.done():
                future.set_result(None)

        if launch := self._launches.get(job_id):
            launch.task.add_done_callback(resolve)
        else:
            resolve()
        return future

    def _runner_gone(self, job_id: str) -> None:
        self.standby.release(job_id)
        if (watched := self._jobs.get(job_id)) is None:
            return
        if unit := self.unit_name(watched.job):
            why = f"its runner failed to start; see `journalctl --user-unit {unit}`"
        else:
            why = "its runner failed to start"
        if watched.runner_pid is not None or has_lock(watched.job.folder):
            watched.launch_ended(why)
        else:
            report = read_crash_report(watched.job.folder)
            advice = report or f"check the free space for {watched.job.folder}"
            self._launch_failed(watched, f"{why}; {advice}")

    def _reconnected(self) -> None:
        """Checks every job after an outage of the bus, and launches again those with no lock.

        Their runners may have failed unseen, and a second launch is harmless.
        """
        self.standby.keep_only({})
        for job_id, watched in self._jobs.items():
            launch = self._launches.get(job_id)
            if launch is not None and launch.task.done() and not has_lock(watched.job.folder):
                self._launch(watched, launch.memory_max)
            asyncio.get_running_loop().call_soon(watched.check_state)

    def _forget(self, job_id: str) -> None:
        self._jobs.pop(job_id).close()
        if launch := self._launches.pop(job_id, None):
            launch.task.cancel()
