"""Finding, starting and stopping the hub, and riding out its restarts."""

import json
import os
import signal

import psutil
import pytest

from tests.support.hub import eventually, wait_until_gone


def pid_of(hub):
    return json.loads(hub.cli("daemon", "status", "--json").stdout)["pid"]


def test_racing_clients_start_one_hub_that_holds_none_of_their_secrets(make_hub, spawn):
    hub = make_hub()
    racers = [spawn(hub, "ensure", "a", "--json", env={"API_KEY": "made-up"}) for _ in range(4)]
    assert [racer.finish() for racer in racers] == [0] * 4
    assert len({json.loads(racer.out)["sessionId"] for racer in racers}) == 1
    assert "API_KEY" not in psutil.Process(pid_of(hub)).environ()


def test_status_and_stop_start_no_hub(make_hub):
    hub = make_hub()
    assert hub.cli("daemon", "status", check=False).returncode == 1
    assert hub.cli("daemon", "stop").stdout == "No hub runs.\n"
    assert not (hub.home / "hub.lock").exists()


def test_stop_returns_once_the_hub_has_ended(hub):
    hub.cli("daemon", "stop")
    assert hub.process.poll() == 0


def test_a_hub_that_cannot_start_says_why(make_hub):
    hub = make_hub()
    (hub.work / "file").touch()
    elsewhere = {"ACPMUX_HOME": f"{hub.work}/file/home", "ACPMUX_SOCKET": str(hub.socket)}
    done = hub.cli("ls", check=False, env=elsewhere)
    assert done.returncode == 1
    assert f"{hub.work}/file/home" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_broken_config_is_shown_to_the_person(hub):
    hub.configure(polcy="ask")
    assert "polcy" in hub.cli("ls").stderr
    assert hub.cli("daemon", "reload", check=False).returncode == 1
    hub.configure()
    assert hub.cli("daemon", "reload").stderr == ""
    assert "session/prompt" in json.dumps(json.loads(hub.cli("daemon", "schema").stdout))


@pytest.mark.parametrize("args", [["new"], ["daemon", "reload"]])
def test_a_command_that_a_broken_config_stops_says_so_once(hub, args):
    hub.configure(polcy="ask")
    done = hub.cli(*args, check=False)
    assert (done.returncode, done.stderr.count("config.toml: ")) == (1, 1)
    assert json.loads(hub.cli(*args, "--json", check=False).stderr)["code"] == -32010


def test_a_client_says_when_the_hub_is_older(make_hub):
    hub = make_hub().start("server.report_version", version="0.0.9")
    assert "0.0.9, older than" in hub.cli("ls").stderr


def test_send_starts_a_crashed_hub_again_and_prints_the_reply_once(hub, chat, spawn):
    gate = hub.root / "gate"
    script = f"demo:chunks 3\ndemo:wait {gate}\ndemo:chunks 2000 2000\ndemo:say end"
    send = spawn(hub, "send", chat, script).until("2 ")
    hub.kill()
    gate.touch()
    send.until(" 100 ")
    os.kill(pid := pid_of(hub), signal.SIGKILL)
    wait_until_gone(pid)
    assert send.finish() == 0
    assert send.out == "0 1 2 " + "".join(f"{n} " for n in range(2000)) + "end\n"
    assert hub.heard(chat) == [script]


def test_waiting_commands_leave_a_stopped_hub_alone_and_go_on_with_the_next(hub, chat, spawn):
    gate = hub.root / "gate"
    task = hub.start_task(f"echo one; until [ -e {gate} ]; do sleep 0.02; done; echo two")["id"]
    send = spawn(hub, "send", chat, f"demo:say before \ndemo:wait {gate}\ndemo:say after")
    output = spawn(hub, "bg", "output", task, "-f").until("one")
    tail = spawn(hub, "session", "tail", chat, "-f", "--json").until("before")
    send.until("before")
    hub.stop()
    gate.touch()
    send.until("waiting for it")
    output.until("waiting for it")
    assert not hub.socket.exists()
    hub.start()
    assert (send.finish(), send.out) == (0, "before after\n")
    assert (output.finish(), output.out) == (0, "one\ntwo\n")
    seqs = [record["seq"] for record in tail.until("turn_result").frames()]
    assert seqs == list(range(1, len(seqs) + 1))
    tail.close()


def test_a_client_inside_a_chat_waits_and_never_starts_a_hub(hub, spawn):
    chat_id = hub.new("a")
    inside = {"ACPMUX_SESSION_ID": chat_id, "ACPMUX_SESSION_TOKEN": hub.token("a")}
    hub.kill()
    ls = spawn(hub, "ls", env=inside).until("waiting for it")
    hub.start()
    assert ls.finish() == 0
    assert pid_of(hub) == hub.process.pid


def test_a_task_waits_for_a_dead_hub_and_is_still_the_person(hub):
    os.mkfifo(hub.work / "go")
    task = hub.start_task("read _ < go; acpmuxctl new -n made --policy approve-all 2> said")
    hub.kill()
    (hub.work / "go").write_text("\n")
    said = hub.work / "said"
    eventually(lambda: said.exists() and "waiting for it" in said.read_text(), "the note")
    hub.start()
    assert hub.call("_acpmux/bg/wait", id=task["id"])["exitCode"] == 0
    assert hub.info("made")["parent"] is None


def test_the_demo_starts_its_own_hub_inside_a_task(make_hub):
    hub = make_hub()
    in_task = {"ACPMUX_TASK_ID": "0123456789ab", "ACPMUX_SOCKET": str(hub.socket)}
    assert json.loads(hub.cli("demo", "--json", env=in_task).stdout)["notices"] == 1


def test_a_start_whose_answer_is_lost_runs_once(make_hub):
    hub = make_hub().start("server.exit_before_answering", method="_acpmux/bg/start", status=9)
    hub.cli("bg", "start", "--wait", "echo ran >> runs")
    assert hub.reap() == 9
    assert (hub.work / "runs").read_text() == "ran\n"
    assert len(hub.call("_acpmux/bg/list")["tasks"]) == 1
