"""What `run` leaves behind, what a prompt takes along, and what an exit status promises."""

import json
import os
import shlex
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.cli.test_hosts import here, hosts  # noqa: F401
from tests.support.chat_checks import asked, mcp, tasks_of
from tests.support.hub import CLIENT, eventually


def chats(hub):
    return {chat["name"]: chat["status"] for chat in hub.call("_acpmux/sessions")["sessions"]}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_run_closes_its_chat_on_any_signal_that_asks_it_to_end(hub, spawn, how):
    running = spawn(hub, "run", "-n", "a", "demo:say begun\ndemo:sleep 300").until("begun")
    running.process.send_signal(how)
    assert running.finish() == 130
    assert (chats(hub), hub.info("a")["agent"]) == ({"a": "closed"}, "asleep")


def test_a_run_takes_the_name_of_an_earlier_one_which_keeps_its_transcript(hub):
    for word in ("one", "two"):
        assert hub.cli("run", "-n", "nightly", word).stdout == f"echo: {word}\n"
    replies = {name[:8]: hub.cli("last", name).stdout for name in chats(hub)}
    assert replies == {"nightly": "echo: two\n", "nightly-": "echo: one\n"}


def test_a_killed_run_frees_its_name_once_its_turn_is_over(hub, spawn):
    gate = hub.root / "gate"
    running = spawn(hub, "run", "-n", "nightly", f"demo:say begun\ndemo:wait {gate}")
    running.until("begun").process.kill()
    assert "already a chat" in hub.cli("run", "-n", "nightly", "early", check=False).stderr
    gate.touch()
    hub.idle("nightly")
    hub.cli("run", "-n", "nightly", "next")
    assert set(chats(hub).values()) == {"closed"}


@pytest.mark.parametrize(("fault", "status"), [("exit-at-start", 1), ("hang-at-start", 3)])
def test_the_prompt_of_a_failed_run_does_not_run_when_the_chat_is_opened(hub, fault, status):
    hub.fault(fault)
    limit = ["--timeout", "3"] * (status == 3)
    failed = hub.cli("run", "-n", "a", "-m", "faulty", *limit, "deploy", check=False)
    assert failed.returncode == status
    hub.fault(fault, on=False)
    hub.connect().call("session/load", sessionId="a")
    hub.cli("session", "start", "a")
    hub.cli("send", "a", "next")
    assert hub.heard("a") == ["next"]


def test_a_finished_run_keeps_no_environment_and_is_owed_no_notice(hub):
    gate = hub.root / "gate"
    late = mcp("bg_start", command=f"until [ -e {gate} ]; do sleep 0.01; done")
    hub.cli("run", "-n", "a", "--policy", "approve-all", late, env={"API_KEY": "hush-hush"})
    gate.touch()
    hub.call("_acpmux/bg/wait", id=tasks_of(hub)[0]["id"])
    with closing(sqlite3.connect(hub.home / "acpmux.db")) as database:
        assert "hush-hush" not in repr(database.execute("SELECT * FROM secrets").fetchall())
        assert database.execute("SELECT owes_notice FROM tasks").fetchall() == [(0,)]
    hub.cli("ensure", "a", env={"API_KEY": "new"})
    assert hub.cli("send", "a", "demo:run echo $API_KEY").stdout == "new\nexit 0\n"


@pytest.mark.parametrize("command", [("run",), ("send", "a"), ("new",)])
def test_stdin_arrives_or_is_said_to_be_left_out(hub, chat, command):
    (diff := hub.root / "diff").write_text("+ the change")
    with diff.open() as stdin:
        assert "stdin was left out" in hub.cli(*command, "review", stdin=stdin).stderr
    done = hub.cli(*command, "review", "--attach", "-", input="+ the change")
    assert done.stderr == ""
    sent = [r["msg"]["prompt"] for name in chats(hub) for r in hub.records(name, "queued")]
    assert json.dumps(sent).count("+ the change") == 1


def test_a_sender_that_gives_up_on_a_kept_prompt_exits_3_with_its_id(hub, chat, spawn):
    hub.busy("a")
    running = spawn(hub, "send", "a", "--prompt-id", "p1", "later")
    eventually(lambda: hub.queue("a"), "the prompt")
    hub.cli("session", "stop", "a")
    assert running.finish() == 3
    assert "acpmuxctl session message a p1" in running.err
    assert hub.cli("send", "a", "never accepted", check=False).returncode == 1


def test_a_sender_that_cannot_print_does_not_say_that_its_prompt_failed(hub, chat):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*CLIENT, "send", "a", "--no-wait", "--prompt-id", "p1", "hello"],
            env=hub.env,
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert (done.returncode, "session message a p1" in done.stderr) == (3, True)


def test_another_hosts_remedies_name_that_host(here, hosts, hub, chat):  # noqa: F811
    hub.wire.post("a", "demo:ask execute acpmuxctl ls")
    asked(hub, "a")
    _, request, *remedies = here.cli("-H", "far", "pending").stdout.splitlines()
    assert request.endswith("  acpmuxctl ls")
    assert all(line.split()[:3] == ["acpmuxctl", "-H", "far"] for line in remedies)
    here.cli(*shlex.split(remedies[0])[1:])
    assert hub.idle("a")["preview"] == "allowed"
    hub.cli("session", "stop", "a")
    refused = here.cli("-H", "far", "send", "a", "hi", check=False)
    assert "acpmuxctl -H far session start a" in refused.stderr


@pytest.mark.parametrize("command", [("run",), ("send", "a", "--no-wait")])
def test_a_pipe_that_has_not_spoken_yet_is_said_to_be_left_out(hub, chat, command):
    reader, writer = os.pipe()
    with open(reader, "rb") as stdin:
        with open(writer, "wb"):
            assert "stdin was left out" in hub.cli(*command, "review", stdin=stdin).stderr
        assert hub.cli(*command, "review", stdin=stdin).stderr == ""


def test_a_silent_socket_on_stdin_is_not_mentioned(hub, chat):
    stdin, peer = socket.socketpair()
    with stdin, peer:
        assert hub.cli("send", "a", "hi", stdin=stdin).stderr == ""


def test_a_chosen_prompt_id_has_an_unknown_fate_until_the_hub_has_looked_it_up(hub, chat):
    hub.busy("a")
    hub.cli("send", "a", "--no-wait", "--prompt-id", "p1", "deploy")
    no_ssh = {"PATH": str(hub.work)}
    for before, after in ((["-H", "far"], []), ([], ["--attach", "gone"])):
        send = [*before, "send", "a", "deploy", *after]
        repeat = hub.cli(*send, "--prompt-id", "p1", check=False, env=no_ssh)
        assert (repeat.returncode, "p1" in repeat.stderr) == (3, True)
        assert hub.cli(*send, check=False, env=no_ssh).returncode == 1
    assert hub.cli("send", "a", "other", "--prompt-id", "p1", check=False).returncode == 1
    assert hub.cli("send", "a", " ", "--prompt-id", "p1", check=False).returncode == 2


def test_another_hosts_hint_says_where_to_run_another_program(here, hosts, hub):  # noqa: F811
    failed = here.cli("-H", "far", "backup", f"{hub.root}/missing/copy.db", check=False)
    hint = failed.stderr.splitlines()[1]
    assert hint.startswith("  On far: ")
    assert hint.endswith(f"df -h {hub.root}/missing")
