"""A real hub in a scratch home, with the demo agent, and the harness `faulty` beside it."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from tests.support.wire import PATIENCE, Wire

SUPPORT = Path(__file__).parent
CLIENT = [sys.executable, "-m", "acpmuxctl"]
OPEN_HUBS = set()

_WARNING = re.compile(r"\wWarning: |Exception ignored|Task was destroyed|never retrieved")


def eventually(check, what="it"):
    """For what no event announces, such as a file that another process writes."""
    deadline = time.monotonic() + PATIENCE
    while not (value := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def describe(pid):
    with suppress(psutil.Error):
        return f"process {pid} {psutil.Process(pid).cmdline()}"
    return f"process {pid}"


def wait_until_gone(pid):
    with suppress(ProcessLookupError):
        pidfd = os.pidfd_open(pid)
        try:
            assert select.select([pidfd], [], [], PATIENCE)[0], f"{describe(pid)} lives on"
        finally:
            os.close(pidfd)


class Hub:
    def __init__(self, root, launcher="direct"):
        if launcher == "systemd":
            assert os.environ.get("ACPMUX_TEST_PRIVATE_SYSTEMD"), "run under with-systemd"
        self.root, self.launcher = Path(root), launcher
        self.home, self.work, self.faults = (self.root / name for name in ("h", "work", "faults"))
        for folder in (self.home, self.work, self.faults):
            folder.mkdir(exist_ok=True)
        self.socket = self.home / "acpmux.sock"
        self.log = self.root / "agents.jsonl"
        self.pings_file = self.root / "pings"
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": str(self.root),
            "LANG": "C.UTF-8",
            "ACPMUX_HOME": str(self.home),
            "ACPMUX_DEMO_LOG": str(self.log),
            "FAULTS": str(self.faults),
        }
        if launcher == "systemd":
            self.env["XDG_RUNTIME_DIR"] = os.environ["XDG_RUNTIME_DIR"]
        self.process = None
        self.faults_expected = False
        self.held_timers = ()
        """From the next start on, only `fire` fires these, however slow the test is."""
        self._wires, self._own_wire = [], None
        self.configure()
        OPEN_HUBS.add(self)

    def configure(self, tables="", **settings):
        """Rewrites config.toml, which the hub reads when a chat is made or a client greets it."""
        ping = f'echo "$ACPMUX_EVENT|$ACPMUX_SESSION_NAME|$ACPMUX_TEXT" >> "{self.pings_file}"'
        defaults = {"default_harness": "demo", "launcher": self.launcher, "notify_command": ping}
        lines = [f"{key} = {json.dumps(value)}" for key, value in (defaults | settings).items()]
        faulty = json.dumps([sys.executable, "-I", "-S", str(SUPPORT / "faulty_agent.py")])
        text = "\n".join([*lines, "[harness.faulty]", f"argv = {faulty}", tables, ""])
        (self.home / "config.toml").write_text(text)

    def start(self, failpoint=None, /, wait=True, **arguments):
        """Starts the hub, with the failpoint armed first; see failpoints/."""
        ready_path = f"\0acpmux-test-{os.getpid()}-{time.monotonic_ns()}"
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as ready:
            ready.bind(ready_path)
            env = self.env | {"NOTIFY_SOCKET": f"@{ready_path[1:]}"}
            env["TEST_HUB_FAILPOINTS"] = json.dumps({failpoint: arguments} if failpoint else {})
            env["TEST_HUB_HELD_TIMERS"] = " ".join(self.held_timers)
            argv = [sys.executable, "-P", "-Wdefault", SUPPORT / "hub_main.py"]
            with open(self.root / "hub.stderr", "ab") as stderr:
                self.process = subprocess.Popen(argv, env=env, stderr=stderr)
            if wait:
                pidfd = os.pidfd_open(self.process.pid)
                readable = select.select([ready, pidfd], [], [], PATIENCE)[0]
                os.close(pidfd)
                assert ready in readable, self.stderr()
        return self

    def stderr(self):
        path = self.root / "hub.stderr"
        return path.read_text(errors="replace") if path.exists() else ""

    def kill(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.reap()

    def stop(self):
        assert self.kill(signal.SIGTERM) == 0, self.stderr()

    def reap(self):
        """Waits for the hub's end, and returns its exit status."""
        self._own_wire = None
        return self.process.wait(PATIENCE)

    def restart(self, failpoint=None, /, **arguments):
        self.kill()
        return self.start(failpoint, **arguments)

    def close(self):
        """Ends every process that belongs to this home, and fails on a leak, bug or warning."""
        OPEN_HUBS.discard(self)
        for wire in self._wires:
            wire.close()
        try:
            self.check_for_orphans()
        finally:
            if self.process:
                self.kill()
            end_processes_of(self.root)
        self.check_stderr()

    def check_stderr(self):
        printed = self.stderr()
        assert self.faults_expected or "internal error" not in printed, printed
        assert not _WARNING.search(printed), printed

    def check_for_orphans(self):
        """Fails if a job's process outlives its runner, which only a running hub can prevent."""
        if self.process and self.process.poll() is None:
            for process in filter(_is_orphan_of_a_job, _processes_of(self.root)):
                wait_until_gone(process.pid)

    def connect(self, as_chat=None, origin=None):
        """As the person, or with a chat's token, or through a bridge of some origin."""
        self._wires.append(wire := Wire(self.socket))
        if origin:
            wire.call("_acpmux/narrow", origin=origin, peerName="faraway")
        if as_chat:
            chat_id = self.info(as_chat)["sessionId"]
            claim = {"sessionId": chat_id, "token": self.token(chat_id)}
            wire.call("initialize", _meta={"acpmux": {"callerSession": claim}})
        return wire

    @property
    def wire(self):
        """A connection of the person's, made anew after a restart."""
        self._own_wire = self._own_wire or self.connect()
        return self._own_wire

    def call(self, method, /, **params):
        return self.wire.call(method, **params)

    def arm(self, failpoint, /, **arguments):
        self.call("_test/arm", name=failpoint, arguments=arguments)

    def probe(self, probe, /, **arguments):
        return self.call("_test/probe", name=probe, arguments=arguments)["result"]

    def token(self, chat):
        return self.probe("chats.token", chat=chat)

    def fire(self, chat, timer):
        """Fires an armed timer now, and returns the delay that it had in ms."""
        return self.call("_test/fire", sessionId=chat, timer=timer)["delay"]

    def timers(self, chat):
        return self.call("_test/timers", sessionId=chat)

    def new(self, name, ready=True, **options):
        """Makes a chat and returns its id; with `ready`, once its agent is."""
        meta = {"acpmux": {"name": name, "env": self.env, "follow": False, **options}}
        chat_id = self.call("session/new", cwd=str(self.work), _meta=meta)["sessionId"]
        if ready:
            self.until(name, "agent_state", state="ready")
        return chat_id

    def busy(self, chat, **options):
        """Starts a turn of the person's that lasts until the returned function is called."""
        gate = self.root / f"gate-{time.monotonic_ns()}"
        self.wire.post(chat, f"demo:wait {gate}", **options)
        eventually(lambda: any(str(gate) in text for text in self.heard(chat)), "the turn")
        return gate.touch

    def info(self, chat):
        return self.call("_acpmux/info", sessionId=chat)

    def queue(self, chat):
        return [entry["promptId"] for entry in self.info(chat)["queue"]]

    def idle(self, chat):
        """Waits until the chat no longer runs, without counting as the person looking."""
        return self.until_summary(chat, lambda summary: summary["status"] != "running")

    def until_summary(self, chat, where):
        with closing(Wire(self.socket)) as wire:
            wire.call("_acpmux/watch", limit=1)
            summary = wire.call("_acpmux/info", sessionId=chat)
            if where(summary):
                return summary
            wire.incoming.clear()
            return wire.notification(
                "_acpmux/session_changed",
                lambda change: (
                    change["sessionId"] == summary["sessionId"] and where(change["session"])
                ),
            )["session"]

    def records(self, chat, *kinds):
        records, page = [], {"hasMore": True}
        while page["hasMore"]:
            after = records[-1]["seq"] if records else 0
            page = self.call(
                "_acpmux/events", sessionId=chat, afterSeq=after, limit=20_000, kinds=kinds or None
            )
            records += page["events"]
        return records

    def until(self, chat, kind, nth=1, **fields):
        """Waits for the nth record of this kind whose msg has these fields, and returns it."""
        with closing(Wire(self.socket)) as wire:
            wire.call("_acpmux/attach", sessionId=chat, afterSeq=0, limit=0, kinds=[kind])
            seen = 0
            while True:
                record = wire.read()["params"]
                seen += all(record["msg"].get(name) == value for name, value in fields.items())
                if seen == nth:
                    return record

    def agent_log(self, chat=None, *events):
        """What the demo and faulty agents themselves say has reached them."""
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        return [
            entry
            for entry in map(json.loads, lines)
            if chat in (None, entry["chat"]) and (not events or entry["event"] in events)
        ]

    def heard(self, chat):
        """The text of each prompt and steer that reached the chat's agent."""
        return [entry["text"] for entry in self.agent_log(chat, "prompt", "steer")]

    def pings(self):
        """`event|chat|text` for each run of notify_command, once all that began have ended."""
        eventually(lambda: not self.probe("sinks.is_notify_command_running"), "notify_command")
        return self.pings_file.read_text().splitlines() if self.pings_file.exists() else []

    def fault(self, name, on=True, text=""):
        """Switches one of faulty_agent.py's faults."""
        path = self.faults / name
        path.write_text(text) if on else path.unlink()

    def start_task(self, command, chat=None, **params):
        owner = {"sessionId": chat, "notify": True} if chat else {"env": self.env}
        params = {"cwd": str(self.work), **owner, **params}
        return self.call("_acpmux/bg/start", command=command, **params)

    def cli(self, *args, check=True, env=None, **options):
        done = subprocess.run(
            [*CLIENT, *map(str, args)],
            env=self.env | (env or {}),
            cwd=self.work,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            **options,
        )
        assert not check or done.returncode == 0, done.stderr
        return done


def _is_orphan_of_a_job(process):
    """True if the process has a job's variables, and belongs to no runner, hub or test."""
    with suppress(psutil.Error):
        return bool({"ACPMUX_TASK_ID", "ACPMUX_SESSION_ID"} & set(process.environ())) and not any(
            each.pid == os.getpid() or re.search(r"/run_job\.py |acpmuxd --daemon", _line(each))
            for each in (process, *process.parents())
        )
    return False


def _line(process):
    return " ".join(process.cmdline())


def _processes_of(root):
    """Each process whose arguments or environment name a path under `root`."""

    def belongs(process):
        with suppress(psutil.Error):
            words = [*process.cmdline(), *process.environ().values()]
            return process.pid != os.getpid() and any(f"{root}/" in word for word in words)
        return False

    return [process for process in psutil.process_iter() if belongs(process)]


def end_processes_of(root):
    while found := _processes_of(root):
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        for process in found:
            wait_until_gone(process.pid)
