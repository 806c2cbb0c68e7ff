"""An agent's permission requests: who answers them, and with what. See docs/permissions.md."""

import pytest

from acpmuxd.core.access import permission_requests, settings
from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.agent.commands import AnswerPermission
from acpmuxd.core.step import StopAgent
from tests.unit.core.builders import MemoryChat, refused

POLICIES = ["deny-all", "ask", "approve-reads", "approve-edits", "approve-all"]
KINDS = {
    "always": "allow_always",
    "once": "allow_once",
    "never": "reject_always",
    "no": "reject_once",
}
READ = {"kind": "read", "locations": [{"path": "/project/a.py"}]}
EDIT = {"kind": "edit", "locations": [{"path": "/project/a.py"}]}
COMMAND = {"kind": "execute", "rawInput": {"command": "make"}}
QUESTIONS = [{"question": "Which port?", "options": [{"label": "80"}]}]


def ask(chat, call=COMMAND, offered=KINDS, key="key", **fields):
    """Has the agent ask. Returns the request if it is left to the person."""
    options = [{"optionId": name, "name": name, "kind": KINDS[name]} for name in offered]
    chat.hear(events.PermissionAsked(key, {"toolCallId": key, **call}, options, **fields))
    return next((r for r in chat.chat.requests.values() if r.source.key == key), None)


def respond(chat, request, decision, option_id=None, answers=None):
    option = permission_requests.chosen_option(request, decision, option_id, answers or {})
    chat.run(permission_requests.answer, request, option, "person", answers)


def picked(chat):
    return [answer.option_id for answer in chat.commands_of(AnswerPermission)]


def decisions(chat):
    return [(msg["outcome"], msg["by"]) for msg in chat.records("permission_decision")]


@pytest.mark.parametrize(
    ("call", "fields", "by_policy"),
    [
        (READ, {}, ["no", None, "once", "once", "once"]),
        (EDIT, {}, ["no", None, None, "once", "once"]),
        (COMMAND, {}, ["no", None, None, None, "once"]),
        (READ, {"questions": QUESTIONS}, ["no", None, None, None, None]),
    ],
    ids=["read", "edit", "command", "question"],
)
@pytest.mark.parametrize("policy", POLICIES)
def test_a_policy_answers_or_else_the_person_is_pinged(policy, call, fields, by_policy):
    chat, expected = MemoryChat(policy=policy), by_policy[POLICIES.index(policy)]
    ask(chat, call, **fields)
    if expected is None:
        kind = "question" if fields else "permission"
        assert (picked(chat), chat.pending, chat.pings) == ([], [kind], [kind])
    else:
        assert (picked(chat), chat.pending, chat.pings) == ([expected], [], [])
        assert decisions(chat) == [("denied" if expected == "no" else "allowed", "policy")]


def test_a_narrow_policy_never_picks_an_option_that_would_allow_later_calls():
    narrow, wide = MemoryChat(policy="approve-reads"), MemoryChat(policy="approve-all")
    for chat in (narrow, wide):
        ask(chat, READ, offered=["always", "no"])
    assert (narrow.pending, picked(narrow), picked(wide)) == (["permission"], [], ["always"])


def test_plan_mode_narrows_the_policy_until_the_person_accepts_the_plan():
    chat = MemoryChat(policy="approve-all", mode="plan")
    assert ask(chat, READ, key="read") is None
    respond(chat, ask(chat, {"kind": "switch_mode"}, key="first plan"), "deny")
    respond(chat, ask(chat, EDIT, key="early edit"), "allow")
    respond(chat, ask(chat, {"kind": "switch_mode"}, key="second plan"), "allow")
    assert ask(chat, EDIT, key="late edit") is None
    assert [by for _, by in decisions(chat)] == ["policy", "person", "person", "person", "policy"]


def test_a_wider_policy_answers_only_the_waiting_requests_that_it_covers():
    chat = MemoryChat()
    ask(chat, EDIT, key="edit")
    command = ask(chat, COMMAND, key="command")
    chat.run(settings.set_policy, "approve-edits", by_person=True)
    assert (picked(chat), list(chat.chat.requests.values())) == (["once"], [command])


