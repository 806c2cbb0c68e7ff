"""The least that a hub does: run an agent, and pass frames between it and its translator."""

import contextlib
import os
import select
import subprocess
import sys
import time
import uuid
from pathlib import Path

import orjson
import psutil

from acpmuxd.agents.dialects import launch
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.translator import Setup
from acpmuxd.common.jsonl import decode_leniently
from acpmuxd.core.agent.commands import AnswerPermission
from acpmuxd.core.agent.events import PermissionAsked, Ready, StartFailed, TurnEnded
from tests.unit.agents.bench import Bench

PATIENCE_SECONDS = 30
MCP_SERVER = str(Path(__file__).with_name("mcp_server.py"))
SECRET = "token-that-no-argv-may-hold"


def mcp_server(name):
    env = [{"name": "SECRET", "value": SECRET}]
    return {"name": name, "command": sys.executable, "args": ["-IS", MCP_SERVER], "env": env}


def tool(name, /, **arguments):
    """The line that makes the mock model call a tool."""
    return f"mock:tool {name} {orjson.dumps(arguments).decode()}"


def setup_for(cwd, *, context_id=None, model=None, mode=None, servers=()):
    # In place of acpmuxctl, a program that shows the arguments it got.
    client = [sys.executable, "-IS", "-c", "import sys; print(sys.argv[1:])"]
    return Setup(str(cwd), [mcp_server(name) for name in servers], client, context_id, model, mode)


class Driver(Bench):
    def __init__(self, kind, program, env, setup):
        plan = launch(Harness(kind, program), setup, env)
        self.process = subprocess.Popen(
            plan.argv,
            cwd=setup.cwd,
            env=plan.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.heard = []
        self._unread = b""
        self._seen = 0
        super().__init__(kind, setup)

    def write(self, frame):
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), orjson.dumps(frame) + b"\n")

    def _read_frame(self, deadline):
        while b"\n" not in self._unread:
            patience = max(0, deadline - time.monotonic())
            assert select.select([self.process.stdout], [], [], patience)[0], self.events
            data = os.read(self.process.stdout.fileno(), 2**16)
            assert data, f"the agent exited after {self.events}"
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        self.heard.append(decode_leniently(line))
        self.read(self.heard[-1])

    def until(self, wanted, where=lambda event: True):
        """The next event of that type."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            while self._seen == len(self.events):
                self._read_frame(deadline)
            event = self.events[self._seen]
            self._seen += 1
            if isinstance(event, wanted) and where(event):
                return event

    def hear(self, wanted):
        """Wait until the agent has written a frame that `wanted` accepts."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(map(wanted, self.heard)):
            self._read_frame(deadline)

    def queued(self, delivery_id):
        """Wait until Claude Code has that message in its own queue."""
        self.hear(lambda frame: frame.get("command_uuid") == delivery_id)
        return delivery_id

    def ready(self):
        event = self.until(Ready | StartFailed)
        assert isinstance(event, Ready), event
        return event

    def prompt(self, *lines, literal=False):
        return super().prompt("\n".join(lines), literal, str(uuid.uuid4()))

    def steer(self, *lines, literal=False):
        return super().steer("\n".join(lines), literal, str(uuid.uuid4()))

    def turn(self, *lines, literal=False):
        """A whole turn, in which the agent must ask nothing."""
        self.prompt(*lines, literal=literal)
        event = self.until(TurnEnded | PermissionAsked)
        assert isinstance(event, TurnEnded), event
        return event

    def asked(self):
        event = self.until(TurnEnded | PermissionAsked)
        assert isinstance(event, PermissionAsked), self.events
        return event

    def choose(self, asked, kind, **fields):
        option = next(option for option in asked.options if option["kind"] == kind)
        self.run_command(AnswerPermission(asked.key, option["optionId"], **fields))

    def stop(self):
        """End it the way that sleep does."""
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE_SECONDS)

    def kill(self):
        if self.process.returncode is not None:
            return
        agent = psutil.Process(self.process.pid)
        for process in [agent, *agent.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()
