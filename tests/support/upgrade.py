"""An upgrade in place: a hub runs from an old commit's source, which today's then replaces."""

import shutil
import subprocess
import sys
from pathlib import Path

from acpmuxd.instance_lock import is_listening
from tests.support.chat_checks import asked, decide
from tests.support.hub import eventually

ROOT = Path(__file__).parents[2]
OLD_COMMIT = "33eeda6"
MESSAGES = [f"<message {number}>" for number in range(3)]


def start_old_hub(hub):
    """Starts the plain `acpmuxd` of the old commit, which the failpoints would not fit."""
    lib = hub.root / "lib"
    lib.mkdir()
    git = ["git", "-C", ROOT, "-c", f"safe.directory={ROOT}"]
    archive = subprocess.check_output([*git, "archive", OLD_COMMIT, "acpmuxd"])
    subprocess.run(["tar", "-x", "-C", lib], input=archive, check=True)
    hub.env["PYTHONPATH"] = str(lib)
    with open(hub.root / "hub.stderr", "ab") as stderr:
        argv = [sys.executable, "-P", "-m", "acpmuxd"]
        hub.process = subprocess.Popen(argv, env=hub.env, stderr=stderr)
    eventually(lambda: is_listening(str(hub.socket)), "the old hub")
    assert hub.wire.refusal("_acpmux/backup").reason == "request.method_not_found"


def upgrade(hub):
    installed = hub.root / "lib/acpmuxd"
    shutil.rmtree(installed)
    shutil.copytree(ROOT / "acpmuxd", installed, ignore=shutil.ignore_patterns("__pycache__"))
    hub.stop()
    hub.start()


def check_upgrade_in_mid_turn(hub, heard, before_answering=lambda: None):
    """Upgrades with a task running and messages waiting behind the turn of the chat `a`.

    The turn's script asks to run `echo ran >> runs`, and then says `all done`. `heard` returns
    all the text that the agent has been given. Returns the turn's reply.
    """
    task = hub.start_task("echo began >> task; until [ -e go ]; do sleep 0.02; done", "a")
    for number, message in enumerate(MESSAGES):
        assert hub.wire.post("a", message, fromAgent=f"w{number}")["state"] == "queued"
    before, queue = hub.info("a"), hub.queue("a")
    turn_id = hub.until("a", "turn_started")["turnId"]

    upgrade(hub)
    after = hub.info("a")
    assert (after["pid"], hub.queue("a")) == (before["pid"], queue)
    waiting = [request["requestId"] for request in after["pendingPermissions"]]
    assert waiting == [request["requestId"] for request in before["pendingPermissions"]]
    before_answering()
    asked(hub, "a")
    assert not (hub.work / "runs").exists()
    decide(hub, "a")
    end = hub.until("a", "turn_result")
    assert (end["turnId"], end["msg"]["status"]) == (turn_id, "completed")
    (hub.work / "go").touch()
    assert hub.call("_acpmux/bg/wait", id=task["id"])["status"] == "ok"
    notice = f"Task id: {task['id']}"
    eventually(lambda: notice in heard(), "the notice")
    hub.idle("a")
    hub.wire.prompt("a", "anything else?")

    assert [heard().count(text) for text in (*MESSAGES, notice)] == [1, 1, 1, 1]
    assert [(hub.work / name).read_text() for name in ("runs", "task")] == ["ran\n", "began\n"]
    assert len(hub.records("a", "permission_request")) == 1
    assert hub.queue("a") == []
    # Once idle, the agent is replaced by one with today's launch settings and the same context.
    assert hub.info("a")["pid"] != before["pid"]
    states = [record["msg"]["state"] for record in hub.records("a", "agent_state")]
    assert states == ["ready", "asleep", "ready"]
    chunks = [r["msg"] for r in hub.records("a", "agent_message_chunk") if r["turnId"] == turn_id]
    return "".join(chunk["content"]["text"] for chunk in chunks)
