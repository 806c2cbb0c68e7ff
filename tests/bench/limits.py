"""The brakes: an outage, a loop, a crowd of slow starts, and a freed slot."""

import itertools
import json
import os
import statistics
import sys
import time

from acpmuxd.agents.harnesses import BUILT_IN
from tests.bench import peers, tasks
from tests.bench.rig import Row, bench_hub
from tests.support.hub import eventually

REPORTS, SENDERS = 285, 30
START_CPU_SECS, CROWD = 4.5, 30
SLOW_START = f"""
import os, sys, time
while time.process_time() < {START_CPU_SECS}:
    pass
os.execv(sys.argv[1], sys.argv[1:])
"""


def _reports(outage_secs):
    """Returns the prompts delivered during the outage, and the database's MB once all have run."""
    with bench_hub(logging_agents=True) as hub:
        outage = hub.root / "outage"
        hub.new("lead", env=hub.env | {"ACPMUX_DEMO_OUTAGE": str(outage)})
        end = time.monotonic() + outage_secs
        if outage_secs:
            outage.write_text("rate_limit")
        else:
            release = hub.busy("lead")
        for number in range(REPORTS):
            text = f"Report {number}: " + "all tests pass. " * 20
            hub.lines.prompt("lead", text, wait=False, fromAgent=f"w{number % SENDERS}")
            time.sleep(outage_secs / 2 / REPORTS)
        time.sleep(max(0, end - time.monotonic()))
        delivered = len(hub.heard("lead"))
        outage.unlink() if outage_secs else release()
        (lead,) = hub.lines.call("_acpmux/wait", sessionId="lead")["sessions"]
        assert (lead["queued"], lead["lastTurn"]["status"]) == (0, "completed")
        size = hub.lines.call("_acpmux/backup", path=str(hub.root / "copy"))["bytes"]
        return delivered, size / 1e6


def outage():
    (delivered, size), (_, healthy) = _reports(60), _reports(0)
    work = "285 reports during an outage: prompts delivered in its first minute"
    yield Row(work, delivered, "the budget", 3, 1, unit="prompts")
    yield Row("the database once they have run", size, "with no outage", healthy, 1.5, unit="MB")


def loop():
    with bench_hub(logging_agents=True) as hub:
        for name in "ab":
            hub.new(name)
            hub.lines.prompt(name, "demo:reply")
        hub.lines.prompt("a", 'demo:mcp send {"to": "b", "text": "Thanks!"}')
        eventually(lambda: hub.lines.call("_acpmux/pending")["pending"])
        hub.lines.call("_acpmux/wait", sessionIds=["a", "b"], all=True)
        turns = len(hub.agent_log(None, "prompt")) - 2
        yield Row("a loop of two agents that only talk", turns, "the budget", 22, 1, unit="turns")


def slow_starts():
    with bench_hub() as hub:
        argv = json.dumps([sys.executable, "-IS", "-c", SLOW_START, *BUILT_IN["demo"].argv])
        hub.configure(f"[harness.slow]\nargv = {argv}", notify_command="")
        names, start = [f"w{number}" for number in range(CROWD)], time.monotonic()
        for name in names:
            hub.new(name, ready=False, harness="slow")
            hub.lines.prompt(name, "hello", wait=False)
        chats = hub.lines.call("_acpmux/wait", sessionIds=names, all=True)["sessions"]
        assert all(chat["lastTurn"]["status"] == "completed" for chat in chats)
        work = "30 agents that need 4.5 CPU-seconds each to start, until all have answered"
        needed = CROWD * START_CPU_SECS / len(os.sched_getaffinity(0))
        yield Row(work, time.monotonic() - start, "their CPU", needed, 1.2, unit="s")


def freed_turn_slot():
    with bench_hub(logging_agents=True) as hub, peers.pueue(hub) as pueue:
        hub.configure(max_running_turns=1, notify_command="")
        names, turn_ms = [f"w{number}" for number in range(30)], 100
        for name in names:
            hub.new(name)
        for name in names:
            hub.lines.prompt(name, f"demo:sleep {turn_ms / 1000}", wait=False, fromAgent="script")
        hub.lines.call("_acpmux/wait", sessionIds=names, all=True)
        starts = [entry["at"] * 1000 for entry in hub.agent_log(None, "prompt")]
        ours = statistics.median(b - a - turn_ms for a, b in itertools.pairwise(starts))
        work = "a turn ends → the next chat's agent reads its prompt"
        yield Row(work, ours, "pueue, for a task", tasks.pueue_hand_over(hub, pueue), 1 / 20)


BENCHMARKS = [outage, loop, slow_starts, freed_turn_slot]
