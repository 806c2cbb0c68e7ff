"""What a parent is told of its child, and notices that start no turn."""

import pytest

from acpmuxd.core.access import permission_requests, settings
from acpmuxd.core.agent import events, lifecycle
from acpmuxd.core.agent.commands import SendPrompt
from acpmuxd.core.queue import digest, intake, riders
from acpmuxd.core.queue.prompts import HUB, Prompt, notice_provenance, text_content, text_of
from tests.unit.core.limits.test_admission import ASK


def notice(task_id, status="failed"):
    provenance = notice_provenance("ended", status=status)
    content = text_content(f"output of {task_id}")
    return Prompt(f"bg-done-{task_id}", "turn", HUB, content, "notice", provenance=provenance)


@pytest.mark.parametrize("end", ["error", "death"])
def test_failures_are_one_cause_and_the_parking_another(swarm, lead, worker, end):
    worker.submit("do-it", lead)
    for _ in range(3):
        worker.fail("error") if end == "error" else worker.exit_agent()
        if "retry" in worker.chat.timers:
            worker.fire("retry")
        swarm.restart()
        swarm.ready_all()
    first, second = lead.got("notice")
    assert ("failed: it broke" if end == "error" else "died") in first
    assert "has parked the message do-it" in second


@pytest.mark.parametrize(
    ("trouble", "told"),
    [
        (lambda chat: chat.fire("stall"), "has stalled. No output for 15 min"),
        (lambda chat: chat.hear(events.ContextGone()), "has lost its context"),
        (lambda chat: chat.run(lifecycle.close), "was closed by the person"),
        (lambda chat: chat.run(settings.set_parent, None), "is no longer your child"),
    ],
)
def test_a_parent_is_told_once(swarm, lead, worker, trouble, told):
    worker.submit("do-it", lead)
    trouble(worker)
    swarm.restart()
    (news,) = lead.got("notice")
    assert f"worker {told}" in news


def test_a_parent_is_not_told_of_its_own_stop(lead, worker):
    worker.submit("do-it", lead)
    worker.run(lifecycle.close, by_person=False)
    assert lead.got("notice", "reply") == []


def test_a_request_is_news_only_after_five_minutes(lead, worker):
    worker.submit("do-it", lead)
    worker.hear(ASK)
    worker.run(permission_requests.cancel_all)
    assert "tell_request" not in worker.chat.timers
    worker.hear(ASK)
    assert (worker.fire("tell_request"), "tell_request" in worker.chat.timers) == (300, False)
    assert "has waited five minutes" in lead.got("notice")[0]


@pytest.mark.parametrize(("account", "told"), [("key", 0), ("other", 1)])
def test_an_outage_is_news_once_and_only_to_a_parent_that_it_does_not_hold(
    swarm, lead, account, told
):
    worker = swarm.add("worker", parent="lead", account=account)
    worker.submit("do-it", lead)
    for _ in range(3):
        worker.fail("unavailable")
        worker.fire("unblock")
    assert len(lead.got("notice")) == told


def test_a_childs_own_spent_budget_is_news(lead, worker):
    worker.set_budget("1turns")
    for prompt_id in ("first", "second"):
        worker.submit(prompt_id, lead)
    worker.end_turn()
    assert "raises its budget" in lead.got("notice")[0]


def test_a_known_notice_starts_no_turn_and_arrives_once_with_the_next(lead):
    lead.submit("mine")
    lead.run(intake.accept, rider := notice("1"))
    lead.run(riders.note_known, "1")
    lead.end_turn()
    assert (lead.running, lead.summary["status"], lead.pending) == ([], "idle", [])
    for prompt_id in ("/compact", "fails", "works", "last"):
        lead.submit(prompt_id)
        lead.end_turn("error" if prompt_id == "fails" else None)
    preambles = [text_of(command.preamble) for command in lead.commands_of(SendPrompt)]
    assert ["output of 1" in text for text in preambles] == [False, False, True, True, False]
    assert (rider.state.tag, lead.waiting) == ("done", [])


def test_a_digest_counts_the_tasks_that_failed():
    notices = [notice("1"), notice("2", "ok"), notice("3")]
    assert "(3 result); 2 tasks failed." in digest.render("d", notices, automatic=True).text
    assert "failed" not in digest.render("d", notices[1:2], automatic=True).text
