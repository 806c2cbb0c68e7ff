"""`acpmuxctl demo`: three scenes on a scratch hub, checked against the agent's own log."""

import json
import os
import time
from argparse import Namespace
from pathlib import Path

import psutil

from acpmuxctl.commands.prompt_input import text_block
from acpmuxctl.failure import Failure
from acpmuxctl.host.scratch_home import scratch_home
from acpmuxctl.output.console import console
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json

# The direct launcher needs nothing of the host, and leaves no trace in its systemd.
_CONFIG = 'default_harness = "demo"\nlauncher = "direct"\n'
_TIMEOUT_SECS = 120
_SENDERS, _MESSAGES = 30, 285
_IDLE_HOPS = 20  # The default of max_idle_hops.
_EXCERPT_LINES = 14


def _say(text: str, style: str | None = None) -> None:
    if not console.json:
        console.line(text, style)
        console.flush()


def _quote(text: str) -> None:
    lines = text.splitlines()
    more = [f"… {len(lines) - _EXCERPT_LINES} more lines"] if lines[_EXCERPT_LINES:] else []
    for line in lines[:_EXCERPT_LINES] + more:
        _say(f"     │ {line}", "dim")


class _Chat:
    def __init__(self, home: Path, name: str) -> None:
        self.name = name
        self._log = home / f"{name}.jsonl"
        self._log.touch()
        self.hub = Client(timeout=_TIMEOUT_SECS)
        options = {"name": name, "env": {"PATH": os.defpath, "ACPMUX_DEMO_LOG": str(self._log)}}
        self.hub.call("session/new", {"cwd": str(home), "_meta": {"acpmux": options}})

    def call(self, method: str, **params: object) -> Json:
        return self.hub.call(method, {"sessionId": self.name, **params})

    def send(self, text: str, options: Json) -> None:
        self.call("session/prompt", prompt=[text_block(text)], _meta={"acpmux": options})

    def hub_pid(self) -> int:
        return int(self.hub.call("_acpmux/status", {})["pid"])

    def kill_hub(self) -> int:
        hub = psutil.Process(self.hub_pid())
        hub.kill()
        hub.wait(_TIMEOUT_SECS)
        return hub.pid

    def agent_log(self, event: str) -> list[Json]:
        """Waits until the chat is idle, and returns these events from its agent's log."""
        self.call("_acpmux/wait")
        entries = map(json.loads, self._log.read_text().splitlines())
        return [entry for entry in entries if entry["event"] == event]


def _task_ends_with_no_hub(home: Path) -> Json:
    _say("1. A task ends while the hub is dead", "bold")
    chat = _Chat(home, "builder")
    chat.send("Hello.", {})
    os.mkfifo(home / "go")
    command = "read < go; echo 42 tests passed"
    task = chat.call("_acpmux/bg/start", command=command, description="run the tests", notify=True)
    runner = psutil.Process(psutil.Process(task["pid"]).ppid())
    _say(f"   The chat {chat.name} has a running task, {task['id']} (pid {task['pid']}).")

    _say(f"   The hub (pid {chat.kill_hub()}) got SIGKILL.")
    (home / "go").write_text("\n")
    runner.wait(_TIMEOUT_SECS)
    _say("   The task ended with no hub running.")

    _say(f"   The next call started a new hub (pid {chat.hub_pid()}), and the agent read:")
    for prompt in chat.agent_log("prompt")[1:]:
        _quote(prompt["text"])
    _say(f"   That hub (pid {chat.kill_hub()}) got SIGKILL too, and a third took over.")
    notices = sum(task["id"] in prompt["text"] for prompt in chat.agent_log("prompt"))
    starts = len(chat.agent_log("start"))
    _say(f"   Notices that the agent read: {notices}. Times that it was started: {starts}.\n")
    return {"notices": notices, "agentStarts": starts}


def _report(number: int) -> tuple[str, str]:
    """Returns the class and text of the nth message."""
    if number == 200:
        return "block", f"Job {number} is stuck: the staging database is locked."
    if number == 120:
        return "question", f"Job {number} needs a newer API. May I upgrade?"
    if number % 3:
        return "fyi", f"Job {number} has started."
    return "result", f"Job {number} is done, and its tests pass."


def _many_messages_cost_one_turn(home: Path) -> Json:
    _say(f"2. {_SENDERS} senders report to a busy coordinator", "bold")
    chat = _Chat(home, "coordinator")
    chat.send(f"demo:wait {home / 'done'}", {"wait": False})
    reports = [_report(number) for number in range(_MESSAGES)]
    began = time.monotonic()
    for number, (message_class, text) in enumerate(reports):
        sender = f"worker-{number % _SENDERS + 1:02}"
        chat.send(text, {"wait": False, "fromAgent": sender, "class": message_class})
    took = (time.monotonic() - began) * 1000
    waiting = sum(bool(entry["fromAgent"]) for entry in chat.call("_acpmux/info")["queue"])
    _say(f"   {waiting} messages wait behind its turn. Storing them took {took:.0f} ms.")

    (home / "done").touch()
    turns = [prompt["text"] for prompt in chat.agent_log("prompt")[1:]]
    _say("   The turn ended, and the agent read:")
    for text in turns[:1]:
        _quote(text)
    read = sum(any(text in turn for turn in turns) for _, text in reports)
    _say(f"   Messages that the agent read: {read}. Turns that they cost: {len(turns)}.\n")
    return {"messages": read, "turns": len(turns)}


def _a_loop_is_stopped(home: Path) -> Json:
    _say("3. Two agents thank each other, and would for ever", "bold")
    alice, bob = pair = _Chat(home, "alice"), _Chat(home, "bob")
    for chat in pair:
        chat.send("demo:reply", {})
    first = {"to": bob.name, "text": "The patch is ready."}
    alice.send(f"demo:mcp send {json.dumps(first)}", {})
    _say(f"   {alice.name} wrote to {bob.name}, and each answers every message with its thanks.")

    alice.hub.call("_acpmux/wait", {"sessionIds": [alice.name, bob.name], "all": True})
    prompts = [prompt["text"] for chat in pair for prompt in chat.agent_log("prompt")]
    turns = sum(not text.startswith("demo:") for text in prompts)
    _say(f"   After {turns} answers, the hub held the next message. `acpmuxctl pending` says:")
    loops = [
        row for row in alice.hub.call("_acpmux/pending", {})["pending"] if row["kind"] == "loop"
    ]
    for row in loops:
        _quote("\n".join([f"{row['kind']}: {row['title']}", *row["remedies"]]))
    _say("")
    return {"loopTurns": turns, "loopsPending": len(loops)}


def run(_: Namespace) -> None:
    with scratch_home(_CONFIG) as home:
        _say(f"A real hub in {home}, with a scripted agent that needs no account.\n")
        seen = _task_ends_with_no_hub(home) | _many_messages_cost_one_turn(home)
        seen |= _a_loop_is_stopped(home)
    promised = {"notices": 1, "agentStarts": 1, "messages": _MESSAGES, "turns": 1}
    if seen != promised | {"loopTurns": _IDLE_HOPS, "loopsPending": 1}:
        raise Failure(
            "demo.failed",
            f"the hub did not keep its promise: {json.dumps(seen)}",
            "That is a bug in acpmux. Please report it with this output.",
        )
    console.result(seen, "The scratch folder and all its processes are gone.")
