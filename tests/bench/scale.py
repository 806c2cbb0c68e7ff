"""The usual size beside ten times that, and then each limit at its real size.

    tests/support/with-systemd .venv/bin/python -m tests.bench.scale

Times are the hub's own processor time, which other work on the machine disturbs least.
The last row runs 2,000 tasks at once, which takes several gigabytes of memory.
"""

import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import orjson
import psutil

from tests.bench.history import add_ended_tasks
from tests.bench.rig import Lines, bench_hub
from tests.faults.watching import MIB, cap, peak_memory

CHATS, MESSAGES, TASKS, RECORDS = 30, 285, 1000, 100_000
PIPELINED = 50


def cpu_ms(hub):
    return int(Path(f"/proc/{hub.process.pid}/schedstat").read_text().split()[0]) / 1e6


def resident_mib(hub):
    return psutil.Process(hub.process.pid).memory_info().rss / MIB


def post_many(hub, chat, texts):
    for start in range(0, len(texts), PIPELINED):
        for number, text in enumerate(batch := texts[start : start + PIPELINED]):
            meta = {"acpmux": {"fromAgent": f"w{number % 30}", "wait": False}}
            prompt = [{"type": "text", "text": text}]
            hub.lines.send("session/prompt", sessionId=chat, prompt=prompt, _meta=meta)
        for _ in batch:
            hub.lines.answer()


def count_pages(lines, method, items, next_page, **params):
    total, position = 0, {}
    while position is not None:
        page = lines.call(method, **params | position)
        total += len(page[items])
        position = next_page(page)
    return total


def live_through(scale):
    """Returns the figures by name. A tenth of the tasks really run; the rest are stored ones."""
    figures = {}

    @contextmanager
    def timed(work):
        before = cpu_ms(hub)
        yield
        figures[f"{work}, ms"] = cpu_ms(hub) - before

    with bench_hub(started=False) as hub:
        add_ended_tasks(hub, TASKS * scale * 9 // 10)
        lines = hub.start().lines
        chats = [f"c{number}" for number in range(CHATS * scale)]
        with timed("make the chats, each with an agent"):
            for chat in chats:
                hub.new(chat, ready=False)
                lines.prompt(chat, "hello")
        figures["resident with the chats, MiB"] = resident_mib(hub)
        with timed("stream the records into one chat"):
            for _ in range(RECORDS * scale // 20_000):
                lines.prompt("c0", "demo:chunks 20000")
        with timed("read all records"):
            read = count_pages(
                lines,
                "_acpmux/events",
                "events",
                lambda page: {"afterSeq": page["events"][-1]["seq"]} if page["hasMore"] else None,
                sessionId="c0",
                afterSeq=0,
                limit=2000,
            )
        assert read > RECORDS * scale
        figures["resident with the records, MiB"] = resident_mib(hub)
        with timed("run a tenth of the tasks"):
            for _ in range(TASKS * scale // 10):
                task = lines.call("_acpmux/bg/start", command=["true"], sessionId="c1")
                lines.call("_acpmux/bg/wait", id=task["id"])
        with timed("list all tasks 20 times"):
            for _ in range(20):
                assert len(lines.call("_acpmux/bg/list", all=True)["tasks"]) == TASKS * scale
        with timed("list all chats 20 times"):
            for _ in range(20):
                assert len(lines.call("_acpmux/sessions")["sessions"]) == len(chats)
        lines.prompt("c2", f"demo:wait {hub.root}/gate", wait=False)
        with timed("accept the messages"):
            post_many(hub, "c2", [f"report {number}" for number in range(MESSAGES * scale)])
        figures["peak resident, MiB"] = peak_memory(hub) / MIB
        hub.kill()
        hub.socket.unlink()
        lines = hub.start().lines
        lines.call("_acpmux/status")
        figures["restart after SIGKILL, ms"] = cpu_ms(hub)
        with timed("digest and answer the messages"):
            (hub.root / "gate").touch()
            assert lines.call("_acpmux/wait", sessionId="c2")["sessions"][0]["queued"] == 0
        with timed("purge the chat with the records"):
            lines.call("session/delete", sessionId="c0")
    return figures


def meet_limit(name, fill, method, **params):
    with bench_hub() as hub:
        cap(hub, memory=1024 * MIB, cpu_secs=120)
        hub.new("full")
        hub.new("other")
        hub.lines.prompt("full", "demo:sleep 3000", wait=False)
        fill(hub)
        line = orjson.dumps({"id": 1, "method": method, "params": {"sessionId": "full", **params}})
        wire = hub.connect()
        start = time.perf_counter()
        wire.socket.sendall(line + b"\n")
        reason = wire.read()["error"]["data"]["reason"]
        took_ms = (time.perf_counter() - start) * 1000
        assert Lines.to_socket(hub.socket).prompt("other", "hi")["stopReason"] == "end_turn"
        print(f"| {name} | {reason} | {took_ms:.1f} | {peak_memory(hub) / MIB:.0f} |", flush=True)


def start_tasks(hub, count, chat):
    for _ in range(count):
        hub.lines.call("_acpmux/bg/start", command=["sleep", "3000"], sessionId=chat, cwd="/")


def main():
    usual, tenfold = live_through(1), live_through(10)
    print("| work | usual | ten times | ratio |\n|---|---|---|---|")
    for work, figure in usual.items():
        print(f"| {work} | {figure:,.1f} | {tenfold[work]:,.1f} | {tenfold[work] / figure:.1f} |")
    print("\n| limit | refusal | ms | the hub's peak, MiB |\n|---|---|---|---|", flush=True)
    for name, texts in (
        ("100,000 messages", ["report"] * 100_000),
        ("256 MiB of messages", ["x" * (MIB - 100)] * 256),
    ):
        meet_limit(
            name,
            partial(post_many, chat="full", texts=texts),
            "session/prompt",
            prompt=[{"type": "text", "text": texts[0]}],
            _meta={"acpmux": {"fromAgent": "w"}},
        )
    for count, chat in ((256, "full"), (2000, None)):
        fill = partial(start_tasks, count=count, chat=chat)
        meet_limit(f"{count:,} tasks", fill, "_acpmux/bg/start", command="true")


if __name__ == "__main__":
    main()
