"""A restore, by the manual's own commands, of a backup that was made in the middle of work."""

import re
import subprocess
from pathlib import Path

from tests.faults.watching import refusal_of
from tests.support.hub import eventually

MANUAL = (Path(__file__).parents[3] / "docs" / "storage.md").read_text()


def restore(hub, backup):
    """Returns what the last command prints. A test's state folder holds its config too."""
    commands = re.search(r"## Restore.*?```sh\n(.*?)```", MANUAL, re.DOTALL)[1]
    commands = commands.replace("~/.local/state/acpmux", str(hub.home))
    *first, last = commands.replace("~/backups/acpmux.db", str(backup)).splitlines()
    script = "\n".join([*first, f"cp {hub.home}.old/config.toml {hub.home}", last])
    done = subprocess.run(["sh", "-ec", script], env=hub.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    hub.reap()
    return done.stdout


def test_what_was_unfinished_in_the_backup_runs_again_only_if_the_person_says_so(hub):
    gate, copy = hub.root / "gate", hub.work / "copy"
    for chat in ("a", "b"):
        hub.new(chat)
    hub.wire.post("a", f"demo:wait {gate}")
    hub.wire.post("a", "deploy", promptId="deploy")
    hub.wire.post("a", "report", promptId="report", fromAgent="w")
    hub.wire.post("b", f"demo:wait {gate}", promptId="in a turn", fromAgent="w")
    task = hub.start_task(f"echo ran >> runs; until [ -e {gate} ]; do sleep 0.01; done", "a")
    eventually(lambda: hub.heard("a") and hub.heard("b"))
    hub.cli("backup", copy)
    gate.touch()
    eventually(lambda: f"bg-done-{task['id']}" in "".join(hub.heard("a")), "the notice")
    for chat in ("a", "b"):
        hub.idle(chat)
        hub.call("session/close", sessionId=chat)
    heard = {chat: hub.heard(chat) for chat in ("a", "b")}

    pending = restore(hub, copy)
    assert pending.count("Prompts from a backup may have run") == 1
    assert all(f"session queue {chat} resume" in pending for chat in "ab")
    assert [hub.info(chat)["queued"] for chat in "ab"] == [3, 1]
    assert hub.call("_acpmux/bg/wait", id=task["id"])["state"] == "lost"
    assert hub.info("a")["lastTurn"]["status"] == "failed"
    for chat in ("a", "b"):
        hub.wire.prompt(chat, "new")
        assert {entry["held"] for entry in hub.info(chat)["queue"]} == {"restored"}
        assert hub.heard(chat) == [*heard[chat], "new"]
    assert (hub.work / "runs").read_text() == "ran\n"

    hub.cli("session", "queue", "a", "move", "deploy", "2")
    hub.cli("session", "queue", "a", "remove", "report")
    hub.cli("session", "queue", "a", "resume")
    eventually(lambda: hub.heard("a").count("deploy") == 2, "the freed prompt")
    assert hub.idle("a")["queued"] == 0


def test_a_task_that_was_about_to_start_is_not_started_by_the_restore(down):
    hub = down.start("jobs.never_launch")
    hub.connect().request("_acpmux/bg/start", command="echo ran >> runs", cwd=str(hub.work))
    [task] = eventually(lambda: hub.call("_acpmux/bg/list")["tasks"])
    hub.cli("backup", "copy")
    assert hub.restart().call("_acpmux/bg/wait", id=task["id"])["exitCode"] == 0
    restore(hub, hub.work / "copy")
    assert hub.call("_acpmux/bg/wait", id=task["id"])["state"] == "lost"
    assert (hub.work / "runs").read_text() == "ran\n"


def test_a_task_that_was_queued_in_the_backup_is_lost_and_its_notice_held(hub):
    hub.configure("[pools]\nbuild = 1")
    hub.new("a")
    first = hub.start_task("sleep 600", pool="build")
    task = hub.start_task("echo ran >> runs", "a", pool="build")
    hub.cli("backup", "copy")
    hub.call("_acpmux/bg/stop", id=first["id"])
    hub.until("a", "turn_result")
    hub.call("session/close", sessionId="a")
    assert "Prompts from a backup may have run" in restore(hub, hub.work / "copy")
    lost = hub.call("_acpmux/bg/wait", id=task["id"])
    assert (lost["state"], (hub.work / "runs").read_text()) == ("lost", "ran\n")
    assert "queued in a backup" in lost["detail"]


def test_an_agent_cannot_free_what_a_restore_holds(hub):
    hub.new("a")
    hub.busy("a")
    hub.wire.post("a", "report", promptId="report", fromAgent="w")
    hub.cli("backup", "copy")
    hub.call("session/close", sessionId="a")
    restore(hub, hub.work / "copy")
    hub.cli("daemon", "stop")
    agent = hub.start().connect("a")
    agent.call("_acpmux/queue_edit", sessionId="a", op="resume")
    edit = {"sessionId": "a", "op": "resume", "promptId": "report"}
    refused = refusal_of(agent.call, "_acpmux/queue_edit", **edit)
    assert (refused.reason, hub.queue("a")) == ("permission.person_required", ["report"])


def test_a_notice_that_a_closed_chat_was_owed_is_held(hub):
    hub.new("a")
    task = hub.start_task("until [ -e gate ]; do sleep 0.01; done", "a")
    hub.call("_acpmux/kill", sessionId="a")
    (hub.work / "gate").touch()
    hub.call("_acpmux/bg/wait", id=task["id"])
    hub.cli("backup", "copy")
    restore(hub, hub.work / "copy")
    hub.call("_acpmux/start", sessionId="a")
    assert [entry["held"] for entry in hub.info("a")["queue"]] == ["restored"]
