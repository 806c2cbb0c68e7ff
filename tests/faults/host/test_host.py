"""The host lets the hub down: no descriptors, a clock that goes back, rivals at the start."""

import json
import resource
import subprocess
import sys
from contextlib import closing, contextmanager, suppress

from tests.faults.watching import numbers, open_descriptors, refusal_of
from tests.support.hub import CLIENT, eventually, wait_until_gone
from tests.support.wire import PATIENCE, Wire


@contextmanager
def no_descriptors(hub):
    pid, limit = hub.process.pid, resource.RLIMIT_NOFILE
    before = resource.prlimit(pid, limit)
    resource.prlimit(pid, limit, (3, before[1]))
    yield
    resource.prlimit(pid, limit, before)


def test_with_no_descriptors_turns_go_on_and_no_task_is_taken_for_lost(either_hub):
    hub = either_hub
    hub.new("a")
    hub.wire.prompt("a", "warm")
    gate, sender = hub.root / "gate", hub.connect()
    task = hub.start_task(f"until [ -e {gate} ]; do sleep 0.01; done; echo out; exit 3", "a")
    sender.call("_acpmux/info", sessionId="a")
    with no_descriptors(hub):
        gate.touch()
        wait_until_gone(task["pid"])
        sender.prompt("a", "demo:chunks 100")
        assert sender.reply() == numbers(100)
        assert refusal_of(hub.call, "_acpmux/bg/list").reason == "hub.out_of_resources"
    ended = hub.call("_acpmux/bg/wait", id=task["id"])
    assert (ended["state"], ended["exitCode"]) == ("exited", 3)
    hub.idle("a")
    assert sum(text.endswith("\nout") for text in hub.heard("a")) == 1


def test_a_crowd_that_uses_up_the_descriptors_is_survived_and_leaves_none_open(hub):
    hub.new("a")
    hub.wire.prompt("a", "warm")
    quiet = open_descriptors(hub)
    resource.prlimit(hub.process.pid, resource.RLIMIT_NOFILE, (quiet + 20, quiet + 20))
    crowd = [Wire(hub.socket) for _ in range(60)]
    with suppress(ConnectionError):
        crowd[-1].call("initialize")
    assert hub.wire.prompt("a", "during")["stopReason"] == "end_turn"
    for wire in crowd:
        wire.close()
    eventually(lambda: open_descriptors(hub) <= quiet, "the connections to be closed")
    assert hub.cli("send", "a", "after").stdout.strip() == "echo: after"


def test_a_clock_set_back_delays_no_timer_and_changes_no_order(hub):
    hub.new("a", harness="faulty")
    first = hub.start_task("true")
    hub.call("_acpmux/bg/wait", id=first["id"])
    hub.fault("fail")
    hub.wire.post("a", "early", fromAgent="w", promptId="early")
    hub.until("a", "turn_result")
    hub.restart("clock.shift", by_ms=-86_400_000)
    assert hub.probe("clock.seconds_until", chat="a", timer="retry") < 11
    hub.call("session/close", sessionId="a")
    hub.fault("fail", on=False)
    hub.call("_acpmux/start", sessionId="a")
    hub.wire.prompt("a", "late", fromAgent="w", promptId="late")
    again = "\n".join(hub.heard("a")[1:])
    assert again.index("early") < again.index("late")
    second = hub.start_task("true")
    hub.call("_acpmux/bg/wait", id=second["id"])
    listed = hub.call("_acpmux/bg/list")["tasks"]
    assert [task["id"] for task in listed] == [second["id"], first["id"]]
    assert listed[0]["startedAt"] < listed[1]["startedAt"]


def test_of_two_hubs_that_race_one_serves_and_the_other_says_why_not(make_hub):
    hub = make_hub()
    argv = [sys.executable, "-m", "acpmuxd"]
    rivals = [
        subprocess.Popen(argv, env=hub.env, stderr=subprocess.PIPE, text=True) for _ in range(2)
    ]
    (loser,) = eventually(lambda: [rival for rival in rivals if rival.poll() is not None])
    (hub.process,) = (rival for rival in rivals if rival is not loser)
    assert (loser.returncode, "another hub serves" in loser.communicate()[1]) == (1, True)
    assert hub.call("_acpmux/status")["pid"] == hub.process.pid
    hub.process.stderr.close()


def test_twenty_clients_that_race_end_up_with_one_hub_and_one_chat(make_hub):
    hub = make_hub()
    argv = [*CLIENT, "--json", "ensure", "a"]
    clients = [
        subprocess.Popen(argv, env=hub.env, cwd=hub.work, stdout=subprocess.PIPE) for _ in range(20)
    ]
    answers = [json.loads(client.communicate(timeout=PATIENCE)[0]) for client in clients]
    assert len({answer["sessionId"] for answer in answers}) == 1
    with closing(Wire(hub.socket)) as wire:
        wire.prompt("a", "hello")
    assert len(hub.agent_log("a", "start")) == 1
