"""What a turn changes for the person, as docs/background-turns.md and docs/pending.md say."""

import pytest

from acpmuxd.core.agent import events, lifecycle
from acpmuxd.core.agent.turn_state import Reply
from acpmuxd.core.queue import intake
from acpmuxd.core.queue.prompts import HUB, Prompt, text_content
from acpmuxd.core.view import outcomes
from tests.unit.core.builders import MemoryChat, make_prompt


@pytest.fixture
def chat():
    return MemoryChat()


def send_ok_notice(chat):
    notice = Prompt("notice", "turn", HUB, text_content("ok"), "notice")
    notice.provenance = {"status": "ok"}
    chat.run(intake.accept, notice)


@pytest.mark.parametrize(
    ("text", "is_quiet"),
    [
        ("", True),
        ("x" * 160, True),
        ("x" * 161, False),
        ("one\ntwo", False),
        ("Go on?", False),
        ("See https://example.org", False),
    ],
)
def test_a_quiet_reply_is_one_short_line_with_no_question_or_link(text, is_quiet):
    assert outcomes.is_quiet(Reply(text)) == is_quiet


def test_only_the_turn_that_makes_a_chat_unread_pings(chat):
    send_ok_notice(chat)
    chat.end_turn()
    assert (chat.chat.unread, chat.pings) == (False, [])
    for prompt_id in ("first", "second"):
        chat.send(prompt_id)
        chat.end_turn()
    assert (chat.chat.unread, chat.pings) == (True, ["turn"])


def test_a_notice_that_succeeds_quietly_at_its_retry_leaves_no_problem(chat):
    send_ok_notice(chat)
    chat.end_turn("error")
    assert chat.chat.problem == "it broke"
    chat.fire("retry")
    chat.end_turn()
    assert chat.chat.problem is None


def test_an_unread_failure_outlasts_a_failed_start_and_a_quiet_turn(chat):
    chat.send("mine")
    chat.exit_agent()
    send_ok_notice(chat)
    chat.hear(events.StartFailed(events.Failure("startup", "no program")))
    chat.exit_agent()
    chat.fire("restart")
    chat.restart_agent()
    chat.end_turn()
    assert chat.pending == ["failed"]


def test_a_failure_that_database_format_1_stored_is_a_problem(chat):
    chat.chat.last_turn = {"status": "failed"}
    assert chat.chat.problem == "its transcript says why"


@pytest.mark.parametrize(("restarts", "waiting"), [(False, [("mine", "failed")]), (True, [])])
def test_a_prompt_waits_for_a_login_once_its_sender_is_known_to_have_left(chat, restarts, waiting):
    prompt = make_prompt("mine")
    prompt.is_awaited = True
    chat.run(intake.accept, prompt)
    if restarts:
        chat.run(lifecycle.hub_restarted)
    chat.end_turn("login")
    assert chat.waiting == waiting
