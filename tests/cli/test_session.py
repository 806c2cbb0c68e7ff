"""`acpmuxctl session`."""

import json
import re

import pytest

from tests.cli.running import without_styles
from tests.support.hub import eventually
from tests.ui.driver import SCRIPTED_DEMO


def test_a_chat_is_renamed_set_closed_reopened_and_purged(hub, chat):
    hub.cli("session", "rename", chat, "b")
    settings = ["--policy", "approve-reads", "--model", "large", "--mode", "plan"]
    info = json.loads(
        hub.cli("session", "set", "b", *settings, "--turn-cap", "2m", "--json").stdout
    )
    assert (info["policy"], info["model"], info["mode"]) == ("approve-reads", "large", "plan")
    assert info["turnCapMs"] == 120_000
    hub.cli("session", "stop", "b")
    assert "session start b" in hub.cli("send", "b", "hi", check=False).stderr
    hub.cli("session", "start", "b")
    assert hub.cli("send", "b", "hi").stdout == "echo: hi\n"
    hub.cli("session", "set", "b", "--model", "")
    hub.cli("session", "set", "b", "--model", "small")
    changes = hub.cli("session", "tail", "b").stdout.splitlines()
    assert [line.split(" ", 1)[1] for line in changes[-2:]] == ["model: default", "model: small"]
    hub.cli("session", "stop", "b", "--purge")
    assert hub.cli("session", "info", "b", check=False).returncode == 4


def test_only_new_env_replaces_the_agents_environment(hub):
    hub.cli("new", "-n", "a", "--policy", "approve-all", env={"API_KEY": "wrong"})
    for options, key in (([], "wrong"), (["--new-env"], "right")):
        hub.cli("session", "start", "a", *options, env={"API_KEY": "right"})
        assert hub.cli("send", "a", "demo:run echo $API_KEY").stdout == f"{key}\nexit 0\n"


def test_the_queue_is_fetched_only_to_be_shown(make_hub):
    hub = make_hub().start("server.print_queue_limits")
    hub.new("a")
    for command in ("info", "tail", "cancel", "allow", "stop"):
        hub.cli("session", command, "a", check=False)
    hub.cli("session", "queue", "a")
    assert re.findall(r"queue limit (\w+)", hub.stderr()) == ["0"] * 5 + ["None"]


def test_cancel_ends_the_turn_and_its_sender_fails(hub, chat, spawn):
    assert "No turn runs" in hub.cli("session", "cancel", chat).stdout
    send = spawn(hub, "send", chat, "demo:say begun\ndemo:sleep 600").until("begun")
    hub.cli("session", "cancel", chat)
    assert send.finish() == 1
    assert "cancelled" in send.err


def test_deny_and_allow_always_reach_the_agent(hub, chat):
    for nth, answer in enumerate((["deny", chat], ["allow", chat, "--always"]), 1):
        hub.wire.post(chat, "demo:ask execute make")
        hub.until(chat, "permission_request", nth)
        hub.cli("session", *answer)
        hub.until(chat, "turn_result", nth)
    chosen = [entry["text"] for entry in hub.agent_log(chat, "permission")]
    assert chosen == ["reject_once", "allow_always"]
    assert hub.cli("session", "allow", chat, check=False).returncode == 1


def test_the_queue_is_listed_and_edited(hub, chat):
    release = hub.busy(chat)
    for name in ("p1", "p2", "p3"):
        hub.wire.post(chat, f"text of {name}", promptId=name)
    hub.cli("session", "queue", chat, "remove", "p1")
    hub.cli("session", "queue", chat, "edit", "p2", "rewritten")
    hub.cli("session", "queue", chat, "move", "p3", "1")
    rows = hub.cli("session", "queue", chat).stdout.splitlines()
    assert [row.split()[1] for row in rows] == ["PROMPT_ID", "p3", "p2"]
    assert hub.cli("session", "message", chat, "p2").stdout.endswith("\nrewritten\n")
    hub.cli("session", "queue", chat, "send-now", "p2")
    eventually(lambda: hub.agent_log(chat, "steer"), "the steer")
    release()
    hub.idle(chat)
    assert hub.heard(chat)[1:] == ["rewritten", "text of p3"]


def test_resume_frees_what_a_cancel_held(hub, chat):
    hub.busy(chat)
    hub.wire.post(chat, "report", fromAgent="w")
    hub.cli("session", "cancel", chat)
    hub.idle(chat)
    assert "cancelled" in hub.cli("session", "queue", chat, "list").stdout
    hub.cli("session", "queue", chat, "resume")
    hub.until(chat, "turn_result", 2)
    assert "report" in hub.heard(chat)[1]


def test_inbox_changes_nothing_without_digest(hub, chat):
    hub.busy(chat)
    for number in range(3):
        hub.wire.post(chat, f"report {number}", fromAgent="w")
    assert "> report 2" in hub.cli("session", "inbox", chat).stdout
    assert "> report 2" in hub.cli("session", "inbox", chat, "--digest", "--dry-run").stdout
    assert len(hub.queue(chat)) == 3
    assert "Digested 3 messages" in hub.cli("session", "inbox", chat, "--digest").stdout
    assert hub.queue(chat) == []


