"""Outages: whom they block, when and by whom they are probed, and what is continued."""

import pytest

from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.limits import outages, pause
from acpmuxd.core.queue import intake
from tests.unit.core.builders import make_prompt
from tests.unit.core.swarm import Swarm


@pytest.fixture
def swarm():
    return Swarm()


@pytest.fixture
def down(swarm):
    """Chats a, b and c, of which a has met a 503 and the others wait."""
    a, b, c = swarm.add_all("abc")
    a.submit("for-a", "script")
    a.fail("unavailable")
    b.submit("for-b", "script")
    c.submit("for-c", "script")
    return a, b, c


def probe(swarm):
    """Waits for the next probe. Returns the seconds that passed, and the chat that probes."""
    blocked = next(chat for chat in swarm.chats.values() if "unblock" in chat.chat.timers)
    seconds = blocked.fire("unblock")
    (name,) = swarm.running
    return seconds, swarm.chats[name]


def test_the_first_failure_blocks_only_its_account_with_one_row_and_one_ping(swarm, down):
    swarm.add("key2", account="other").submit("m", "script")
    swarm.add("model2", model="large").submit("m", "script")
    assert [chat.blocked_by for chat in down] == ["outage"] * 3
    assert swarm.running == ["key2", "model2"]
    assert (swarm.pending, swarm.pings) == ([("outage", list("abc"))], ["outage"])
    assert (down[0].summary["blockedUntil"], down[0].chat.unread) == (None, False)


def test_probes_back_off_take_turns_and_count_no_attempt(swarm, down):
    probes = []
    for _ in range(6):
        seconds, chat = probe(swarm)
        probes.append((seconds, chat.name))
        chat.fail("unavailable")
        swarm.restart()
    assert probes == list(zip([10, 60, 300, 600, 600, 600], "bcabca", strict=True))
    probe(swarm)[1].end_turn()
    assert (swarm.running, swarm.pending, swarm.pings) == (["a", "c"], [], ["outage"])
    assert not any("attempt" in text for chat in down for text in chat.heard)
    for name in "ac":
        swarm.chats[name].end_turn()
    assert (swarm.host.outages, [chat.chat.usage.turns for chat in down]) == ({}, [1, 1, 1])


def test_a_reported_reset_time_is_shown_and_waited_for(swarm):
    a = swarm.add("a")
    a.submit("mine")
    a.fail("rate_limit", resets_at=swarm.now + 7_200_000)
    assert a.summary["blockedUntil"] == swarm.rows[0]["until"] == swarm.now + 7_200_000
    assert probe(swarm) == (7200, a)


def test_the_others_follow_as_soon_as_the_probe_has_an_answer(swarm, down):
    probe(swarm)[1].hear(events.Worked())
    assert swarm.running == list("abc")


def test_the_persons_prompt_probes_at_once_and_leaves_the_schedule_alone(swarm, down):
    down[2].submit("mine")
    assert down[2].running == ["mine"]
    down[2].fail("unavailable")
    assert probe(swarm)[0] == 10


def test_resume_probes_at_once_with_one_chat(swarm, down):
    assert outages.probe_now(swarm.host, [chat.chat for chat in down]) == 1
    swarm.settle()
    assert swarm.running == ["b"]


@pytest.mark.parametrize("quit_", [cancels.cancel, lifecycle.close])
def test_a_probe_that_learns_nothing_is_passed_on(swarm, down, quit_):
    _, chat = probe(swarm)
    chat.run(quit_)
    if chat.chat.turn:
        chat.end_turn()
    assert swarm.running == ["c"]


def test_an_outage_that_holds_nobody_up_is_forgotten(swarm, down):
    for chat in down:
        chat.run(lifecycle.close)
    assert (swarm.host.outages, swarm.pending) == ({}, [])


@pytest.mark.parametrize("is_read", [True, False])
def test_a_cut_prompt_is_answered_later_and_sent_again_only_if_unread(swarm, is_read):
    a = swarm.add("a")
    a.submit("fix-the-bug")
    a.fail("rate_limit", prompt_in_context=is_read)
    probe(swarm)
    a.fail("rate_limit")
    probe(swarm)
    a.end_turn()
    assert a.heard.count("fix-the-bug") == (1 if is_read else 3)
    assert a.prompts["fix-the-bug"].state.stop_reason == "end_turn"
    assert a.pings == ["outage", "turn"]


