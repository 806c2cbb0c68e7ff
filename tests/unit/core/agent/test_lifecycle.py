"""An agent's start, sleep and death, and a chat's closing.

See docs/digest.md, docs/pending.md and docs/reliability.md.
"""

from dataclasses import replace

import pytest

from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.agent.commands import SendPrompt
from acpmuxd.core.chat import Asleep, Live, Starting, Stopping
from acpmuxd.core.queue import delivery, editing
from acpmuxd.core.queue.prompts import text_of
from acpmuxd.core.step import StartAgent, StopAgent
from tests.unit.core.builders import READY, MemoryChat, refused


@pytest.fixture
def asleep():
    return MemoryChat(live=False, parent="boss")


@pytest.fixture
def live():
    return MemoryChat(parent="boss")


def command_types(chat):
    return [type(command) for command in chat.commands]


def fail_start(chat, kind="startup"):
    assert isinstance(chat.chat.agent, Starting)
    chat.hear(events.StartFailed(events.Failure(kind, "it would not start")))
    chat.exit_agent()


def test_prompts_start_one_agent_and_run_once_it_is_ready(asleep):
    asleep.send("first")
    asleep.send("second")
    assert command_types(asleep) == [StartAgent]
    asleep.hear(READY)
    assert (command_types(asleep), asleep.running) == ([StartAgent, SendPrompt], ["first"])
    assert "startup" not in asleep.chat.timers


def test_an_agent_that_is_never_ready_is_stopped(asleep):
    asleep.send("mine")
    asleep.fire("startup")
    assert (command_types(asleep), asleep.pending) == ([StartAgent, StopAgent], ["held"])


def test_an_agent_that_will_not_start_is_retried_after_longer_and_longer_delays(asleep):
    asleep.send("m", sender="ann")
    delays = []
    for tries in range(1, 6):
        fail_start(asleep)
        assert len(asleep.commands_of(StartAgent)) == tries
        delays.append(asleep.fire("restart"))
    assert delays == [10, 60, 300, 1200, 1200]
    asleep.hear(READY)
    assert (asleep.running, asleep.pending) == (["m"], [])


def test_a_failed_start_withdraws_awaited_prompts_and_holds_the_persons_others(asleep):
    asleep.awaited.update(["awaited prompt", "awaited message"])
    asleep.send("awaited message", "message", sender="ann")
    asleep.send("awaited prompt", "prompt")
    fail_start(asleep)
    for prompt_id in asleep.awaited:
        done = asleep.prompts[prompt_id].state
        assert (done.withdrawn, done.error[0]) == (True, "agent.start_failed")
    assert asleep.waiting == [("prompt", "failed"), ("message", None)]
    assert (asleep.pending, asleep.pings) == (["held"], ["held"])
    asleep.fire("restart")
    asleep.hear(READY)
    assert (asleep.running, asleep.pending) == (["prompt"], [])


@pytest.mark.parametrize("sender", [None, "ann"])
def test_the_held_row_of_a_failed_start_goes_when_its_prompt_is_removed(asleep, sender):
    asleep.send("prompt", sender=sender)
    fail_start(asleep)
    assert asleep.pending == ["held"]
    asleep.run(editing.withdraw, asleep.prompts["prompt"])
    assert asleep.pending == []


def test_a_login_is_pending_until_a_turn_succeeds_and_session_start_tries_at_once(asleep):
    asleep.send("mine")
    fail_start(asleep, "login")
    assert (asleep.pending, asleep.chat.agent) == (["login"], Asleep())
    asleep.run(lifecycle.reopen)
    asleep.hear(READY)
    assert asleep.running == ["mine"]
    asleep.end_turn()
    assert asleep.pending == []


def test_a_death_fails_the_persons_turn_for_good_and_the_next_prompt_starts_an_agent(live):
    live.send("running", "next")
    live.exit_agent()
    assert live.prompts["running"].state.error == ("agent.died", "the agent exited with code 1")
    assert [result["status"] for result in live.records("turn_result")] == ["failed"]
    live.restart_agent()
    assert (live.running, live.waiting) == (["next"], [])


def test_a_message_whose_agent_died_is_delivered_again_and_says_so(live):
    live.send("m", sender="ann")
    live.exit_agent()
    live.fire("retry")
    live.restart_agent()
    sent = [text_of(command.content) for command in live.commands_of(SendPrompt)]
    assert ["attempt: 2" in text for text in sent] == [False, True]


def test_a_death_ends_the_background_turn_and_cancels_the_requests(live):
    live.hear(events.BackgroundTurnStarted("scheduled"))
    live.hear(events.PermissionAsked("key", {"toolCallId": "call", "kind": "execute"}, []))
    live.exit_agent()
    assert [msg.get("reason") for msg in live.records("background_turn")] == [None, "exit"]
    assert [msg["outcome"] for msg in live.records("permission_decision")] == ["cancelled"]
    assert (live.chat.agent, live.pending, command_types(live)) == (Asleep(), [], [StopAgent])


