"""Other users stay out, and secrets stay where they belong."""

import json
import os
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.faults.watching import refusal_of
from tests.support.hub import eventually

NOBODY = 65534
PROBE = """
import socket, sys
try:
    {"read": open, "connect": socket.socket(socket.AF_UNIX).connect}[sys.argv[1]](sys.argv[2])
except PermissionError:
    print("denied")
"""


def use_everything(hub):
    hub.new("a")
    hub.wire.prompt("a", "hello")
    hub.start_task("echo out", "a")
    hub.until("a", "turn_result", nth=2)


def test_all_state_is_its_owners_alone_whatever_the_umask(make_hub):
    hub = make_hub().start("python.clear_umask")
    use_everything(hub)
    state = [path for path in (hub.home, *hub.home.rglob("*")) if path.name != "config.toml"]
    assert len(state) > 10
    assert [path for path in state if path.lstat().st_mode & 0o077] == []


def test_a_peer_with_another_user_id_is_dropped_unheard(hub):
    hub.arm("server.take_peers_for_another_user")
    with pytest.raises(ConnectionError):
        hub.connect().call("_acpmux/status")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become another user")
def test_another_user_can_neither_connect_nor_read(hub):
    def as_nobody(action, path):
        argv = ["/usr/bin/python3", "-I", "-S", "-c", PROBE, action, path]
        options = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}
        return subprocess.check_output(argv, text=True, **options).strip()

    use_everything(hub)
    hub.root.chmod(0o755)
    (hub.root / "public").touch(0o644)
    assert as_nobody("read", hub.root / "public") == ""
    for folder_mode in (0o700, 0o755):
        hub.home.chmod(folder_mode)
        assert as_nobody("connect", hub.socket) == "denied"
        for path in (*hub.home.glob("acpmux.db*"), *hub.home.glob("bg/*/*/*")):
            assert as_nobody("read", path) == "denied"


def every_argv():
    words = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words += process.cmdline()
    return " ".join(words)


def test_tokens_and_secrets_are_in_no_unit_argv_journal_record_result_or_export(make_hub):
    hub = make_hub("systemd")
    places = ("caller", "harness", "task", "mcp-env", "mcp-header")
    secret = {place: f"{place}-{os.urandom(8).hex()}" for place in places}
    hub.env["API_KEY"] = secret["caller"]
    hub.configure(f'[harness.demo]\nenv = {{ KEY = "{secret["harness"]}" }}', policy="approve-all")
    hub.start()
    servers = [
        {"name": "s", "command": "true", "args": []},
        {"name": "h", "type": "http", "url": "http://127.0.0.1:1"},
    ]
    servers[0]["env"] = [{"name": "K", "value": secret["mcp-env"]}]
    servers[1]["headers"] = [{"name": "Authorization", "value": secret["mcp-header"]}]
    options = {"name": "a", "env": hub.env}
    hub.call("session/new", cwd=str(hub.work), mcpServers=servers, _meta={"acpmux": options})
    hub.wire.prompt("a", 'demo:mcp bg_start {"command": "sleep 300"}')
    hub.cli("bg", "start", "-s", "a", "--", "sleep 300", env={"KEY": secret["task"]})
    hub.cli("bg", "start", "-s", "a", "--", "missing", "program", env={"KEY": secret["task"]})
    hub.until("a", "turn_result", nth=2)
    bad_env = refusal_of(hub.start_task, "true", env={"KEY": secret["task"] + "\0"})
    token, info = hub.token("a"), hub.info("a")
    running = hub.call("_acpmux/bg/list", state="running")["tasks"]
    agents_env = psutil.Process(info["pid"]).environ().values()
    assert {token, secret["caller"], secret["harness"]} <= set(agents_env)

    def journal():
        lines = subprocess.check_output(["journalctl", "--all", "-o", "export"])
        return info["sessionId"].encode() in lines and lines.decode(errors="replace")

    units = [job["unit"] for job in (info, *running)]
    shown = {
        "units": subprocess.check_output(["systemctl", "--user", "show", *units], text=True),
        "argv": every_argv(),
        "journal": eventually(journal) + hub.stderr(),
        "records": json.dumps(hub.records("a")),
        "results": json.dumps([info, running, hub.call("_acpmux/status"), bad_env.args]),
        "export": hub.cli("session", "export", "a").stdout,
    }
    assert shown["units"].count("LoadState=loaded") == 3
    hidden = [token, *secret.values()]
    assert [(where, s) for where, text in shown.items() for s in hidden if s in text] == []
