"""Failures, lost contexts and held messages need the person: one row and one ping for each."""

import shlex
import signal

import psutil
import pytest

from tests.support.chat_checks import asked, mcp, needs, put_to_sleep, reply_to
from tests.support.hub import eventually
from tests.support.wire import Refused


@pytest.fixture
def hub(make_hub):
    hub = make_hub()
    hub.held_timers = ("retry", "restart")
    hub.start().new("a", harness="faulty")
    return hub


def events(hub):
    return [line.partition("|")[0] for line in hub.pings()]


def paste(hub, number=0):
    (row,) = hub.call("_acpmux/pending")["pending"]
    program, *arguments = shlex.split(row["remedies"][number] if number else row["hint"])
    assert program == "acpmuxctl"
    return hub.cli(*arguments, check=False)


def test_a_failed_turn_is_pending_until_it_is_read_and_pings_though_the_chat_is_unread(hub):
    for text in ("demo:say Fine.", "demo:fail disk on fire"):
        hub.wire.post("a", text)
        hub.idle("a")
    assert hub.pings() == ["turn|a|Fine.", "failed|a|disk on fire"]
    assert needs(hub.restart()) == [("a", "failed")]
    assert hub.cli("ls").stdout.splitlines()[1].split()[:2] == ["a", "failed!"]
    read = paste(hub)
    assert hub.cli("wait", "a").stdout == "a failed: disk on fire\n"
    assert (read.returncode, "disk on fire" in read.stderr) == (1, True)
    assert (needs(hub), events(hub)) == ([], ["turn", "failed"])


def test_a_failure_leaves_with_the_next_good_turn_and_one_that_is_retried_is_never_listed(hub):
    hub.wire.post("a", "demo:fail once")
    hub.idle("a")
    reply_to(hub, "a", "again")
    hub.wire.post("a", "demo:fail twice", fromAgent="w")
    hub.idle("a")
    assert (needs(hub), events(hub).count("failed")) == ([], 1)


def test_a_lost_context_is_pending_until_the_chat_is_read(hub):
    reply_to(hub, "a", "hello")
    put_to_sleep(hub, "a")
    hub.fault("forget")
    reply_to(hub, "a", "again")
    assert (events(hub), needs(hub.restart())) == (["context_lost"], [("a", "context_lost")])
    assert "context could not be restored" in paste(hub).stdout
    assert needs(hub) == []


def test_messages_that_a_cancel_holds_are_one_row_until_they_are_freed(hub):
    hub.busy("a")
    for number in range(3):
        hub.wire.post("a", f"report {number}", fromAgent="w")
    hub.cli("session", "cancel", "a")
    hub.idle("a")
    assert (events(hub).count("held"), needs(hub.restart())) == (1, [("a", "held")])
    assert paste(hub).returncode == 0
    assert (hub.idle("a")["queued"], needs(hub), events(hub).count("held")) == (0, [], 1)


@pytest.mark.parametrize(("number", "reply"), [(0, "allowed"), (1, "denied")])
def test_the_remedies_for_a_request_can_be_pasted(hub, number, reply):
    hub.wire.post("a", "demo:ask execute make")
    asked(hub, "a")
    assert paste(hub, number).returncode == 0
    assert hub.idle("a")["preview"] == reply


@pytest.mark.parametrize("fault", ["exit-at-start", "login"])
@pytest.mark.parametrize("sender", [(), ("--from", "ci")])
def test_a_send_that_exits_1_never_runs_later(hub, fault, sender):
    put_to_sleep(hub, "a")
    hub.fault(fault)
    failed = hub.cli("send", "a", *sender, "first", check=False)
    assert (failed.returncode, "withdrawn" in failed.stderr) == (1, True)
    hub.restart().fault(fault, on=False)
    hub.cli("send", "a", "second")
    assert (hub.idle("a")["queued"], hub.heard("a")) == (0, ["second"])


@pytest.mark.parametrize(("fault", "kind"), [("exit-at-start", "held"), ("login", "login")])
def test_a_prompt_that_nobody_waits_for_is_kept_held_and_pending(hub, fault, kind):
    put_to_sleep(hub, "a")
    hub.fault(fault)
    hub.cli("send", "a", "--no-wait", "kept")
    hub.until("a", "queue_held", held="failed")
    assert (events(hub), needs(hub.restart())) == ([kind], [("a", kind)])
    hub.fault(fault, on=False)
    assert paste(hub).returncode == 0
    hub.until("a", "turn_result", status="completed")
    assert (needs(hub), hub.heard("a")) == ([], ["kept"])


def test_a_login_that_is_missed_only_in_the_turn_keeps_the_prompt_too(hub):
    hub.wire.post("a", "demo:fail login expired", promptId="kept")
    hub.idle("a")
    assert [entry["held"] for entry in hub.info("a")["queue"]] == ["failed"]
    assert (needs(hub), events(hub)) == ([("a", "login")], ["login"])
    hub.call("_acpmux/queue_remove", sessionId="a", promptId="kept")
    with pytest.raises(Refused, match="login_required"):
        hub.wire.prompt("a", "demo:fail login expired")
    assert hub.queue("a") == []


def test_a_ping_that_a_crash_cuts_off_is_sent_by_the_next_hub(hub):
    hub.kill()
    hub.start("crashes.die_at", point="ping outcome")
    hub.wire.post("a", "demo:say Done.")
    hub.reap()
    assert hub.start().pings() == ["turn|a|Done."]
    assert hub.restart().pings() == ["turn|a|Done."]


