"""Delays, splitting, parking and blame, as "Held and parked messages" in docs/digest.md says."""

import pytest

from acpmuxd.core.agent.commands import SendPrompt
from acpmuxd.core.queue import editing
from acpmuxd.core.queue.prompts import text_of
from tests.unit.core.builders import MemoryChat


@pytest.fixture
def chat():
    return MemoryChat()


def fail_and_retry(chat, kind, times):
    """Fails the running turn that often, and waits for each retry. Returns the delays."""
    delays = []
    for _ in range(times):
        if kind == "reboot":
            chat.exit_agent(by_reboot=True)
        else:
            chat.end_turn(kind)
        delays.append(chat.fire("retry"))
        if not chat.running:
            chat.restart_agent()
    return delays


def test_a_failed_message_is_held_and_retried_after_longer_and_longer_delays(chat):
    chat.send("m", sender="ann")
    assert fail_and_retry(chat, "reboot", 6) == [10, 60, 300, 1200, 1200, 1200]
    assert "attempt: 7" in text_of(chat.commands_of(SendPrompt)[-1].content)
    chat.end_turn("error")
    assert (chat.running, chat.waiting) == ([], [("m", "failed")])


def test_a_held_message_blocks_nobody_and_the_next_good_turn_frees_it(chat):
    chat.send("held", sender="ann")
    chat.end_turn("error")
    chat.send("later", sender="bob")
    assert (chat.running, chat.waiting) == (["later"], [("held", "failed")])
    chat.end_turn()
    assert (chat.running, "retry" in chat.chat.timers) == (["held"], False)


def test_a_good_turn_starts_the_delays_afresh(chat):
    chat.send("first", sender="ann")
    fail_and_retry(chat, "reboot", 3)
    chat.end_turn()
    chat.send("second", sender="ann")
    assert fail_and_retry(chat, "reboot", 1) == [10]


def test_new_messages_that_fail_do_not_put_the_retry_off(chat):
    chat.send("first", sender="ann")
    chat.end_turn("error")
    chat.now += 4000
    chat.send("second", sender="ann")
    chat.end_turn("error")
    assert (chat.fire("retry"), chat.running) == (6, ["first", "second"])


def test_the_persons_prompt_is_never_retried(chat):
    chat.send("mine")
    chat.end_turn("error")
    assert chat.prompts["mine"].state.error == ("agent.turn_failed", "it broke")
    assert (chat.waiting, "retry" in chat.chat.timers, chat.pending) == ([], False, ["failed"])


def test_the_third_failure_in_a_row_is_pending_and_pings_once_until_a_turn_succeeds(chat):
    chat.send("m", sender="ann")
    fail_and_retry(chat, "reboot", 2)
    assert chat.pending == []
    fail_and_retry(chat, "reboot", 2)
    assert (chat.pending, chat.pings.count("failing")) == (["failing"], 1)
    chat.end_turn()
    assert chat.pending == []


@pytest.mark.parametrize("kind", ["error", "died"])
def test_a_message_that_fails_alone_three_times_is_parked(chat, kind):
    chat.send("m", sender="ann")
    fail_and_retry(chat, kind, 2)
    chat.end_turn(kind)
    assert (chat.waiting, chat.pings.count("parked")) == ([("m", "parked")], 1)
    assert "retry" not in chat.chat.timers
    chat.send("mine")
    chat.end_turn()
    assert (chat.waiting, chat.pending) == ([("m", "parked")], ["parked"])


def test_a_resumed_message_gets_three_more_tries(chat):
    chat.send("m", sender="ann")
    for _ in range(2):
        fail_and_retry(chat, "error", 2)
        chat.end_turn("error")
        assert chat.waiting == [("m", "parked")]
        chat.run(editing.resume_all, by_person=True)


@pytest.mark.parametrize("batch", [["a"], ["a", "b"]])
def test_reboots_neither_split_nor_park(chat, batch):
    chat.send(*batch, sender="ann")
    fail_and_retry(chat, "reboot", 5)
    assert chat.running == batch


def test_a_message_is_not_parked_for_turns_that_it_shared_with_the_person(chat):
    chat.send("m", sender="ann")
    for number in range(3):
        chat.send(f"steer{number}")
        chat.run(editing.send_now, chat.prompts[f"steer{number}"], by_person=True)
        fail_and_retry(chat, "error", 1)
    chat.end_turn("error")
    assert chat.waiting == [("m", "failed")]


def test_a_batch_that_fails_twice_is_retried_in_halves(chat):
    chat.send(*"abcd", sender="ann")
    fail_and_retry(chat, "error", 1)
    assert chat.running == list("abcd")
    fail_and_retry(chat, "error", 1)
    assert chat.running == list("ab")
    chat.end_turn()
    assert chat.running == list("cd")


@pytest.mark.parametrize("culprit", "abcdefg")
def test_only_the_message_at_fault_is_parked_and_each_other_succeeds_once(chat, culprit):
    chat.send(*"abcdefg", sender="ann")
    succeeded, lone_failures = [], 0
    for _ in range(30):
        if culprit in chat.running:
            lone_failures += chat.running == [culprit]
            chat.end_turn("error")
        elif chat.running:
            succeeded += chat.running
            chat.end_turn()
        elif "retry" in chat.chat.timers:
            chat.fire("retry")
    assert (chat.waiting, lone_failures) == ([(culprit, "parked")], 3)
    assert sorted(succeeded) == [name for name in "abcdefg" if name != culprit]


def test_a_missing_login_withdraws_each_prompt_whose_sender_waits_and_keeps_the_rest(chat):
    chat.awaited.add("awaited")
    chat.send("kept", "awaited")
    chat.end_turn("login")
    done = chat.prompts["awaited"].state
    assert (done.withdrawn, done.error[0]) == (True, "agent.login_required")
    assert (chat.waiting, chat.pending, chat.pings) == ([("kept", "failed")], ["login"], ["login"])
