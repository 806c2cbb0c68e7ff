"""What a prompted turn shows the person, and when it calls them."""

import psutil
import pytest

from tests.support.chat_checks import asked, decide, needs, reply_to, seen_by_person
from tests.support.hub import eventually


def unattended(hub, text, **options):
    hub.wire.post("a", text, **options)
    return hub.idle("a")


@pytest.mark.parametrize("sender", [{}, {"fromAgent": "w"}])
def test_a_turn_that_nobody_sees_calls_once_until_the_person_looks(hub, sender):
    hub.new("a")
    assert unattended(hub, "demo:say One.", **sender)["unread"]
    assert unattended(hub, "demo:say Two.", **sender)["preview"] == "Two."
    assert hub.pings() == ["turn|a|One."]
    hub.call("_acpmux/last", sessionId="a")
    assert not hub.restart().info("a")["unread"]
    unattended(hub, "demo:say Three.", **sender)
    assert hub.pings() == ["turn|a|One.", "turn|a|Three."]


def test_only_the_persons_eyes_count_as_looking(hub):
    hub.new("a")
    hub.new("b")
    viewer, agent = hub.connect(), hub.connect(as_chat="b")
    viewer.call("_acpmux/attach", sessionId="a", visible=True)
    assert not unattended(hub, "demo:say Seen.")["unread"]
    viewer.call("_acpmux/view", sessionId="a", visible=False)
    agent.call("_acpmux/attach", sessionId="a", visible=True)
    agent.prompt("a", "demo:say Unseen.")
    agent.call("_acpmux/last", sessionId="a")
    assert (hub.info("a")["unread"], hub.pings()) == (True, ["turn|a|Unseen."])


def test_a_quiet_reply_to_good_news_moves_only_last_turn(hub):
    hub.new("a")
    reply_to(hub, "a", "demo:say Hello.")
    before = seen_by_person(hub, "a")
    task = hub.start_task("echo demo:say Noted.", "a")
    assert hub.until("a", "turn_result", 2)["msg"]["quiet"]
    after = seen_by_person(hub, "a")
    assert after["lastTurn"]["promptId"] == f"bg-done-{task['id']}"
    assert after | {"lastTurn": before["lastTurn"]} == before


@pytest.mark.parametrize(("reply", "code"), [("Noted.", 1), ("Deploy it?", 0)])
def test_bad_news_or_a_question_about_good_news_calls(hub, reply, code):
    hub.new("a")
    hub.start_task(f"echo 'demo:say {reply}'; exit {code}", "a")
    assert not hub.until("a", "turn_result")["msg"]["quiet"]
    assert hub.pings() == [f"turn|a|{reply}"]


def test_a_request_calls_once_across_a_restart(hub):
    hub.new("a")
    hub.wire.post("a", "demo:run echo hi")
    asked(hub, "a")
    assert hub.pings() == ["permission|a|echo hi"]
    assert needs(hub.restart()) == [("a", "permission")]
    decide(hub, "a")
    hub.idle("a")
    assert (needs(hub), hub.pings()[1:]) == ([], ["turn|a|hi exit 0"])


def test_an_agents_words_reach_notify_command_as_text(hub):
    hub.new("a")
    words = f'"; touch {hub.root}/a; $(touch {hub.root}/a)'
    unattended(hub, f"demo:say \x1b[2J{words}")
    assert hub.pings() == [f"turn|a|{words}"]
    assert not (hub.root / "a").exists()


def test_a_notify_command_that_hangs_delays_nothing(hub):
    pid_file = hub.root / "pid"
    hub.configure(notify_command=f"echo $$ >> {pid_file}; exec sleep 300")
    hub.new("a")
    unattended(hub, "one")
    pid = eventually(lambda: pid_file.exists() and pid_file.read_text().split())[0]
    assert reply_to(hub, "a", "two") == "echo: two"
    # A hub that waited would have answered too, once it had killed the command for its time.
    assert psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE


def test_messages_are_paragraphs_and_the_preview_is_the_closing_one(hub):
    hub.new("a")
    reply_to(hub, "a", "demo:say Let me \ndemo:say look.\ndemo:tool Read\ndemo:say Done.")
    summary = hub.info("a")
    assert summary["preview"] == "Done."
    assert summary["lastMessage"]["text"] == "Let me look.\n\nDone."
    assert hub.call("_acpmux/last", sessionId="a")["text"] == "Let me look.\n\nDone."
    reply_to(hub, "a", "demo:chunks 2000\ndemo:tool Read\ndemo:say At last.")
    assert hub.info("a")["preview"] == "At last."
