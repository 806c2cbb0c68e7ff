"""Background tasks."""

import os
import statistics
import sys

from tests.bench import history, peers
from tests.bench.rig import Row, bench_hub, command, median_ms, medians_ms
from tests.support.hub import eventually

BARE_RUNNER = """
import fcntl, os, sys
lock = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
fcntl.flock(lock, fcntl.LOCK_EX)
os.write(lock, b"%d" % os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)[1])
"""


def _stamp(path):
    return float(eventually(lambda: path.exists() and path.read_text()))


def notice():
    with bench_hub(logging_agents=True) as hub:
        ended, told = hub.work / "ended", hub.work / "told"
        task = f"sleep 0.05; exec date +%s.%N > {ended}"
        hub.new("a")
        ours = []
        for turn in range(1, 41):
            hub.start_task(task, "a")
            hub.until("a", "turn_result", nth=turn)
            ours.append((hub.agent_log("a", "prompt")[-1]["at"] - _stamp(ended)) * 1000)
        with peers.pueue(hub, callback=f"date +%s.%N > {told}") as pueue:
            theirs = []
            for number in range(20 if pueue else 0):
                # pueue looks every 300 ms, so the ends are spread over that period.
                pueue.output("add", f"sleep {number * 0.015}; {task}")
                theirs.append((_stamp(told) - _stamp(ended)) * 1000)
                told.unlink()
    callback = statistics.median(theirs) if theirs else None
    work = "a task exits → its agent reads the notice"
    yield Row(work, statistics.median(ours), "pueue's callback", callback, 1 / 40)


def _hand_overs(hub, add, count):
    """Queues tasks behind one another. Returns the median ms from one's end to the next's start."""
    stamps, gate = hub.work / "stamps", hub.work / "gate"
    stamps.write_text("")
    gate.unlink(missing_ok=True)
    add(f"until [ -e {gate} ]; do sleep 0.01; done")
    for number in range(count):
        # pueue looks every 300 ms, so the ends are spread over that period.
        stamp = f"echo $EPOCHREALTIME >> {stamps}"
        add(f"exec bash -c '{stamp}; sleep {0.02 + number * 0.3 / count:.3f}; {stamp}'")
    gate.touch()
    eventually(lambda: len(stamps.read_text().split()) == 2 * count)
    times = [float(stamp) * 1000 for stamp in stamps.read_text().split()]
    return statistics.median(b - a for a, b in zip(times[1::2], times[2::2], strict=False))


def pueue_hand_over(hub, pueue):
    if pueue:
        pueue.output("parallel", "1")
    return pueue and _hand_overs(hub, lambda line: pueue.output("add", line), 20)


def freed_slot():
    with bench_hub() as hub, peers.pueue(hub) as pueue:
        hub.configure("[pools]\none = 1")
        ours = _hand_overs(hub, lambda line: hub.start_task(line, pool="one"), 20)
        theirs = pueue_hand_over(hub, pueue)
        yield Row("a slot is freed → the next task starts", ours, "pueue", theirs, 1 / 20)


def long_list():
    with bench_hub(started=False) as hub, peers.pueue(hub) as pueue, peers.task_spooler(hub) as tsp:
        history.add_ended_tasks(hub, 1000)
        hub.start()
        for peer, args in ((pueue, ("add", "true")), (tsp, ("-n", "-f", "true"))):
            for _ in range(1000 if peer else 0):
                peer.output(*args)
        if pueue:
            pueue.output("wait", "--quiet")
        ours = median_ms(hub.ctl("bg", "list", "--all"))
        work = "`bg list --all`, 1,000 ended tasks"
        yield Row(work, ours, "`pueue status`", pueue and median_ms(pueue.command("status")), 1 / 2)
        yield Row("the same", ours, "`tsp -l`", tsp and median_ms(tsp.command("-l")))
        yield Row(
            "the same, socket", median_ms(lambda: hub.lines.call("_acpmux/bg/list", all=True))
        )


def _start_and_wait(hub):
    task = hub.lines.call("_acpmux/bg/start", command=["true"])
    assert hub.lines.call("_acpmux/bg/wait", id=task["id"])["status"] == "ok"


def growing_history():
    with bench_hub(started=False) as young, bench_hub(started=False) as old:
        for hub, count in ((young, 100), (old, 10_000)):
            history.add_ended_tasks(hub, count)
            hub.start()
        works = {
            "`bg start --wait`": lambda hub: hub.ctl("bg", "start", "--wait", "--", "true"),
            "`bg list`": lambda hub: hub.ctl("bg", "list"),
            "`bg list`, socket": lambda hub: lambda: hub.lines.call("_acpmux/bg/list"),
        }
        for name, work in works.items():
            large, small = medians_ms(work(old), work(young))
            yield Row(f"{name}, 10,000 ended tasks", large, "with 100", small, 1.2)


def start_and_wait():
    with bench_hub() as hub, peers.pueue(hub) as pueue, peers.task_spooler(hub) as tsp:
        (script := hub.work / "bare.py").write_text(BARE_RUNNER)
        runner = [sys.executable, "-I", "-S", script, hub.work / "lock"]
        unit = ["systemd-run", "--user", "--wait", "--quiet"]
        ours, bare, bare_unit, plain_unit = medians_ms(
            lambda: _start_and_wait(hub),
            command(runner, hub.env),
            command([*unit, *runner], os.environ),
            command([*unit, "true"], os.environ),
        )
        yield Row("start `true` and wait, socket", ours, "a bare Python runner", bare, 1.3)
        yield Row("the same", ours, "that runner under `systemd-run --wait`", bare_unit)
        yield Row("the same", ours, "`systemd-run --wait true`", plain_unit)
        yield Row("the same", ours, "`tsp -f`", tsp and median_ms(tsp.command("-n", "-f", "true")))

        def with_pueue():
            pueue.output("wait", "--quiet", pueue.output("add", "--print-task-id", "true").strip())

        yield Row("the same", ours, "pueue", pueue and median_ms(with_pueue, runs=3))
        with hub.mcp() as mcp:
            start = (lambda: mcp.tool("bg_start", command="true"), hub.let_tasks_end)
            yield Row("`bg_start`, MCP", median_ms(start))
            yield Row("`bg_list`, MCP", median_ms(lambda: mcp.tool("bg_list")))


def full_output():
    with bench_hub() as hub:
        task = hub.start_task(
            "yes 'compiling a file with a name of the usual length' | head -c 30M"
        )
        hub.call("_acpmux/bg/wait", id=task["id"])
        yield Row("`bg output`, a full 16 MiB", median_ms(hub.ctl("bg", "output", task["id"]), 10))
        with hub.mcp() as mcp:
            page = median_ms(lambda: mcp.tool("bg_output", id=task["id"], fromByte=29 * 2**20))
            yield Row("`bg_output`, one page, MCP", page)


BENCHMARKS = [notice, freed_slot, long_list, growing_history, start_and_wait, full_output]
