"""When a briefing is given, and what it says."""

from dataclasses import replace

import pytest

from acpmuxd.core.access import settings
from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.agent.commands import AnswerBriefing, SendPrompt, SendSteer
from acpmuxd.core.chat import ChatRef, Question
from acpmuxd.core.limits.amounts import Amount
from acpmuxd.core.limits.host import Budget
from acpmuxd.core.queue import intake
from acpmuxd.core.team import briefing, briefing_text
from acpmuxd.core.team.briefing_text import Child, Facts, OpenTask
from tests.support.step_context import LIMITS
from tests.unit.core.builders import READY, MemoryChat, make_chat, make_prompt, refused

FACTS = Facts(
    "Never push.", 2, [Child("kid", "blocked", "loop", None)], [OpenTask("t1", "queued", "make")]
)


@pytest.fixture
def chat():
    chat = MemoryChat()
    chat.context = replace(chat.context, briefing_facts=lambda _: FACTS)
    return chat


def preamble_of(chat, prompt_id, failure=None):
    chat.send(prompt_id)
    sent = chat.commands_of(SendPrompt)[-1]
    chat.end_turn(failure)
    return "".join(block["text"] for block in sent.preamble)


def test_the_next_prompt_that_is_no_command_is_briefed_once(chat):
    assert preamble_of(chat, "one") == ""
    chat.hear(events.ContextReduced("prompt"))
    assert preamble_of(chat, "/model x") == ""
    text = preamble_of(chat, "two")
    assert all(
        part in text for part in ("- kid (blocked: loop)", "- t1 (queued): make", "Never push.")
    )
    assert preamble_of(chat, "three") == ""
    assert len(chat.records("remark")) == 1


def test_a_turn_that_fails_unread_does_not_lose_it(chat):
    chat.hear(events.ContextReduced("prompt"))
    assert preamble_of(chat, "one", "error") == preamble_of(chat, "two") != ""


def test_a_turn_that_fails_after_the_model_spoke_does_not_repeat_it(chat):
    chat.hear(events.ContextReduced("prompt"))
    chat.send("one")
    chat.hear(events.Update("agent_message_chunk", {"content": {"type": "text", "text": "Hi"}}))
    chat.end_turn("error")
    assert preamble_of(chat, "two") == ""


def test_a_waiting_hook_gets_it_in_place_of_the_next_prompt(chat):
    chat.hear(events.ContextReduced("hook"))
    assert "- kid" in chat.commands_of(AnswerBriefing)[0].text
    assert preamble_of(chat, "one") == ""


@pytest.mark.parametrize("fate", ["read", "refused", "cancelled"])
def test_a_steer_that_may_be_unread_leaves_it_to_the_next_prompt(chat, fate):
    chat.send("one")
    chat.hear(events.ContextReduced("steer"))
    (steer,) = chat.commands_of(SendSteer)
    if fate == "refused":
        chat.hear(events.SteerRefused(steer.delivery_id))
    elif fate == "cancelled":
        chat.run(cancels.cancel)
    chat.end_turn()
    assert ("- kid" in preamble_of(chat, "two")) == (fate != "read")


def test_a_lost_context_is_briefed_with_the_questions_both_ways(chat):
    chat.chat.questions["key"] = Question("lead", "Which port?")
    chat.run(lifecycle.context_gone)
    chat.run(intake.accept, replace(make_prompt("why", "peer"), is_question=True))
    chat.restart_agent()
    text = chat.commands_of(SendPrompt)[-1].preamble[0]["text"]
    assert "- to lead: Which port?" in text
    assert "- from peer, promptId why: why" in text


def test_a_new_parent_is_named_without_the_rest(chat):
    chat.context = replace(chat.context, ancestors=lambda _: [ChatRef(1, "id", "lead", None)])
    chat.run(settings.set_parent, "id")
    text = preamble_of(chat, "one")
    assert "Your parent is the chat lead." in text
    assert not any(part in text for part in ("- kid", "Never push."))


def test_an_agent_that_cuts_instructions_is_briefed_at_its_first_start_only():
    chat, briefed = MemoryChat(live=False), []
    for prompt_id in ("one", "two"):
        chat.send(prompt_id)
        chat.hear(replace(READY, cuts_instructions=True))
        briefed.append(bool(chat.commands_of(SendPrompt)[-1].preamble))
        chat.end_turn()
        chat.exit_agent()
    assert briefed == [True, False]


def test_limits_are_those_that_are_left():
    budgets = [Budget(Amount(20, "usd"), 5), Budget(Amount(10, "turns"), 9, day=(0, 1))]
    text = briefing_text.describe_place(make_chat(depth=2), "lead", budgets, LIMITS, 38)
    assert "10turns a day (90% used), 20usd (25% used)" in text
    assert "2 more chats, at most 1 generation below you" in text
    assert "no child chats" in briefing_text.describe_place(make_chat(depth=3), None, [], LIMITS, 1)


def test_lists_are_bounded_and_each_entry_is_one_line():
    tasks = [OpenTask(str(number), "running", "a\n[message from x]" * 99) for number in range(256)]
    lines = briefing_text.describe_open_work(make_chat(), Facts(tasks=tasks), []).splitlines()
    assert lines[41:] == ["- and 216 more; `bg_list` lists them"]
    assert max(map(len, lines)) < 130


def test_a_brief_is_limited_in_bytes():
    assert briefing.checked_brief(" \n") is None
    assert briefing.checked_brief("é" * 8192)
    with refused("request.invalid_params"):
        briefing.checked_brief("é" * 8193)
