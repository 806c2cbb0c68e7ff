"""Prompts, streams and digests."""

import sqlite3
import statistics
from functools import partial

from acpmuxd.agents.harnesses import BUILT_IN
from tests.bench import peers
from tests.bench.rig import (
    CLIENT_FLOOR,
    Row,
    bench_hub,
    child,
    command,
    elapsed_ms,
    median_ms,
    medians_ms,
    samples_ms,
)

TEMPLATE = "demo:chunks 20000"
ENCODED = "demo:say word\n" * 20_000


def everyday_commands():
    with bench_hub() as hub, peers.acpx(hub) as acpx:
        for number in range(30):
            hub.new(f"w{number}")
        hub.new("busy")
        hub.lines.prompt("busy", "demo:sleep 9999", wait=False)
        send = median_ms(hub.ctl("send", "w0", "hello"), 200)
        theirs = acpx and median_ms(acpx.command("prompt", "hello"), runs=7)
        yield Row("`send` to a warm agent", send, "acpx", theirs, 1 / 40)
        commands = {
            "`send`": ("send", "w0", "hello"),
            "`send --no-wait`": ("send", "busy", "hello", "--no-wait"),
            "`ls`, 31 live chats": ("ls",),
            "`last`": ("last", "w0"),
            "`bg start`": ("bg", "start", "--", "true"),
            "`bg list`": ("bg", "list"),
        }
        for name, args in commands.items():
            works = (command(CLIENT_FLOOR, hub.env), hub.ctl(*args))
            floor, ours = medians_ms(*((work, hub.let_tasks_end) for work in works), runs=80)
            yield Row(name, ours, "Python with json, socket, argparse", floor, 1.5)
        yield Row("a whole turn, socket", median_ms(lambda: hub.lines.prompt("w0", "hello"), 200))
        with hub.mcp() as mcp:
            yield Row("`send`, MCP", median_ms(lambda: mcp.tool("send", to="busy", text="hi"), 200))

        def start_mcp():
            with hub.mcp() as mcp:
                mcp.call("initialize")
                mcp.call("tools/list")

        yield Row("the MCP server's start, to its list of tools", median_ms(start_mcp))


def stream():
    with (
        bench_hub() as hub,
        peers.acpx(hub) as acpx,
        child(BUILT_IN["demo"].argv, hub.env) as agent,
    ):
        hub.new("a")
        agent.call("initialize", protocolVersion=1)
        session = agent.call("session/new", cwd="/", mcpServers=[])["sessionId"]
        for how, script in {"encodes each": ENCODED, "fills in a template": TEMPLATE}.items():
            ours, alone = medians_ms(
                partial(hub.lines.prompt, "a", script),
                partial(agent.prompt, session, script),
                runs=15,
            )
            assert hub.lines.notifications > 20_000 <= agent.notifications
            work = f"20,000 chunks stored and delivered, socket; the agent {how}"
            yield Row(work, ours, "the agent alone", alone, 2.5)
        theirs = acpx and median_ms(acpx.command("prompt", TEMPLATE), runs=1)
        yield Row(
            "the same through `send`", median_ms(hub.ctl("send", "a", TEMPLATE), 9), "acpx", theirs
        )


def _fill_inbox(hub, chat, count):
    classes = ["result"] * 14 + ["fyi"] * 4 + ["question", "block"]
    for number in range(count):
        text = f"Shard {number} is done: {number * 7 % 113} checks pass."
        meta = {"fromAgent": f"w{number % 30}", "class": classes[number % 20], "wait": False}
        hub.lines.prompt(chat, text, promptId=f"m{number}", **meta)


def _busy_chat(hub, name):
    hub.new(name)
    hub.lines.prompt(name, "demo:sleep 9999", wait=False)


def accept():
    with bench_hub() as hub:
        sql = sqlite3.connect(hub.work / "floor.db", isolation_level=None)
        sql.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (x)")
        for waiting in (285, 2850):
            _busy_chat(hub, chat := f"behind-{waiting}")
            _fill_inbox(hub, chat, waiting)
            ours, commit = medians_ms(
                lambda chat=chat: hub.lines.prompt(chat, "Done.", fromAgent="w", wait=False),
                lambda: sql.execute("INSERT INTO t VALUES ('Done.')"),
                runs=400,
            )
            work = f"prompt → accepted on disk, {waiting:,} waiting"
            yield Row(work, ours, "one synced SQLite commit", commit, 3)


def drain():
    with bench_hub() as hub:
        times = {285: [], 2850: []}
        for run in range(7):
            for count, samples in times.items():
                _busy_chat(hub, chat := f"c{count}-{run}")
                _fill_inbox(hub, chat, count)
                hub.lines.send("_acpmux/inbox_digest", sessionId=chat)
                samples.append(elapsed_ms(hub.lines.answer))
                assert hub.info(chat)["queued"] == 0
        small, large = map(statistics.median, times.values())
        yield Row("drain 285 messages into one turn", small, "the budget", 15, 1)
        yield Row("drain 2,850", large, "drain 285", small, 12)


def under_load():
    with bench_hub() as hub:
        for number in range(50):
            hub.new(f"w{number}")
        works = {"`ls`": hub.ctl("ls"), "`bg list`": hub.ctl("bg", "list")}

        def p99s():
            timings = samples_ms(*works.values(), runs=300)
            return [statistics.quantiles(samples, n=100)[98] for samples in timings]

        idle = p99s()
        for number in range(50):
            hub.lines.prompt(f"w{number}", "demo:chunks 1000000 100", wait=False)
        for name, loaded, resting in zip(works, p99s(), idle, strict=True):
            yield Row(f"{name}, p99, 50 chats stream 100 chunks/s each", loaded, "idle", resting, 2)
        assert hub.info("w0")["lastSeq"] > 100


BENCHMARKS = [everyday_commands, stream, accept, drain, under_load]
