"""Looking at a hub from outside: its memory, its files, its database."""

import os
import re
import resource
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from tests.support.wire import Refused

MIB = 2**20


def cap(hub, memory=768 * MIB, cpu_secs=30):
    """Past these, the kernel fails the hub's allocations or kills it."""
    resource.prlimit(hub.process.pid, resource.RLIMIT_DATA, (memory, memory))
    resource.prlimit(hub.process.pid, resource.RLIMIT_CPU, (cpu_secs, cpu_secs))


def peak_memory(hub):
    status = Path(f"/proc/{hub.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def disk_use(folder):
    blocks = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # A runner may be rotating its segments.
            blocks += path.lstat().st_blocks
    return blocks * 512


def alter_database(hub, statement, *values):
    with closing(sqlite3.connect(hub.home / "acpmux.db")) as sql, sql:
        sql.execute(statement, values)


def runner_of(pid):
    stat = Path(f"/proc/{pid}/stat").read_text()
    return int(stat.rpartition(")")[2].split()[1])


def open_descriptors(hub):
    return len(os.listdir(f"/proc/{hub.process.pid}/fd"))


def refusal_of(action, *args, **kwargs):
    try:
        result = action(*args, **kwargs)
    except Refused as refused:
        return refused
    raise AssertionError(f"it was not refused: {result}")


def text_said(hub, chat):
    chunks = hub.records(chat, "agent_message_chunk")
    return "".join(chunk["msg"]["content"]["text"] for chunk in chunks)


def numbers(count):
    """What `demo:chunks COUNT` says."""
    return "".join(f"{number} " for number in range(count))
