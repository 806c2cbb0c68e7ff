"""Assignments and questions, as docs/teams.md gives them."""

import pytest

from acpmuxd.core import transitions
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.queue import editing


def test_a_child_at_rest_sends_its_closing_message_once_and_calls_nobody(swarm, lead, worker):
    worker.submit("do-it", lead)
    worker.say("Looking.")
    worker.hear(events.Update("tool_call", {"toolCallId": "1", "title": "ls"}))
    worker.finish("It is done.")
    swarm.restart()
    lead.finish("Good.")
    assert (lead.got("reply"), worker.got("reply")) == (["It is done."], [])
    assert (worker.chat.unread, worker.pings, lead.pings, swarm.running) == (
        False,
        [],
        ["turn"],
        [],
    )


def test_a_long_closing_message_arrives_whole(lead, worker):
    worker.submit("do-it", lead)
    worker.say("First.")
    worker.hear(events.Update("tool_call", {"toolCallId": "1", "title": "ls"}))
    worker.say("a" * 3000)

    def finish(step):
        for event in (
            events.Update("agent_message_chunk", {"content": {"text": "b" * 3000}}),
            events.TurnEnded("end_turn"),
        ):
            transitions.on_agent_event(step, event)

    worker.run(finish)
    assert lead.got("reply") == ["a" * 3000 + "b" * 3000]


@pytest.mark.parametrize(("sent", "replies"), [(None, 0), ("result", 0), ("fyi", 1)])
def test_a_result_that_the_child_sent_itself_is_not_sent_again(lead, worker, sent, replies):
    worker.submit("do-it", lead)
    lead.submit("own-word", worker, message_class=sent)
    worker.finish("Done.")
    assert len(lead.got("reply")) == replies


def test_a_first_prompt_is_an_assignment_and_a_later_fyi_or_persons_prompt_is_not(lead, worker):
    worker.submit("first")
    worker.finish("one")
    worker.submit("second")
    worker.finish("two")
    worker.submit("third", lead, message_class="fyi")
    worker.finish("three")
    assert lead.got("reply") == ["one"]


def test_a_parent_that_waited_for_the_answer_or_cancelled_gets_no_result(lead, worker):
    worker.awaited.add("waited")
    worker.submit("waited", lead)
    worker.finish("Done.")
    worker.submit("cancelled", lead)
    worker.run(cancels.cancel, "lead")
    worker.end_turn()
    assert (lead.got("reply"), worker.chat.is_assigned) == ([], False)


def test_the_result_waits_for_tasks_and_the_parent_is_told_once_after_ten_minutes(lead, worker):
    worker.submit("do-it", lead)
    worker.change_tasks(+1)
    worker.finish("The tests run.")
    assert (lead.got("reply", "notice"), worker.fire("tell_tasks")) == ([], 600)
    assert "The tests run." in lead.got("notice")[0]
    worker.submit("bg-done-1", "acpmux")
    worker.change_tasks(-1)
    assert "tell_tasks" not in worker.chat.timers
    worker.finish("They pass.")
    assert (lead.got("reply"), len(lead.got("notice"))) == (["They pass."], 1)


def test_a_middle_chat_reports_only_after_its_child_has_and_it_has_read_that(swarm, lead, worker):
    helper = swarm.add("helper", parent="worker")
    worker.submit("do-it", lead)
    helper.submit("part", worker)
    worker.finish("Delegated.")
    helper.finish("Part done.")
    assert (lead.got("reply"), worker.got("reply")) == ([], ["Part done."])
    worker.finish("All done.")
    assert lead.got("reply") == ["All done."]


def test_mail_that_follows_an_outcome_does_not_replace_it(lead, worker):
    worker.submit("do-it", lead)
    worker.submit("aside", "script", message_class="fyi")
    worker.finish("The outcome.")
    worker.finish("Noted.")
    assert lead.got("reply") == ["The outcome.\n\nNoted."]


@pytest.mark.parametrize("kind", ["question", "block"])
def test_a_question_gets_the_closing_message_and_keeps_its_asker_from_rest(
    swarm, lead, worker, kind
):
    worker.submit("do-it", lead)
    lead.submit("which?", worker, message_class=kind)
    worker.finish("I asked.")
    assert lead.got("reply") == []
    lead.finish("The blue one.")
    assert (worker.got("reply"), lead.chat.unread, lead.pings) == (["The blue one."], False, [])
    assert "in reply to which?" in worker.heard[-1]
    worker.finish("Painted blue.")
    lead.end_turn()
    assert (lead.got("reply"), swarm.running) == (["Painted blue."], [])


