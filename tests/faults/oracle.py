"""What the agents, the tasks and the clients saw, held against what they were promised."""

import re
import subprocess
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from tests.faults.load import ASKER, CHATS, INBOX, TICKER
from tests.support.hub import eventually


@dataclass
class GateDecision:
    counts: Counter = field(default_factory=Counter)
    lost: list = field(default_factory=list)
    repeated: list = field(default_factory=list)
    wrong: list = field(default_factory=list)

    @property
    def problems(self):
        found = {"lost": self.lost, "repeated": self.repeated, "wrong": self.wrong}
        return {kind: items[:20] for kind, items in found.items() if items}

    def once_each(self, what, expected, seen):
        expected, seen = Counter(expected), Counter(seen)
        self.counts[what] += expected.total()
        self.lost += [f"{what}: {item}" for item in expected - seen]
        self.repeated += [f"{what}: {item}" for item in seen - expected]

    def require(self, holds, otherwise):
        if not holds:
            self.wrong.append(otherwise)


def judge(hub, load):
    """The load has ended. Lets the hub finish its work, and then closes every chat."""
    verdict = GateDecision(lost=[f"acknowledged: {token}" for token in load.forgotten])
    _judge_tasks(hub, load, verdict)
    for chat in CHATS:
        verdict.require(hub.idle(chat)["queued"] == 0, f"{chat} still has a queue")
    units = [task["unit"] for task, _ in load.tasks.values()]
    for chat in CHATS:
        units.append(hub.info(chat)["unit"])
        if chat == TICKER and load.ticks:
            _wait_for_text(hub, chat, load.ticks[-1])
        hub.call("session/close", sessionId=chat)
    _judge_agents(hub, load, verdict)
    _judge_logs(hub, load, verdict)
    eventually(lambda: not _processes_left(hub), "every agent, task and runner to end")
    if hub.launcher == "systemd":
        eventually(lambda: not _loaded_units() & set(units), "every unit to go")
    return verdict


def _text_in(records):
    chunks = (record for record in records if record["kind"] == "agent_message_chunk")
    return "".join(chunk["msg"]["content"]["text"] for chunk in chunks)


def _wait_for_text(hub, chat, text):
    with suppress(AssertionError):
        eventually(lambda: text in _text_in(hub.records(chat, "agent_message_chunk")))


def _judge_tasks(hub, load, verdict):
    for key, (task, expected) in load.tasks.items():
        ended = hub.call("_acpmux/bg/wait", id=task["id"])
        outcome = ended["state"], ended["exitCode"] if ended["state"] == "exited" else None
        verdict.require(outcome == expected, f"task {key} ended {outcome}, not {expected}")
    verdict.once_each("task runs", list(load.tasks), load.ran_file.read_text().split())


def _judge_agents(hub, load, verdict):
    heard = "\n".join(hub.heard(None))
    verdict.once_each("prompts", load.tokens, re.findall(r"<m\d+>", heard))
    task_ids = [task["id"] for task, _ in load.tasks.values()]
    verdict.once_each("notices", task_ids, re.findall(r"bg-done-(\w+)", heard))
    started = [entry["chat"] for entry in hub.agent_log(None, "start")]
    verdict.once_each("agent starts", [*CHATS, *load.visitors], started)
    answers = [entry["text"] for entry in hub.agent_log(ASKER, "permission")]
    verdict.once_each("permissions", ["allow_once"] * load.asks, answers)
    verdict.counts["steers"] += len(hub.agent_log(INBOX, "steer"))
    verdict.counts["digests"] += heard.count("Inbox digest:")


def _judge_logs(hub, load, verdict):
    logs = {chat: hub.records(chat) for chat in CHATS}
    for chat, records in logs.items():
        verdict.counts["records"] += len(records)
        seqs = [record["seq"] for record in records]
        verdict.require(seqs == list(range(1, len(seqs) + 1)), f"{chat}: seq has a gap")
        background_turns = [r["msg"] for r in records if r["kind"] == "background_turn"]
        opened, closed = (
            [msg["id"] for msg in background_turns if msg["state"] == state]
            for state in ("started", "ended")
        )
        verdict.once_each("background turns", opened, closed)
        turns = (
            [r["turnId"] for r in records if r["kind"] == kind]
            for kind in ("turn_started", "turn_result")
        )
        verdict.once_each("turns", *turns)
    for chat, replies in load.replies.items():
        for said, read in replies:
            verdict.require(said == read, f"{chat}: a sender read {read[:60]!r} for {said[:20]!r}")
        all_said = "".join(said for said, _ in replies)
        verdict.counts["chunks"] += all_said.count(" ")
        verdict.require(_text_in(logs[chat]) == all_said, f"{chat}: the log is not what was said")
    verdict.once_each("late replies", load.ticks, re.findall(r"<m\d+>", _text_in(logs[TICKER])))
    watched = load.watched
    verdict.require(watched == logs[INBOX][: len(watched)], "a follower saw another log")


def _processes_left(hub):
    def belongs(process):
        with suppress(psutil.Error):
            words = [*process.cmdline(), *process.environ().values()]
            return any(f"{hub.root}/" in word for word in words)
        return False

    return [p for p in psutil.process_iter() if p.pid != hub.process.pid and belongs(p)]


def _loaded_units():
    argv = ["systemctl", "--user", "list-units", "--all", "--plain", "--no-legend", "acpmux-*"]
    lines = subprocess.run(argv, capture_output=True, text=True, check=True).stdout.splitlines()
    return {line.split()[0] for line in lines}
