"""A hub with a long history, its memory, and what it does when there is nothing to do."""

import os
import subprocess
import sys
import time

import psutil

from tests.bench import history, peers
from tests.bench.rig import Lines, Row, bench_hub, command, elapsed_ms, median_ms
from tests.support.hub import wait_until_gone

LIBRARIES = (
    "import asyncio, sqlite3, uvloop, orjson, pydbus, sdnotify, asyncinotify, logging_journald;"
    "from pydantic import BaseModel, Field"
)
IDLE_SECS = 10


def activation():
    with bench_hub(started=False) as hub:
        history.add_chats(hub, 10_000, records_each=100)
        unit = f"acpmux-bench-{os.getpid()}"
        socket_unit = [f"--unit={unit}", f"--socket-property=ListenStream={hub.socket}"]
        service = [f"--setenv=ACPMUX_HOME={hub.home}", sys.executable, "-P", "-m", "acpmuxd"]
        run = ["systemd-run", "--user", "-q", "--property=StartLimitIntervalSec=0"]
        subprocess.run([*run, *socket_unit, *service], check=True)
        imports = command([sys.executable, "-c", LIBRARIES], hub.env)
        ours, floor = [], []
        for _ in range(15):
            start = time.perf_counter()
            lines = Lines.to_socket(hub.socket)
            pid = lines.call("_acpmux/status")["pid"]
            ours.append((time.perf_counter() - start) * 1000)
            lines.call("_acpmux/shutdown")
            wait_until_gone(pid)
            floor.append(elapsed_ms(imports))
        subprocess.run(["systemctl", "--user", "stop", f"{unit}.socket"], check=True)
        work = "socket activation → first answer, 10,000 chats, 1,000,000 records"
        yield Row(work, sorted(ours)[7], "importing the libraries", sorted(floor)[7], 2)


def long_history():
    with bench_hub(started=False) as hub:
        history.add_chats(hub, 10_000, records_each=1)
        history.add_chats(hub, 1, records_each=1_000_000, prefix="long")
        hub.start()
        yield Row("`ls`, 10,000 chats", median_ms(hub.ctl("ls"), 10))
        yield Row(
            "`session tail`, 1,000,000 records", median_ms(hub.ctl("session", "tail", "long-0"))
        )
        deep = median_ms(
            lambda: hub.lines.call("_acpmux/events", sessionId="long-0", afterSeq=600_000)
        )
        yield Row("500 records from deep in that log, socket", deep)
        yield Row("`session export` of it", median_ms(hub.ctl("session", "export", "long-0"), 1))


def _private_mb(processes):
    return sum(process.memory_full_info().uss for process in processes) / 1e6


def _acpx_mb(hub):
    with peers.acpx(hub) as acpx:
        if acpx is None:
            return None
        owners = [
            process
            for process in psutil.process_iter(["cmdline", "environ"])
            if (process.info["environ"] or {}).get("HOME") == acpx.env["HOME"]
            and "node" in process.info["cmdline"][0]
        ]
        return _private_mb(owners)


def _wake_ups(process):
    def switches():
        return sum(
            sum(psutil.Process(thread.id).num_ctx_switches()) for thread in process.threads()
        )

    time.sleep(2)
    before = switches()
    time.sleep(IDLE_SECS)
    return switches() - before


def memory():
    with bench_hub() as hub:
        process = psutil.Process(hub.process.pid)
        for number in range(100):
            hub.new(f"w{number}")
            hub.lines.prompt(f"w{number}", "demo:mcp bg_list")
        agent = psutil.Process(hub.info("w0")["pid"])
        (bridge,) = agent.children()
        work = "memory per live chat: runner and MCP bridge, private"
        per_chat = _private_mb([agent.parent(), bridge])
        yield Row(work, per_chat, "the budget", 10, 1, unit="MB")
        yield Row("the same", per_chat, "acpx", _acpx_mb(hub), unit="MB")
        resident = process.memory_info().rss / 1e6
        yield Row("the hub, resident, 100 live chats", resident, "the budget", 60, 1, unit="MB")
        for number in range(100):
            hub.lines.prompt(f"w{number}", "demo:chunks 10000")
        grown = process.memory_info().rss / 1e6
        yield Row("the same after 1,000,000 more records", grown, "before", resident, unit="MB")
        for number in range(500):
            hub.start_task(["sleep", "9999"], f"w{number % 100}")
        work = f"idle for {IDLE_SECS} s with 100 chats and 500 tasks, no watchdog"
        yield Row(work, _wake_ups(process), "the budget", 0, 1, unit="wake-ups")


BENCHMARKS = [activation, long_history, memory]
