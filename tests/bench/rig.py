"""What the benchmarks share: an unpatched hub, a lean client, timing, and the table's rows."""

import itertools
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson

from tests.support.hub import Hub, eventually

ACPMUXCTL = str(Path(sys.executable).with_name("acpmuxctl"))
CLIENT_FLOOR = [sys.executable, "-c", "import json,socket,argparse"]


@dataclass
class Row:
    work: str
    ours: float
    against: str = ""
    theirs: float | None = None
    """None with `against` set: that peer is missing."""
    at_most: float | None = None
    """The target for ours / theirs."""
    unit: str = "ms"

    def __str__(self):
        cells = [self.work, self._amount(self.ours), "", "", ""]
        if self.against:
            theirs = "missing" if self.theirs is None else self._amount(self.theirs)
            cells[2] = f"{self.against}: {theirs}"
        if self.theirs:
            cells[3] = _ratio(self.ours / self.theirs)
        if self.theirs is not None and self.at_most:
            met = self.ours <= self.at_most * self.theirs
            cells[4] = f"{_ratio(self.at_most)}: {'met' if met else '**missed**'}"
        return f"| {' | '.join(cells)} |"

    def _amount(self, value):
        places = 0 if value >= 100 or value == int(value) else 1 if value >= 3 else 2
        return f"{value:,.{places}f} {self.unit}"


def _ratio(value):
    return f"1/{1 / value:.3g}" if 0.001 < value <= 0.5 else f"{value:.3g}×"


def elapsed_ms(work):
    """A pair is the work and what follows it untimed, such as waiting for the machine to settle."""
    timed, *untimed = work if isinstance(work, tuple) else (work,)
    start = time.perf_counter()
    timed()
    elapsed = (time.perf_counter() - start) * 1000
    for step in untimed:
        step()
    return elapsed


def samples_ms(*works, runs):
    """They take turns, so that whatever else the machine does hits all alike."""
    for work in works:
        elapsed_ms(work)
    return list(zip(*([elapsed_ms(work) for work in works] for _ in range(runs)), strict=True))


def medians_ms(*works, runs=40):
    return [statistics.median(samples) for samples in samples_ms(*works, runs=runs)]


def median_ms(work, runs=40):
    return medians_ms(work, runs=runs)[0]


def command(argv, env):
    """A whole process, with its output thrown away."""
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]

    def run():
        pid = os.posix_spawnp(argv[0], list(map(str, argv)), env, file_actions=quiet)
        assert os.waitpid(pid, 0)[1] == 0, argv

    return run


class Lines:
    """JSON-RPC with none of the tests' checks, over the hub's socket or a child's pipes."""

    def __init__(self, reader, writer):
        self._reader, self._writer, self._ids = reader, writer, itertools.count()

    @classmethod
    def to_socket(cls, path):
        sock = socket.socket(socket.AF_UNIX)
        sock.connect(str(path))
        return cls(sock.makefile("rb", 2**16), sock.makefile("wb"))

    def send(self, method, /, **params):
        frame = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        self._writer.write(orjson.dumps(frame) + b"\n")
        self._writer.flush()

    def answer(self):
        self.notifications = 0
        while "id" not in (frame := orjson.loads(self._reader.readline())):
            self.notifications += 1
        assert "result" in frame, frame
        return frame["result"]

    def call(self, method, /, **params):
        self.send(method, **params)
        return self.answer()

    def prompt(self, chat, text, **options):
        content = [{"type": "text", "text": text}]
        return self.call(
            "session/prompt", sessionId=chat, prompt=content, _meta={"acpmux": options}
        )

    def tool(self, name, **arguments):
        result = self.call("tools/call", name=name, arguments=arguments)
        assert not result["isError"], result
        return result["structuredContent"]


@contextmanager
def child(argv, env):
    with subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Lines(process.stdout, process.stdin)
        finally:
            process.kill()


class BenchHub(Hub):
    def start(self):
        self.process = subprocess.Popen([sys.executable, "-P", "-m", "acpmuxd"], env=self.env)
        eventually(self.socket.exists)
        self.lines = Lines.to_socket(self.socket)
        return self

    def ctl(self, *args):
        return command([ACPMUXCTL, *args], self.env)

    def let_tasks_end(self):
        for task in self.lines.call("_acpmux/bg/list", state="running")["tasks"]:
            self.lines.call("_acpmux/bg/wait", id=task["id"])
        time.sleep(0.03)  # systemd is still removing the unit.

    def mcp(self):
        return child([ACPMUXCTL, "mcp"], self.env)


@contextmanager
def bench_hub(started=True, logging_agents=False):
    # On the checkout's disk: /tmp may be in memory, where a sync costs nothing.
    cache = Path(__file__).parents[2] / ".cache"
    cache.mkdir(exist_ok=True)
    hub = BenchHub(tempfile.mkdtemp(prefix="b", dir=cache), "systemd")
    hub.configure(notify_command="")
    if not logging_agents:
        del hub.env["ACPMUX_DEMO_LOG"]
    try:
        yield hub.start() if started else hub
    finally:
        hub.close()
        shutil.rmtree(hub.root, ignore_errors=True)
