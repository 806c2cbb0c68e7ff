"""usage, pause, resume and --budget, and a blocked or stalled chat in the other commands."""

import json
import re
import time

import pytest


def lines(done):
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def paste(hub, text, word):
    """Runs the command that the text offers, as it stands."""
    return hub.cli(*re.search(rf"acpmuxctl ({word}.*)", text)[1].split())


def test_usage_shows_the_agents_figures_and_an_unknown_one_as_unknown(hub):
    for name, script in (("a", "demo:usage 12000 50 0.25"), ("b", "demo:usage 7 3")):
        hub.new(name)
        hub.wire.prompt(name, script)
    rows = [line.split() for line in lines(hub.cli("usage", "--since", "1h"))[1:4]]
    assert [[*row[:4], row[-1]] for row in rows] == [
        ["a", "1", "12.0k", "50", "$0.25"],
        ["b", "1", "7", "3", "-"],
        ["total", "2", "12.0k", "53", "$0.25"],
    ]
    assert re.match(r"\d{4}-\d\d-\d\d 1 7 3 ", lines(hub.cli("usage", "b", "--by", "day"))[1])
    assert json.loads(hub.cli("usage", "--json").stdout) == hub.call("_acpmux/usage")
    info = "\n".join(lines(hub.cli("session", "info", "a")))
    assert "usage 1 turn; $0.25; tokens: 12.0k input, 50 output" in info
    assert "context 12.1k of " in info


def test_a_spent_budget_blocks_until_the_remedy_that_resume_names(hub):
    refused = hub.cli("new", "-n", "a", "--budget", "20", check=False)
    assert (refused.returncode, "20usd, 5Mtok" in refused.stderr) == (1, True)
    hub.cli("new", "-n", "a", "--budget", "1 turn", "hi")
    hub.idle("a")
    hub.wire.post("a", "more", fromAgent="w")
    assert hub.cli("wait", "a").stdout.startswith("a blocked: budget")
    assert "a 1 turn 1 turn spent" in lines(hub.cli("usage"))
    assert "budget 1turns" in lines(hub.cli("session", "info", "a"))
    said = hub.cli("resume", "a").stdout
    assert "A spent budget still blocks a." in said
    paste(hub, said, "session set")
    hub.until("a", "turn_result", nth=2)
    assert "budget: none" in hub.cli("session", "tail", "a").stdout


def test_a_budget_names_the_chats_that_it_cannot_count(hub):
    hub.new("a", policy="approve-all")
    hub.wire.prompt("a", "demo:usage 1 1 0.5\ndemo:run acpmuxctl new -n kid")
    hub.wire.prompt("kid", "demo:usage 1 1")
    for command in (["session", "set"], ["ensure"]):
        assert "cannot count kid" in hub.cli(*command, "a", "--budget", "$5").stderr
    assert "a $0.50 $5.00 10% used; cannot count kid" in lines(hub.cli("usage", "kid"))


def test_a_pause_lets_the_turn_finish_and_holds_the_next_until_resume(hub, chat, spawn):
    assert hub.cli("resume").stdout.startswith("Nothing to resume")
    release = hub.busy(chat)
    said = hub.cli("pause", chat).stdout
    assert said.startswith("Paused a.\n1 running turn (a) may finish.")
    assert re.search(r"running .* paused after this turn", hub.cli("ls").stdout)
    release()
    hub.idle(chat)
    send = spawn(hub, "send", chat, "next").until("the prompt waits: paused")
    assert hub.cli("wait", chat).stdout.startswith("a blocked: paused")
    assert paste(hub, said, "resume").stdout == "Resumed a.\n"
    assert (send.finish(), send.out) == (0, "echo: next\n")


@pytest.mark.parametrize("command", [["send", "a"], ["run", "-n", "b"]], ids=["send", "run"])
def test_a_cut_turns_reply_is_printed_whole_and_its_wait_is_said_once(hub, chat, spawn, command):
    sender = spawn(hub, *command, "demo:say begun\ndemo:sleep 600").until("begun")
    assert "Cancelled 1 running turn" in hub.cli("pause", "--now").stdout
    sender.until("the prompt waits: paused")
    hub.kill()
    hub.cli("resume")
    assert sender.finish() == 0
    assert re.fullmatch(r"begun\n\necho: .+\n", sender.out)
    assert sender.err.count("the prompt waits") == 1
    tail = hub.cli("session", "tail", command[-1]).stdout
    assert "turn cut by a pause; it will continue" in tail
    assert "the cut turn continues" in tail
    assert "turn cancelled" not in tail


def test_an_outage_is_one_row_with_its_reset_time_and_a_sender_waits_it_out(hub, spawn):
    outage = hub.root / "outage"
    outage.write_text("rate_limit 3600 out of quota")
    for name in "ab":
        hub.new(name, env=hub.env | {"ACPMUX_DEMO_OUTAGE": str(outage)})
    send = spawn(hub, "send", "a", "hi").until("the prompt waits: outage until ")
    hub.wire.post("b", "hi")
    reset = time.strftime("%H:%M", time.gmtime(hub.info("a")["blockedUntil"] / 1000))
    pending = hub.cli("pending", env={"TZ": "UTC"}).stdout
    assert re.search(rf"(?s)a \+1 +outage .*chats: a, b\n +until [\d -]*{reset}", pending)
    assert hub.cli("wait", "a", "--timeout", "0", check=False).returncode == 3
    outage.unlink()
    assert "Probing 1 outage" in paste(hub, pending, "resume").stdout
    assert (send.finish(), send.out[:6]) == (0, "echo: ")


def test_a_loop_is_held_in_the_queue_and_resume_frees_it(hub):
    hub.configure(max_idle_hops=2)
    for name in "ab":
        hub.new(name)
        hub.wire.prompt(name, "demo:reply")
    hub.wire.prompt("a", 'demo:mcp send {"to": "b", "text": "hi"}')
    assert "b blocked: loop" in hub.cli("wait", "a", "b", "--all").stdout
    assert " loop " in hub.cli("session", "queue", "b").stdout
    assert paste(hub, hub.cli("pending").stdout, "resume").stdout == "Freed 1 held prompt.\n"


def test_a_stalled_turn_shows_its_silence_and_its_open_call(hub):
    hub.configure(stall_secs=0.1)
    hub.new("a")
    hub.wire.post("a", "demo:hang make")
    hub.until_summary("a", lambda chat: chat["stalled"])
    assert re.search(r"stalled! .* silent since", hub.cli("ls").stdout)
    assert re.search(r"a +stalled .*make", hub.cli("pending").stdout)
    info = hub.cli("session", "info", "a").stdout
    assert re.search(r"(?s)running, stalled.*has run for \d+s, silent for \d+s", info)
