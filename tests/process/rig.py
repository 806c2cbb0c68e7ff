"""A real supervisor with a listener that remembers, and ways to wait for real processes."""

import asyncio
import os
import secrets
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from acpmuxd.process.job_folder import read_lock
from acpmuxd.process.job_spec import Job, Spec, boot_id, shell_argv
from acpmuxd.process.supervisor import Supervisor
from acpmuxd.process.task_output import read_output
from tests.support.hub import wait_until_gone

ROOT = Path(__file__).parents[2]
ENV = {"PATH": "/usr/bin:/bin"}
AWAIT_GATE = "read _ <gate"
"""A shell command that returns after `Rig.open_gate`."""


class Rig:
    def __init__(self, launcher, home):
        assert os.environ.get("ACPMUX_TEST_PRIVATE_SYSTEMD"), "run under tests/support/with-systemd"
        self.launcher = launcher
        self.home = home
        self.specs = {}
        self.pids = {}
        self.exits = {}
        self.supervisor = None
        self.wake_socket = f"{os.environ['XDG_RUNTIME_DIR']}/wake-{secrets.token_hex(4)}"
        self._heard = asyncio.Event()
        os.mkfifo(home / "gate")
        self._gate = os.open(home / "gate", os.O_RDWR)

    async def open(self):
        """Replaces the supervisor, as a hub's restart does."""
        self.close()
        self.pids.clear()
        self.exits.clear()
        self.supervisor = Supervisor(self.launcher, False, self)
        await self.supervisor.open()
        assert self.supervisor.launcher == self.launcher, self.supervisor.why

    def close(self):
        if self.supervisor:
            self.supervisor.close()
            self.supervisor = None

    async def clean_up(self):
        await self.open()
        for job in self.specs:
            self.supervise(job, stopping=True)
        await self.until(lambda: len(self.exits) == len(self.specs))
        self.close()
        os.close(self._gate)

    def check_for_orphans(self):
        """Once every job has ended, fails if a process still runs in the jobs' folder."""
        for process in psutil.process_iter(["cwd"]):
            if Path(process.info["cwd"] or "/").is_relative_to(self.home):
                try:
                    wait_until_gone(process.pid)
                finally:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()

    def started(self, job, pid):
        self.pids[job] = pid
        self._heard.set()

    def output_ready(self, job):
        self._heard.set()

    def ended(self, job, exit):
        assert job not in self.exits
        self.exits[job] = exit
        self._heard.set()

    def define(self, command, kind="task", boot=None, under=None, **spec):
        job_id = secrets.token_hex(6)
        folder = str((under or self.home) / "jobs" / job_id)
        job = Job(job_id, kind, folder, boot or boot_id(), "a test's job")
        argv = shell_argv(command, ENV) if isinstance(command, str) else command
        defaults = {"cwd": str(self.home), "env": ENV, "wake_socket": self.wake_socket}
        self.specs[job] = Spec(argv, **defaults | spec)
        return job

    def supervise(self, job, stopping=False):
        return self.supervisor.supervise(job, lambda: self.specs[job], stopping)

    def start(self, command, **options):
        job = self.define(command, **options)
        self.supervise(job)
        return job

    async def running(self, command, **options):
        job = self.start(command, **options)
        await self.until(lambda: job in self.pids)
        return job

    async def until(self, condition):
        """Checks only when the supervisor calls, so a missing call fails the test."""
        async with asyncio.timeout(30):
            while not condition():
                self._heard.clear()
                await self._heard.wait()

    async def outcome(self, job):
        await self.until(lambda: job in self.exits)
        exit = self.exits[job]
        return exit.code, exit.signal, exit.reason

    async def first_line(self, job):
        while b"\n" not in (printed := output(job)):
            assert job not in self.exits
            await self.supervisor.wait_for_output(job.id, len(printed))
        return printed.decode().partition("\n")[0]

    def open_gate(self):
        os.write(self._gate, b"\n")

    async def finish_with_no_hub(self, job):
        runner = runner_pid(job)
        self.close()
        self.open_gate()
        await gone(runner)

    def listen_for_wakes(self):
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        listener.bind(self.wake_socket)
        listener.listen()
        return listener

    async def hub_process(self, job, *options, root=ROOT):
        """See hub_process.py. It imports the product from `root`."""
        (self.home / "spec").write_bytes(self.specs[job].to_bytes())
        return await asyncio.create_subprocess_exec(
            *(sys.executable, Path(__file__).with_name("hub_process.py"), self.launcher),
            *(job.id, job.kind, job.folder, self.home / "spec", *options),
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(root)},
        )


def output(job):
    return read_output(job.folder, 0, 32 << 20).data


def runner_pid(job):
    return read_lock(job.folder).runner_pid


def disk_use(job):
    return sum(path.stat().st_blocks * 512 for path in Path(job.folder).iterdir())


def systemctl(*words):
    return subprocess.check_output(["systemctl", "--user", "--no-pager", *words], text=True)


async def gone(pid):
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    with suppress(ProcessLookupError):
        pidfd = os.pidfd_open(pid)
        loop.add_reader(pidfd, ended.set)
        try:
            await asyncio.wait_for(ended.wait(), 30)
        finally:
            loop.remove_reader(pidfd)
            os.close(pidfd)


async def eventually(condition):
    """For what sends no event."""
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)
