"""Has a real hub write a state folder for test_storage.py: python -m tests.faults.storage.make

Run it for each release. The folder of a released version is never made again.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from acpmuxd import __version__
from tests.faults.storage.shapes import shapes
from tests.support.hub import Hub

VERSIONS = Path(__file__).parent / "versions"


def _new(hub, name):
    options = {"name": name, "env": {"PATH": "/usr/bin:/bin"}, "follow": False}
    hub.call("session/new", cwd="/", _meta={"acpmux": options})
    hub.until(name, "agent_state", state="ready")


def _run_task(hub, command, chat):
    hub.call("_acpmux/bg/wait", id=hub.start_task(command, chat, cwd="/")["id"])


def _report(hub, chat, *prompt_ids):
    for prompt_id in prompt_ids:
        hub.wire.post(chat, f"text of {prompt_id}", promptId=prompt_id, fromAgent="worker")


def _ask_and_wait(hub, chat):
    hub.wire.post(chat, "demo:ask execute make", promptId="asking")
    hub.until(chat, "permission_request")


def live_a_little(hub):
    _new(hub, "answered")
    _ask_and_wait(hub, "answered")
    _report(hub, "answered", "part-1", "part-2")
    hub.wire.post("answered", "hello", promptId="hello")
    hub.call("_acpmux/inbox_digest", sessionId="answered")
    hub.call("_acpmux/permission_respond", sessionId="answered", decision="allow")
    hub.idle("answered")
    _run_task(hub, "echo built", "answered")
    hub.idle("answered")

    _new(hub, "held")
    _ask_and_wait(hub, "held")
    _report(hub, "held", "held-1", "held-2")
    hub.call("session/cancel", sessionId="held")
    hub.until("held", "turn_result")

    _new(hub, "closed")
    _ask_and_wait(hub, "closed")
    _report(hub, "closed", "waiting")
    hub.call("session/close", sessionId="closed")
    _run_task(hub, "echo broken; exit 3", "closed")

    _new(hub, "busy")
    _ask_and_wait(hub, "busy")
    _report(hub, "busy", "digested-1", "digested-2")
    hub.wire.post("busy", "next", promptId="next")
    hub.call("_acpmux/inbox_digest", sessionId="busy")
    hub.start_task("sleep 300", "busy", cwd="/")


def keep(hub, folder):
    """As after a power cut, less the files that name this machine: the agents' input."""
    shutil.rmtree(folder, ignore_errors=True)
    left_out = ("acpmux.*", "config.toml", "hub.lock", "stdin", "bell")
    shutil.copytree(hub.home, folder / "state", ignore=shutil.ignore_patterns(*left_out))
    with closing(sqlite3.connect(hub.home / "acpmux.db", isolation_level=None)) as sql:
        sql.execute("UPDATE jobs SET boot_id = 'an earlier boot'")
        sql.execute("UPDATE links SET input_offset = input_offset + length(input), input = x''")
        sql.execute("VACUUM INTO ?", [str(folder / "state" / "acpmux.db")])
    (folder / "shapes.json").write_text(json.dumps(shapes(), indent=1) + "\n")
    for path in filter(Path.is_file, folder.rglob("*")):
        for local in (hub.root, sys.prefix, Path.cwd()):
            assert str(local).encode() not in path.read_bytes(), f"{path} names {local}"


def main():
    hub = Hub(tempfile.mkdtemp(prefix="acpmux-"))
    try:
        live_a_little(hub.start())
        hub.stop()
        keep(hub, VERSIONS / __version__)
    finally:
        hub.close()
        shutil.rmtree(hub.root)


if __name__ == "__main__":
    main()