@pytest.mark.parametrize(
    ("is_working", "by_reboot", "notices"),
    [(True, False, 1), (False, False, 1), (True, True, 1), (False, True, 0)],
)
def test_a_parent_hears_of_a_death_unless_a_reboot_took_an_idle_agent(
    live, is_working, by_reboot, notices
):
    if is_working:
        live.send("order", sender="boss")
    live.exit_agent(by_reboot)
    assert [(to, prompt.kind) for to, prompt, _ in live.outbox] == [
        ("boss", "child_died")
    ] * notices


def test_a_parent_hears_once_that_its_child_cannot_start(asleep):
    asleep.send("order", sender="boss")
    fail_start(asleep)
    asleep.fire("restart")
    fail_start(asleep)
    (notice,) = asleep.outbox
    assert "could not start: it would not start" in notice.prompt.text


def test_a_reboot_during_a_start_is_no_failure(asleep):
    asleep.send("mine")
    asleep.exit_agent(by_reboot=True)
    assert (asleep.waiting, asleep.pending) == ([("mine", None)], [])
    assert len(asleep.commands_of(StartAgent)) == 2


def test_an_idle_agent_sleeps_and_the_next_prompt_wakes_it_with_its_context(live):
    live.hear(events.ContextChanged("context"))
    assert live.fire("idle") == 600
    live.send("mine")
    assert command_types(live) == [StopAgent], "two agents at once"
    live.restart_agent()
    assert (live.running, live.chat.context_id, live.outbox) == (["mine"], "context", [])


def test_an_agent_with_work_of_its_own_stays_awake(live):
    live.hear(events.OwnWorkChanged(pending=True))
    assert "idle" not in live.chat.timers
    live.hear(events.OwnWorkChanged(pending=False))
    live.context = replace(live.context, has_detached_processes=lambda _: True)
    live.fire("idle")
    assert (type(live.chat.agent), "idle" in live.chat.timers) == (Live, True)


def test_idle_agent_secs_0_turns_sleep_off(live):
    live.context = replace(live.context, idle_agent_secs=0)
    live.send("mine")
    live.end_turn()
    assert live.chat.timers == {}


def test_an_agent_that_ignores_a_cancel_is_stopped_and_no_longer_heard(live):
    live.send("mine")
    live.run(cancels.cancel)
    live.fire("cancel")
    live.hear(events.ContextChanged("too late"))
    assert (type(live.chat.agent), live.chat.context_id) == (Stopping, None)
    assert live.prompts["mine"].state.stop_reason == "cancelled"


@pytest.mark.parametrize("event", [replace(READY, context_lost=True), events.ContextGone()])
def test_a_lost_context_is_pending_and_the_prompt_still_runs(event):
    chat = MemoryChat(live=False, context_id="old")
    chat.send("mine")
    chat.hear(event)
    if isinstance(event, events.ContextGone):
        chat.restart_agent()
    assert (chat.running, chat.chat.context_id) == (["mine"], None)
    assert chat.pending == chat.pings == ["context_lost"]


def test_closing_ends_the_agent_and_keeps_the_queue_for_a_reopening(live):
    live.send("running", sender="ann")
    live.send("mine")
    live.run(lifecycle.close, by_person=False)
    live.exit_agent()
    assert live.waiting == [("mine", None), ("running", None)]
    assert (command_types(live), live.pings, live.outbox) == ([SendPrompt, StopAgent], [], [])
    with refused("session.closed"):
        live.send("late")
    live.run(lifecycle.reopen)
    live.restart_agent()
    assert live.running == ["mine"]


def test_closing_a_run_withdraws_its_own_prompt_and_frees_its_name():
    run = MemoryChat(live=False, is_run=True)
    run.send("mine")
    run.send("message", sender="ann")
    assert not lifecycle.may_reuse_name(run.chat, run.queue)
    run.run(lifecycle.close)
    assert (run.prompts["mine"].state.withdrawn, run.waiting) == (True, [("message", None)])
    assert lifecycle.may_reuse_name(run.chat, run.queue)


def test_a_purge_answers_every_prompt(live):
    live.send("running", sender="ann")
    live.send("waiting")
    live.run(lifecycle.purge)
    assert [prompt.state.stop_reason for prompt in live.prompts.values()] == ["cancelled"] * 2


@pytest.mark.parametrize(
    "cause",
    [
        lambda chat: chat.run(lifecycle.hub_restarted),
        lambda chat: chat.run(lifecycle.close),
        fail_start,
    ],
    ids=["restart", "close", "failed start"],
)
def test_a_digest_that_has_not_begun_gives_its_messages_back(asleep, cause):
    asleep.send("a", "b", sender="ann")
    digest = asleep.run(lambda step: delivery.drain_now(step, delivery.plan_drain(step, True)))
    assert asleep.waiting == [(digest.id, None)]
    cause(asleep)
    assert asleep.waiting == [("a", None), ("b", None)]


def test_the_time_that_no_hub_ran_does_not_count_against_an_agents_start(asleep):
    asleep.send("mine")
    asleep.now += 3_600_000
    asleep.run(lifecycle.hub_restarted)
    assert asleep.fire("startup") == lifecycle.STARTUP_MS / 1000