def test_a_ping_that_fails_is_retried_under_the_same_id(hub):
    tries = hub.root / "tries"
    hub.configure(notify_command=f'echo "$ACPMUX_PING_ID" >> {tries}; [ $(wc -l < {tries}) = 2 ]')
    hub.wire.post("a", "demo:say Done.")
    eventually(lambda: tries.exists() and len(tries.read_text().split()) == 2, "the second try")
    hub.pings()
    hub.restart().pings()
    first, second = tries.read_text().split()
    assert first == second


def test_a_ping_is_given_up_after_an_hour(hub):
    tries = hub.root / "tries"
    hub.configure(notify_command=f"echo try >> {tries}; false")
    hub.arm("sinks.never_retry_pings")
    hub.wire.post("a", "demo:say Done.")
    hub.idle("a")
    hub.pings()
    hub.restart().pings()
    assert tries.read_text() == "try\n"


def problems(hub):
    return hub.info("a")["problem"], hub.call("_acpmux/last", sessionId="a")["problem"]


def test_a_crash_does_not_turn_an_awaited_prompt_into_one_that_is_retried(hub):
    gate = hub.root / "gate"
    hub.connect().begin_prompt("a", f"demo:wait {gate}\ndemo:fail login expired")
    eventually(lambda: hub.heard("a"), "the turn")
    hub.kill(signal.SIGKILL)
    gate.touch()
    hub.start().until("a", "turn_result", status="failed")
    assert hub.queue("a") == []


def test_a_wait_hides_no_failure_that_it_does_not_return(hub):
    hub.new("b")
    finish = hub.busy("b")
    waiter = hub.connect()
    waiting = waiter.request("_acpmux/wait", sessionIds=["a", "b"], all=True)
    waiter.call("_acpmux/status")
    hub.wire.post("a", "demo:fail boom")
    hub.idle("a")
    assert (needs(hub), hub.pings()) == ([("a", "failed")], ["failed|a|boom"])
    finish()
    assert waiter.result(waiting)["sessions"][0]["problem"] == "boom"
    assert needs(hub) == []


def test_a_quiet_turn_hides_no_failure(hub):
    hub.wire.post("a", "demo:fail boom")
    hub.idle("a")
    hub.start_task("true", "a")
    hub.until("a", "turn_result", quiet=True)
    assert needs(hub) == [("a", "failed")]
    assert problems(hub) == ("boom", "boom")


def test_a_failure_is_no_problem_after_a_later_turn_even_a_cancelled_one(hub):
    hub.wire.post("a", "demo:fail boom")
    hub.busy("a")
    hub.call("session/cancel", sessionId="a")
    hub.idle("a")
    assert problems(hub) == (None, None)


def test_a_failed_start_is_a_problem_for_last_and_its_tool(hub):
    reply_to(hub, "a", "hello")
    put_to_sleep(hub, "a")
    hub.fault("exit-at-start")
    hub.wire.post("a", "again")
    hub.until("a", "agent_state", state="start_failed")
    assert all("exited with code 3" in problem for problem in problems(hub))
    hub.new("b")
    assert "a has failed: the agent exited with code 3" in reply_to(hub, "b", mcp("last", name="a"))


def test_a_withdrawn_prompt_can_be_sent_again_under_its_id(hub):
    put_to_sleep(hub, "a")
    hub.fault("exit-at-start")
    with pytest.raises(Refused, match="withdrawn"):
        hub.wire.prompt("a", "deploy", promptId="job")
    hub.fault("exit-at-start", on=False)
    for _ in range(2):
        assert hub.wire.prompt("a", "deploy", promptId="job")["stopReason"] == "end_turn"
    assert hub.heard("a") == ["deploy"]


def test_a_message_for_an_agent_that_cannot_start_is_pending_or_fails_at_once(hub):
    put_to_sleep(hub, "a")
    hub.fault("exit-at-start")
    hub.wire.post("a", "kept", fromAgent="ci", promptId="kept")
    hub.until("a", "agent_state", state="start_failed")
    assert (needs(hub), len(hub.pings())) == ([("a", "held")], 1)
    with pytest.raises(Refused, match="withdrawn"):
        hub.wire.prompt("a", "awaited", fromAgent="ci")
    assert (hub.queue("a"), len(hub.pings())) == (["kept"], 1)


def test_new_trust_waits_for_a_process_that_the_agent_left_running(hub):
    reply_to(hub, "a", "demo:run nohup sleep 300 >/dev/null 2>&1 & echo $! >pid", "allow")
    server = psutil.Process(int((hub.work / "pid").read_text()))
    assert hub.call("_acpmux/set_trust", sessionId="a", trusted=True)["agent"] == "live"
    assert "once the agent's own work" in hub.records("a", "remark")[-1]["msg"]["text"]
    hub.call("session/set_config_option", sessionId="a", configId="model", value="large")
    with pytest.raises(Refused, match="needs a new agent"):
        hub.call("session/set_config_option", sessionId="a", configId="model", value="")
    assert server.is_running()


@pytest.mark.parametrize("use", ["ensure", "prompt"])
def test_an_abandoned_run_that_is_used_again_keeps_its_name(hub, use):
    options = {"name": "r", "env": hub.env, "follow": False}
    meta = {"acpmux": options, "acpmux/run": True}
    hub.call("session/new", cwd=str(hub.work), _meta=meta)
    reply_to(hub, "r", "first")
    hub.new("r", ensure=True) if use == "ensure" else reply_to(hub, "r", "second")
    with pytest.raises(Refused, match="name_taken"):
        hub.new("r")
