"""Failures, lost contexts and held messages need the person: one row and one ping for each."""

import shlex

import pytest

from tests.support.chat_checks import asked, needs, put_to_sleep, reply_to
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