def test_a_cut_prompt_is_sent_again_to_a_model_that_has_lost_its_context(swarm):
    a = swarm.add("a", context_id="old")
    a.submit("fix-the-bug")
    a.fail("rate_limit", prompt_in_context=True)
    a.hear(events.ContextGone())
    a.exit_agent()
    a.fire("unblock")
    swarm.ready_all()
    assert a.heard == ["fix-the-bug"] * 2


def test_a_digest_is_made_once_and_goes_on_whole(swarm):
    a = swarm.add("a")
    a.send(*(f"m{n}" for n in range(30)), sender="w")
    a.fail("unavailable", prompt_in_context=True)
    a.send(*(f"n{n}" for n in range(30)), sender="w")
    a.run(lifecycle.hub_restarted)
    probe(swarm)
    assert len([r for r in a.records("queued") if "digestedPromptIds" in r]) == 1
    a.end_turn()
    assert [text.count("Inbox digest: 30") for text in a.heard] == [1, 0, 1]
    assert a.prompts["m7"].state.stop_reason == "end_turn"


def test_a_relapse_of_many_chats_pings_nobody_and_blames_no_message(swarm):
    chats = swarm.add_all("abcd")
    for chat in chats:
        chat.submit("mine")
    for chat in chats:
        chat.fail("unavailable")
    probe(swarm)[1].end_turn()
    for name in swarm.running:
        swarm.chats[name].fail("unavailable")
    assert (swarm.pending, swarm.pings) == ([("outage", list("bcd"))], ["outage"])
    assert all(chat.waiting == [("mine", None)] for chat in chats[1:])


def test_a_failure_that_persists_while_others_succeed_parks_its_message(swarm, down):
    a, b, c = down
    probe(swarm)[1].end_turn()
    c.end_turn()
    for _ in range(2):
        a.fail("unavailable")
        b.submit(f"meanwhile{swarm.now}", "script")
        b.end_turn()
        a.fire("retry")
    a.fail("unavailable")
    assert (a.waiting, swarm.host.outages) == ([("for-a", "parked")], {})
    assert swarm.pings.count("outage") == 1


@pytest.mark.parametrize(("others_succeed", "answered"), [(False, False), (True, True)])
def test_the_persons_prompt_fails_only_while_others_go_on_succeeding(
    swarm, others_succeed, answered
):
    a, b = swarm.add_all("ab")
    a.submit("mine")
    a.fail("unavailable")
    b.submit("probe")
    b.end_turn()
    a.fail("unavailable")
    if others_succeed:
        b.submit("more")
        b.end_turn()
    a.fire("restart")
    a.fail("unavailable")
    assert (a.prompts["mine"].state.tag == "done", a.blocked_by is None) == (answered, answered)


def test_a_much_later_outage_pings_even_if_a_chat_has_not_run_since_the_last(swarm, down):
    a, b, c = down
    c.run(pause.pause, now=False)
    probe(swarm)[1].end_turn()
    a.end_turn()
    swarm.now += 3_600_000
    b.submit("next", "script")
    b.fail("rate_limit")
    assert (swarm.pings, swarm.rows[0]["since"]) == (["outage"] * 2, swarm.now)


def test_the_start_of_an_outage_takes_steps_in_proportion_to_its_chats(swarm):
    chats, steps = swarm.add_all(map(str, range(50))), []
    for chat in chats:
        chat.submit("mine")
    swarm.on_step = steps.append
    for chat in chats:
        chat.fail("unavailable")
    assert len(steps) <= 2 * len(chats)


def test_a_lost_login_is_one_row_and_no_sender_waits_through_it(swarm):
    a, b = swarm.add_all("ab")
    a.submit("kept", "script")
    a.fail("login")
    b.awaited.add("awaited")
    b.run(intake.accept, awaited := make_prompt("awaited", "script"))
    b.submit("kept", "script")
    assert (awaited.state.withdrawn, awaited.state.error[0]) == (True, "agent.login_required")
    assert (swarm.pending, swarm.pings) == ([("login", ["a", "b"])], ["login"])


def test_a_background_turn_that_an_outage_cuts_goes_on_and_calls_nobody(swarm):
    a = swarm.add("a")
    a.hear(events.BackgroundTurnStarted("scheduled"))
    a.hear(events.BackgroundTurnEnded(events.Failure("rate_limit", "limit")))
    probe(swarm)
    a.say("A long\nanswer?")
    a.end_turn()
    assert (a.pings, a.chat.unread, "Go on" in a.heard[0]) == (["outage"], False, True)