def test_a_question_that_was_answered_with_send_gets_no_reply(lead, worker):
    lead.submit("which?", worker, message_class="question")
    worker.submit("blue", lead, message_class="fyi")
    assert worker.chat.questions == {}
    lead.finish("I told it.")
    assert worker.got("reply") == []


def test_a_parents_question_gets_one_answer_and_no_result_besides(lead, worker):
    worker.submit("how far?", lead, message_class="question")
    worker.finish("Half way.")
    assert (lead.got("reply"), worker.chat.is_assigned) == (["Half way."], False)


def test_each_asker_in_a_digest_gets_one_reply(swarm, lead):
    lead.submit("mine")
    askers = swarm.add_all("ab")
    for number in range(24):
        lead.submit(f"q{number}", askers[number % 2], message_class="question")
    lead.end_turn()
    lead.finish("Yes to all.")
    assert [(a.got("reply"), a.chat.questions) for a in askers] == [(["Yes to all."], {})] * 2


def park(chat):
    for _ in range(2):
        chat.fail("error")
        chat.fire("retry")
    chat.fail("error")


def withdraw(chat):
    chat.run(cancels.cancel)
    chat.end_turn()
    chat.run(editing.withdraw, chat.prompts["which?"])


@pytest.mark.parametrize(
    ("fate", "fact"),
    [
        (lambda chat: chat.run(lifecycle.close), "is closed"),
        (lambda chat: chat.run(lifecycle.purge), "is closed"),
        (park, "is parked"),
        (withdraw, "was withdrawn"),
    ],
)
def test_a_question_that_will_not_run_is_answered_with_that_fact(swarm, fate, fact):
    asker, other = swarm.add_all("ab")
    other.submit("which?", asker, message_class="question")
    fate(other)
    other.run(lambda step: None)
    (reply,) = asker.got("reply")
    assert (fact in reply, asker.chat.questions) == (True, {})


def test_a_parent_hears_of_a_withdrawn_assignment_unless_it_withdrew_it(lead, worker):
    worker.submit("running")
    for prompt_id, caller in (("one", Caller("agent", "lead")), ("two", Caller("person"))):
        worker.submit(prompt_id, lead)
        worker.run(cancels.cancel_as, caller, prompt_id)
    assert lead.got("reply") == ["[worker will not get your message two: it was withdrawn.]"]


def test_a_closed_parent_finds_the_result_when_it_opens_and_the_person_is_called(lead, worker):
    worker.submit("do-it", lead)
    lead.run(lifecycle.close)
    worker.finish("Done.")
    assert (len(lead.waiting), worker.pings) == (1, ["turn"])


@pytest.mark.parametrize("asker", ["lead", "other"])
def test_an_answer_meanwhile_neither_erases_nor_replaces_the_result(swarm, lead, worker, asker):
    swarm.add("other")
    worker.submit("do-it", lead)
    worker.change_tasks(+1)
    worker.finish("The result.")
    worker.submit("port?", swarm.chats[asker], message_class="question")
    worker.finish("8080")
    worker.change_tasks(-1)
    assert lead.got("reply") == ["8080"] * (asker == "lead") + ["The result."]


def test_no_stale_closing_message_follows_a_result_that_the_child_sent(lead, worker):
    worker.submit("do-it", lead)
    worker.submit("go on", "script")
    worker.finish("No result yet.")
    lead.submit("final", worker)
    worker.end_turn()
    assert lead.got("reply") == []


def test_a_held_assignment_keeps_the_chat_that_gave_it_from_rest(swarm, lead, worker):
    swarm.set_limits(max_idle_hops=1)
    helper = swarm.add("helper", parent="worker")
    worker.submit("do-it", lead)
    helper.submit("part", worker)
    worker.finish("Dispatched.")
    assert (helper.blocked_by, lead.got("reply"), worker.chat.is_assigned) == ("loop", [], True)


def test_a_failed_background_turn_is_news_and_no_result(lead, worker):
    worker.submit("do-it", lead)
    worker.hear(events.OwnWorkChanged(True))
    worker.finish("A subagent is at it.")
    worker.hear(events.BackgroundTurnStarted("task_notification"))
    worker.hear(events.BackgroundTurnEnded(events.Failure("error", "too long")))
    worker.hear(events.OwnWorkChanged(False))
    (news,) = lead.got("reply", "notice")
    assert "failed in a turn of its own: too long" in news


def test_a_chats_state_does_not_grow_with_its_open_questions(lead, worker):
    for number in range(100):
        lead.submit(f"q{number}", worker, message_class="question")
    assert (len(worker.chat.questions), worker.chat.open_questions) == (40, 100)
    while lead.running:
        lead.finish("Yes.")
    assert (worker.chat.questions, worker.chat.open_questions) == ({}, 0)