@pytest.mark.parametrize(
    ("decision", "offered", "option", "outcome"),
    [
        ("allow", KINDS, "once", "allowed"),
        ("allow", ["always", "no"], "always", "allowed"),
        ("allow_always", KINDS, "always", "allowed"),
        ("allow_always", ["once", "no"], "once", "allowed"),
        ("deny", KINDS, "no", "denied"),
        ("deny", ["once", "never"], "never", "denied"),
        ("deny", ["once"], None, "denied"),
    ],
)
def test_the_persons_decision_picks_the_nearest_option(decision, offered, option, outcome):
    chat = MemoryChat()
    respond(chat, ask(chat, offered=offered), decision)
    assert (picked(chat), decisions(chat), chat.pending) == ([option], [(outcome, "person")], [])


@pytest.mark.parametrize(("option", "restarts"), [("once", False), ("always", True)])
def test_a_narrower_policy_restarts_an_agent_that_was_told_always_allow(option, restarts):
    chat = MemoryChat(policy="approve-edits")
    respond(chat, ask(chat), None, option)
    chat.run(settings.set_policy, "approve-reads", by_person=True)
    assert bool(chat.commands_of(StopAgent)) is restarts


def test_answers_to_a_question_allow_it_and_reach_the_agent():
    chat, answers = MemoryChat(), {"Which port?": "8080"}
    respond(chat, ask(chat, questions=QUESTIONS), None, answers=answers)
    assert chat.commands == [AnswerPermission("key", "once", answers)]


@pytest.mark.parametrize(
    ("decision", "option_id", "answers"),
    [(None, None, {}), ("deny", "maybe", {}), ("allow", None, {"Which host?": "here"})],
)
def test_an_answer_that_the_request_does_not_offer_is_refused(decision, option_id, answers):
    request = ask(MemoryChat(), questions=QUESTIONS)
    with refused("permission.invalid_answer"):
        permission_requests.chosen_option(request, decision, option_id, answers)


def test_a_requests_id_is_needed_only_while_several_are_pending():
    chat = MemoryChat()
    with refused("permission.not_pending"):
        permission_requests.find(chat.chat, None)
    first = ask(chat, key="first")
    assert permission_requests.find(chat.chat, None) == first
    with refused("permission.not_pending"):
        permission_requests.find(chat.chat, "another")
    second = ask(chat, key="second")
    assert permission_requests.find(chat.chat, second.id) == second
    with refused("permission.invalid_answer"):
        permission_requests.find(chat.chat, None)


def test_a_request_waits_across_a_restart_with_no_timer_to_answer_it():
    chat = MemoryChat()
    ask(chat)
    chat.run(lifecycle.hub_restarted)
    assert (chat.pending, chat.chat.timers, picked(chat)) == (["permission"], {}, [])


def test_a_cancel_cancels_the_turns_requests_and_later_ones_under_any_policy():
    chat = MemoryChat(policy="approve-reads")
    chat.send("prompt")
    ask(chat, COMMAND, key="before")
    chat.run(cancels.cancel)
    ask(chat, READ, key="after")
    assert (picked(chat), decisions(chat)) == ([None] * 2, [("cancelled", "hub")] * 2)


def test_a_request_that_the_agent_withdraws_gets_no_answer():
    chat = MemoryChat()
    ask(chat, key="withdrawn")
    kept = ask(chat, key="kept")
    chat.hear(events.PermissionWithdrawn("withdrawn"))
    assert (list(chat.chat.requests.values()), picked(chat)) == ([kept], [])


def test_a_flood_of_requests_is_cancelled_past_the_limit():
    chat = MemoryChat()
    ask(chat, key="0")
    first = chat.chat.requests.popitem()[1]
    chat.chat.requests = dict.fromkeys(map(str, range(permission_requests.MAX_PENDING - 1)), first)
    assert ask(chat, key="last") is not None
    assert (ask(chat, key="too many"), decisions(chat)) == (None, [("cancelled", "hub")])


def test_a_large_call_is_listed_in_outline_and_recorded_whole():
    chat, text = MemoryChat(), "x" * 100_000
    request = ask(chat, EDIT | {"rawInput": {"content": text}})
    assert request.tool_call == {"toolCallId": "key", **EDIT}
    assert request.whole_in_seq == 1
    assert chat.records("permission_request")[0]["toolCall"]["rawInput"] == {"content": text}


def test_the_chats_token_is_in_no_request():
    chat = MemoryChat()
    request = ask(chat, {"kind": "execute", "rawInput": {"command": "echo the-chats-token"}})
    assert "echo" in request.title
    assert "the-chats-token" not in repr((request, chat.records("permission_request")))
