"""The gate and its decisions: the person is asked once, and their consent is good for one use."""

from dataclasses import replace

import pytest

from acpmuxd.core.access import gate, gate_decisions, permission_requests
from acpmuxd.core.agent import events, lifecycle
from acpmuxd.core.agent.commands import AnswerPermission, SendPrompt
from acpmuxd.core.chat import GateDecision
from acpmuxd.core.queue.prompts import text_of
from tests.unit.core.builders import MemoryChat, make_chat, refused

OPTIONS = [
    {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
]


def ask(chat, command="make", key="key", **options):
    return chat.run(gate.ask, key, {"kind": "execute", "rawInput": {"command": command}}, **options)


def agent_asks(chat, **fields):
    call = {"toolCallId": "key", "kind": "execute"}
    chat.hear(events.PermissionAsked("request", call, OPTIONS, **fields))


def respond(chat, decision, message=None):
    request = permission_requests.find(chat.chat, None)
    option = permission_requests.option_for(request, decision)
    chat.run(permission_requests.answer, request, option, "person", message=message)


def test_only_approve_all_opens_the_gate_unasked():
    for policy in ("deny-all", "ask", "approve-reads", "approve-edits"):
        assert not gate.is_open(make_chat(policy=policy), "key", "make")
    assert gate.is_open(make_chat(policy="approve-all"), "key", None)
    assert not gate.is_open(make_chat(policy="approve-all", mode="plan"), "key", None)


@pytest.mark.parametrize(
    ("fields", "gates_a_read", "gates_a_write"),
    [
        ({"policy": "deny-all"}, True, True),
        ({"policy": "ask"}, True, True),
        ({"policy": "ask", "mode": "auto", "wide_mode_by_person": True}, False, False),
        ({"policy": "approve-reads"}, False, True),
        ({"policy": "approve-edits"}, False, True),
    ],
)
def test_which_commands_of_a_hook_must_pass(fields, gates_a_read, gates_a_write):
    chat = make_chat(**fields)
    assert gate.applies_to_command(chat, only_reads=True) is gates_a_read
    assert gate.applies_to_command(chat, only_reads=False) is gates_a_write


def test_the_person_is_asked_once_however_often_the_asker_repeats():
    chat = MemoryChat()
    source = ask(chat)
    assert ask(chat) == source
    assert gate.is_pending(chat.chat, source)
    with refused("permission.denied"):
        gate.check_allowed(chat.chat, source)
    respond(chat, "allow")
    gate.check_allowed(chat.chat, ask(chat))
    assert (chat.pings, chat.pending, chat.commands) == (["permission"], [], [])


def test_consent_is_good_for_one_use():
    chat = MemoryChat()
    ask(chat)
    respond(chat, "allow")
    gate_decisions.use_up(chat.chat, "key")
    assert gate.is_pending(chat.chat, ask(chat))


@pytest.mark.parametrize("other", [{"command": "make install"}, {"key": "another"}])
def test_consent_covers_no_other_command_or_key(other):
    chat = MemoryChat()
    ask(chat)
    respond(chat, "allow")
    source = ask(chat, **other)
    assert chat.pending == ["permission"]
    with refused("permission.denied"):
        gate.check_allowed(chat.chat, source)


def test_a_hooks_subject_covers_the_folder_and_the_sandbox():
    inputs = [("make", "/a", False), ("make", "/b", False), ("make", "/a", True)]
    subjects = {gate_decisions.subject_of(gate_decisions.command_input(*each)) for each in inputs}
    assert len(subjects) == len(inputs)


def test_a_denial_tells_the_asker_why_and_a_repeat_asks_nobody():
    chat = MemoryChat()
    ask(chat)
    respond(chat, "deny", "Not on a Friday.")
    with refused("permission.denied") as caught:
        gate.check_allowed(chat.chat, ask(chat))
    assert ("Not on a Friday." in caught.value.message, chat.pending) == (True, [])


def test_deny_all_denies_without_asking():
    chat = MemoryChat(policy="deny-all")
    with refused("permission.denied") as caught:
        gate.check_allowed(chat.chat, ask(chat))
    assert ("deny-all" in caught.value.message, chat.pings) == (True, [])


def test_closing_a_chat_cancels_its_requests_and_refuses_new_ones():
    chat = MemoryChat(live=False)
    source = ask(chat)
    chat.run(lifecycle.close)
    assert not gate.is_pending(chat.chat, source)
    with refused("permission.denied"):
        gate.check_allowed(chat.chat, source)
    with refused("session.closed"):
        ask(chat, key="later")


@pytest.mark.parametrize("decision", ["allow", "deny"])
def test_the_agents_own_request_about_an_allowed_call_is_not_put_to_the_person_again(decision):
    chat = MemoryChat()
    ask(chat)
    respond(chat, decision)
    for _ in range(2):
        agent_asks(chat, gate_inputs=({"command": "make"},))
    answered = [AnswerPermission("request", "yes")] if decision == "allow" else []
    assert (chat.commands, len(chat.pending)) == (answered, 2 - len(answered))


def test_an_allowed_background_command_gets_a_grant_for_that_command_alone():
    chat = MemoryChat()
    agent_asks(chat, background_command="make")
    respond(chat, "deny")
    agent_asks(chat, background_command="make")
    respond(chat, "allow")
    denied, grant = (answer.grant for answer in chat.commands)
    assert denied is None
    assert gate.is_open(chat.chat, grant, "make")
    assert not gate.is_open(chat.chat, grant, "make install")
    assert not gate.is_open(chat.chat, "guessed", "make")


def test_after_a_restart_only_a_request_whose_asker_is_back_stays_pending():
    chat = MemoryChat()
    gone, back = ask(chat, key="gone"), ask(chat, key="back")
    chat.run(lifecycle.hub_restarted)
    ask(chat, key="back")
    assert gate.is_pending(chat.chat, gone)
    chat.fire("unclaimed")
    assert [request.source for request in chat.chat.requests.values()] == [back]


def test_only_the_newest_decisions_are_kept():
    chat, keys = make_chat(), [str(n) for n in range(gate_decisions.MAX_DECISIONS + 1)]
    for key in keys:
        gate_decisions.add(chat, key, GateDecision("make", allowed=True))
    assert list(chat.gate_decisions) == keys[1:]


def late_messages(decision, leaves_calls_running=True, turn_ends=True, by_subagent=False):
    """Returns what the agent is sent once a call that waited at the gate is decided."""
    chat = MemoryChat()
    chat.chat.agent = replace(chat.chat.agent, leaves_calls_running=leaves_calls_running)
    chat.send("prompt")
    ask(chat, by_subagent=by_subagent)
    if turn_ends:
        chat.end_turn()
    respond(chat, decision)
    if not turn_ends:
        chat.end_turn()
    return [text_of(command.content) for command in chat.commands_of(SendPrompt)[1:]]


@pytest.mark.parametrize(("decision", "word"), [("allow", "was allowed"), ("deny", "was denied")])
def test_a_model_that_ended_its_turn_while_its_call_waited_is_told_the_decision(decision, word):
    (message,) = late_messages(decision)
    assert (word in message, "make" in message) == (True, True)


@pytest.mark.parametrize(
    "case", [{"turn_ends": False}, {"leaves_calls_running": False}, {"by_subagent": True}]
)
def test_any_other_model_gets_no_such_message(case):
    assert late_messages("allow", **case) == []