def test_export_and_tail_page_through_a_long_log(hub, chat):
    hub.wire.post(chat, "demo:chunks 11000")
    last_seq = hub.idle(chat)["lastSeq"]
    exported = hub.cli("session", "export", chat).stdout.splitlines()
    assert [json.loads(line)["seq"] for line in exported] == list(range(1, last_seq + 1))
    words = hub.cli("session", "tail", chat, "-n", "20000").stdout.splitlines()[-1].split()
    assert words == [str(number) for number in range(11000)]
    [line] = hub.cli("session", "tail", chat, "--kind", "turn_result").stdout.splitlines()
    assert '"status": "completed"' in line


def test_tail_shows_a_quiet_turn_as_one_dim_line_and_another_in_full(hub, chat, spawn):
    live = spawn(hub, "session", "tail", chat, "-f", columns=100)
    for nth, text in enumerate(("Nothing new.", "One\\nTwo"), 1):
        hub.wire.prompt(chat, f"demo:later 0.05 {text}")
        live.until(text)
        hub.until(chat, "background_turn", nth, state="ended")
    live.until("One\nTwo").close()
    history = spawn(hub, "session", "tail", chat, columns=100)
    assert history.finish() == 0
    for shown in (live.out, history.out):
        [quiet] = [line for line in shown.splitlines() if "quiet turn" in line]
        assert quiet.startswith("\x1b[2m")
        assert "Nothing new." in quiet
        assert without_styles(shown).count("background turn (system)\n") == 1
        assert "background turn (system)\nOne\nTwo" in without_styles(shown)


def test_tail_shows_a_quietly_answered_notice_as_one_line(hub, chat):
    hub.start_task("true", chat)
    assert hub.until(chat, "turn_result")["msg"]["quiet"]
    shown = hub.cli("session", "tail", chat).stdout
    assert "quiet turn" in shown
    assert "Task id" not in shown


def test_tail_names_a_failed_tool_and_the_cause(make_hub):
    hub = make_hub()
    hub.configure(SCRIPTED_DEMO)
    hub.start().new("a", policy="deny-all")
    cause = [{"type": "content", "content": {"type": "text", "text": "No such file"}}]
    updates = [
        {"sessionUpdate": "tool_call", "title": "Read notes"},
        {"sessionUpdate": "tool_call_update", "status": "failed", "content": cause},
    ]
    script = [f"demo:update {json.dumps({'toolCallId': 't1', **update})}" for update in updates]
    hub.wire.prompt("a", "\n".join([*script, "demo:ask execute make"]))
    assert re.findall("tool failed: (.*)", hub.cli("session", "tail", "a").stdout) == [
        "Read notes: No such file",
        "make: denied by the policy",
    ]


def test_tail_says_in_words_what_changed(hub, chat):
    for args in (["set", "--turn-cap", "2m"], ["set", "--turn-cap", "0"], ["stop"], ["start"]):
        hub.cli("session", *args, chat)
    said = [line[9:] for line in hub.cli("session", "tail", chat).stdout.splitlines()]
    assert said[-4:] == ["turn cap: 120s", "turn cap: off", "closed", "reopened"]


def test_tail_marks_a_reply_that_it_begins_in_the_middle_of(hub, chat):
    def tail(count):
        return hub.cli("session", "tail", chat, "-n", count).stdout

    hub.wire.prompt(chat, "demo:chunks 20")
    assert tail(3) == "…18 19 \n"
    assert tail(21).startswith("0 1 2 ")
    hub.start_task("true", chat)
    assert hub.until(chat, "turn_result", 2)["msg"]["quiet"]
    assert "quiet turn: …" in tail(1)
    assert "quiet turn: echo" in tail(2)


def test_following_ends_when_the_chat_is_purged(hub, chat, spawn):
    tail = spawn(hub, "session", "tail", chat, "-f", "--json").until("agent_state")
    hub.wire.prompt(chat, "hi")
    tail.until("turn_result")
    hub.call("session/delete", sessionId=chat)
    assert tail.finish() in (0, 4)


@pytest.mark.parametrize("refused", [["--model", "bogus"], ["--mode", "bogus"]])
def test_a_set_that_fails_widens_nothing(hub, chat, refused):
    wider = ["--policy", "approve-all", "--trust"]
    failed = hub.cli("session", "set", chat, *wider, *refused, check=False)
    assert (failed.returncode, "changed" in failed.stderr) == (1, False)
    assert (hub.info(chat)["policy"], hub.info(chat)["trustedFolder"]) == ("ask", None)


def test_a_set_that_fails_says_what_it_had_changed(hub, chat):
    settings = ["--policy", "deny-all", "--model", "large", "--mode", "bogus"]
    failed = hub.cli("session", "set", chat, *settings, check=False)
    assert "Already changed: policy, model." in failed.stderr
    assert (hub.info(chat)["policy"], hub.info(chat)["model"]) == ("deny-all", "large")


def test_a_digest_whose_answer_is_lost_is_not_made_again(hub, chat):
    hub.busy(chat)
    hub.wire.post(chat, "report", fromAgent="w")
    hub.arm("server.exit_before_answering", method="_acpmux/inbox_digest", status=9)
    lost = hub.cli("session", "inbox", chat, "--digest", check=False)
    assert hub.reap() == 9
    assert (lost.returncode, "See if it took effect" in lost.stderr) == (3, True)
