"""The user's manager stops, and with it every unit, in no particular order."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.faults.watching import alter_database, runner_of
from tests.support.hub import eventually

# While the first unit is stopping, the manager has not yet signalled the hub.
HUB_GOES_LAST = """\
[Unit]
After=acpmux.service
[Service]
ExecStart=/bin/sleep infinity
ExecStop=/bin/sleep 1.5
"""
NEW_CHILD = 'demo:mcp new {"name": "%s", "harness": "demo"}'


@pytest.fixture
def boot(make_host, tmp_path):
    """Starts a manager with acpmux installed. All of them share one disk."""

    def start():
        host = make_host()
        host.log = tmp_path / "agents.jsonl"
        host.env |= {"XDG_STATE_HOME": str(tmp_path), "ACPMUX_DEMO_LOG": str(host.log)}
        host.ctl("install")
        return host

    return start


def shut_down(host):
    host.write(host.home / ".config/systemd/user/slow.service", HUB_GOES_LAST)
    host.systemctl("start", "slow.service")
    manager = host.run("pgrep", "-f", "^/lib/systemd/systemd --user").stdout.strip()
    host.systemctl("exit")
    eventually(lambda: host.run("kill", "-0", manager, check=False).returncode, "the manager's end")
    host.power_off()


@pytest.mark.parametrize(("reason", "told"), [("reboot", "rebooted"), ("logout", "last logout")])
def test_tasks_are_lost_with_the_cause_and_no_turn_starts_and_no_idle_child_is_mourned(
    boot, tmp_path, reason, told
):
    before = boot()
    before.ctl("new", "-m", "demo", "-n", "lead", "--cwd", tmp_path, "--policy", "approve-all")
    before.ctl("send", "lead", NEW_CHILD % "child")
    before.ctl("send", "child", "hello")
    task, _ = before.gated_task("-s", "lead")
    heard = before.agent_log("prompt")
    shut_down(before)
    assert before.agent_log("prompt") == heard

    if reason == "reboot":
        with closing(sqlite3.connect(tmp_path / "acpmux/acpmux.db")) as sql, sql:
            sql.execute("UPDATE jobs SET boot_id = 'an earlier boot'")
    after = boot()
    ended = after.json("bg", "wait", task["id"], check=False)
    assert (ended["state"], ended["reason"]) == ("lost", reason)
    (notice,) = after.notices(task)
    assert told in notice
    assert "child chat" not in str(after.agent_log("prompt"))


def test_a_task_stopped_with_systemctl_says_so_and_one_stopped_by_the_hub_does_not(host):
    host.new_chat()
    theirs, _ = host.gated_task("-s", "chat")
    ours, _ = host.gated_task("-s", "chat")
    host.systemctl("stop", theirs["unit"])
    (notice,) = host.notices(theirs)
    assert "Background command stopped" in notice
    assert "from outside acpmux" in notice
    assert host.json("bg", "stop", ours["id"])["detail"] is None


def test_without_systemd_a_signal_for_every_process_leaves_the_ends_to_the_next_hub(make_hub):
    hub = make_hub().start()
    hub.new("a")
    task = hub.start_task("sleep 300", "a")
    hub.arm("limits.long_shutdown_grace")
    os.kill(runner_of(task["pid"]), signal.SIGTERM)
    eventually(lambda: hub.probe("chats.are_paused"), "the hub to see the task's end")
    hub.wire.post("a", "too late")
    hub.stop()
    assert hub.heard("a") == []
    alter_database(hub, "UPDATE jobs SET boot_id = 'an earlier boot'")
    assert hub.start().call("_acpmux/bg/wait", id=task["id"])["reason"] == "reboot"
