"""Context, model, attachments and shells: the real Claude Code in a real hub, on the mock model."""

import base64
import os
import time

import pytest

from tests.agents.claude.claude_rig import ClaudeRig, put
from tests.agents.claude_translator.test_own_turns import rewaking
from tests.agents.driver import tool
from tests.support.chat_checks import put_to_sleep, reply_to, tasks_of
from tests.support.hub import eventually


@pytest.fixture
def claude(make_hub, model):
    return ClaudeRig(make_hub(), model)


@pytest.mark.parametrize("command", ["/clear", "/new"])
def test_a_cleared_context_shows(claude, command):
    hub = claude.new()
    reply_to(hub, "a", "mock:say the word is plum")
    assert reply_to(hub, "a", command) == "Context cleared."
    assert hub.info("a")["preview"] == hub.cli("last", "a").stdout.strip() == "Context cleared."
    assert "cleared" in hub.cli("session", "tail", "a").stdout
    put_to_sleep(hub, "a")
    reply_to(hub, "a", "hello")
    assert "plum" not in claude.model.last_input()
    assert "context_lost" not in str(hub.records("a", "agent_state"))


def test_a_compaction_repeats_no_earlier_reply(claude):
    hub = claude.new()
    for text in ("one", "two", "/usage"):
        reply_to(hub, "a", text)
    assert reply_to(hub, "a", "/compact") == hub.info("a")["preview"] == "Context compacted."


def test_a_model_chosen_with_a_slash_command_shows_and_lasts(claude):
    hub = claude.new()
    reply_to(hub, "a", "/model sonnet")
    assert hub.info("a")["model"] == "sonnet"
    put_to_sleep(hub, "a")
    reply_to(hub, "a", "hello")
    assert "sonnet" in claude.model.requests[-1].body["model"]
    reply_to(hub, "a", "/model default")
    put_to_sleep(hub, "a")
    reply_to(hub, "a", "hello")
    assert "opus" in claude.model.requests[-1].body["model"]


def test_a_model_that_is_not_offered_is_refused_with_those_that_are(claude):
    hub = claude.new()
    refused = hub.cli("session", "set", "a", "--model", "bogus", check=False)
    assert refused.returncode == 1
    assert "sonnet, haiku" in refused.stderr
    assert hub.info("a")["model"] is None
    hub.cli("session", "set", "a", "--model", "claude-sonnet-4-5")
    assert hub.info("a")["model"] == "claude-sonnet-4-5"


def test_a_sleeping_chat_keeps_its_context_through_another_claude_codes_clean_up(claude):
    hub = claude.new()
    reply_to(hub, "a", "the word is plum")
    put_to_sleep(hub, "a")
    (transcript,) = claude.home.glob(".claude/projects/*/*.jsonl")
    os.utime(transcript, (time.time() - 40 * 86400,) * 2)
    (claude.home / ".claude/.last-cleanup").unlink(missing_ok=True)
    claude.new("b")
    reply_to(hub, "b", "hello")
    eventually(lambda: not transcript.exists(), "Claude Code to clean up")
    reply_to(hub.restart(), "a", "hello")
    assert "the word is plum" in claude.model.last_input()
    assert transcript.stat().st_mtime > time.time() - 86400
    hub.cli("session", "stop", "a", "--purge")
    eventually(lambda: not list(hub.home.rglob(transcript.name)), "the spare to go")


def test_a_transcript_that_cannot_be_opened_is_not_given_up(claude):
    hub = claude.new()
    reply_to(hub, "a", "the word is plum")
    put_to_sleep(hub, "a")
    (transcript,) = claude.home.glob(".claude/projects/*/*.jsonl")
    aside = transcript.rename(claude.home / "aside")
    transcript.mkdir()
    assert transcript.name in hub.cli("send", "a", "hello", check=False).stderr
    transcript.rmdir()
    aside.rename(transcript)
    reply_to(hub, "a", "hello again")
    assert "the word is plum" in claude.model.last_input()


def test_a_pdf_reaches_the_model_and_other_binaries_are_warned_of(claude):
    hub = claude.new()
    pdf = b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\ntrailer\n<<>>\n%%EOF\n"
    (hub.work / "x.pdf").write_bytes(pdf)
    (hub.work / "x.zip").write_bytes(b"PK\x03\x04\xff\x00")
    hub.cli("send", "a", "--attach", "x.pdf", "read this")
    assert base64.b64encode(pdf).decode() in claude.model.last_input()
    assert "left out" in hub.cli("send", "a", "--attach", "x.zip", "and this").stderr


def test_a_pending_rewake_hook_keeps_the_agent_awake(claude, tmp_path):
    claude.settings(rewaking(tmp_path, "mock:say Awake."))
    hub = claude.new()
    reply_to(hub, "a", "hello")
    assert "idle" not in hub.timers("a")
    (tmp_path / "wake").touch()
    hub.until("a", "background_turn", state="ended")
    eventually(lambda: "idle" in hub.timers("a"), "the agent to be idle")


SHELL_FILES = {
    "bash": (".bashrc", "shopt -s nullglob", "shopt -q nullglob"),
    "zsh": (".zshrc", "setopt nullglob", "[[ -o nullglob ]]"),
}


@pytest.mark.parametrize("shell", SHELL_FILES)
def test_a_background_shell_has_the_foregrounds_state(claude, shell):
    name, option, has_option = SHELL_FILES[shell]
    long = f"long() {{ : {'x' * 200_000}; }}"
    lines = [long, "greet() { echo hello $1; }", "alias hi='greet \"it'\\''s\"'", option]
    put(claude.home / name, "\n".join([*lines, "alias rm='rm -i'", ""]))
    claude.settings({"permissions": {"deny": ["Bash(rm *)", "Bash(eval *)"]}})
    claude.configure(SHELL=f"/bin/{shell}", SSH_CLIENT="remote 1 22")
    hub = claude.new()
    probe = f'hi; long; {has_option} && echo "set ${{ZSH_VERSION:+zsh}} [$BASH_ENV] $#"'
    reply_to(hub, "a", tool("Bash", command=f"{{ {probe}; }} > fore"), "allow")
    command = f"{{ {probe}; }} > back; exit 3"
    reply_to(hub, "a", tool("Bash", command=command, run_in_background=True), "allow")
    (task,) = tasks_of(hub)
    assert hub.call("_acpmux/bg/wait", id=task["id"])["exitCode"] == 3
    assert (hub.work / "fore").read_text().startswith("hello it's\nset")
    assert (hub.work / "back").read_text() == (hub.work / "fore").read_text()
    assert claude.requests()[1:] == [task["command"]] == [command]
    assert hub.call("_acpmux/bg/output", id=task["id"])["totalBytes"] == 0
    assert list(claude.home.rglob("acpmux-shell.*")) == []
