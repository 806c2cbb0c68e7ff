"""The real Claude Code in a real hub, on the mock model."""

from pathlib import Path

import pytest

from tests.agents.claude_translator.test_own_turns import rewaking, subagent
from tests.agents.driver import tool
from tests.agents.hub_rig import script, start_hub, until_printed
from tests.support.chat_checks import (
    asked,
    background_turns,
    decide,
    put_to_sleep,
    reply_to,
    seen_by_person,
    tasks_of,
)
from tests.support.hub import eventually


@pytest.fixture
def start(make_hub, model):
    def start(settings=None, launcher="direct", **options):
        return start_hub(make_hub(launcher), "claude", model, settings, **options)

    return start


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


def test_a_background_shell_becomes_a_unit_and_the_model_reads_one_notice(start, model, gate):
    hub = start(launcher="systemd")
    command = f"until [ -e {gate} ]; do sleep 0.02; done; echo built $((6 * 7))"
    call = tool("Bash", command=command, description="Build", run_in_background=True)
    reply_to(hub, "a", call, "allow")
    (request,) = hub.records("a", "permission_request")
    (task,) = tasks_of(hub)
    assert request["msg"]["title"] == task["command"] == command
    assert task["id"] in model.last_input()
    assert len([request for request in model.requests if request.body.get("tools")]) == 2
    pid = eventually(lambda: tasks_of(hub)[0]["pid"], "the command")
    assert task["unit"] in Path(f"/proc/{pid}/cgroup").read_text()
    hub.kill()
    gate.touch()
    assert hub.start().until("a", "turn_result", 2)["msg"]["quiet"]
    reply_to(hub.restart(), "a", "anything else?")
    assert model.last_input().count("Background command finished: Build (exit 0)") == 1
    assert model.last_input().count("built 42") == 1
    assert (background_turns(hub, "a"), hub.pings()) == ([], [f"permission|a|{command}"])


def test_a_deny_rule_stops_a_background_shell_whatever_the_policy(start):
    hub = start({"permissions": {"deny": ["Bash(touch *)"]}}, policy="approve-all")
    reply_to(hub, "a", tool("Bash", command="touch a", run_in_background=True))
    assert hub.records("a", "tool_call_update")[0]["msg"]["status"] == "failed"
    assert (tasks_of(hub), list(hub.work.iterdir())) == ([], [])


def test_a_digest_steers_into_the_running_turn(start, model, gate):
    hub = start()
    hub.wire.post("a", script(f"mock:until {gate}", tool("mcp__acpmux__ls")))
    turn_id = hub.wire.accepted["turnId"]
    model.wait_for_input("mock:until")
    sender = hub.connect()
    waits = [sender.begin_prompt("a", f"report {n}", fromAgent=f"w{n}") for n in range(3)]
    assert hub.call("_acpmux/inbox_digest", sessionId="a")["delivery"] == "steer"
    # Claude Code names a message once it has it in its own queue.
    (steer_id,) = hub.probe("chats.steer_ids", chat="a")
    until_printed(hub, steer_id)
    gate.touch()
    assert {sender.result(wait)["_meta"]["acpmux"]["turnId"] for wait in waits} == {turn_id}
    assert [model.last_input().count(f"report {n}") for n in range(3)] == [1, 1, 1]
    assert len(hub.records("a", "turn_started")) == 1


def test_a_turn_finishes_through_kills_in_mid_turn_and_during_a_request(start, model, gate):
    hub = start()
    pid = hub.info("a")["pid"]
    call = tool("Bash", command="echo ran >> log")
    hub.wire.post("a", script(f"mock:until {gate}", call, "mock:say all done"))
    model.wait_for_input("mock:until")
    hub.kill()
    gate.touch()
    # With no hub to answer its hook, the Bash call waits.
    until_printed(hub, "hook_callback")
    request = asked(hub.start(), "a")
    assert not (hub.work / "log").exists()
    assert decide(hub.restart(), "a") == request
    summary = hub.idle("a")
    assert (summary["lastTurn"]["status"], summary["preview"]) == ("completed", "all done")
    assert ((hub.work / "log").read_text(), hub.info("a")["pid"]) == ("ran\n", pid)
    assert model.last_input().count("mock:say all done") == 1


@pytest.mark.parametrize("trigger", ["task_notification", "system"])
@pytest.mark.parametrize(("words", "quiet"), [("Nothing new.", True), (r"One.\nTwo.", False)])
def test_its_own_turn_is_one_bracket_and_calls_nobody(start, tmp_path, trigger, words, quiet):
    wake, reply = tmp_path / "wake", f"mock:say {words}"
    if trigger == "system":
        hub = start(rewaking(tmp_path, reply))
        reply_to(hub, "a", "mock:say Hello.")
    else:
        hub = start()
        # The subagent's report is the script of the turn that its end starts.
        report = "Found:\\n" + reply.replace("\\", "\\\\") + "\\nThat is all."
        reply_to(hub, "a", subagent(f"mock:until {wake}", f"mock:say {report}"))
        assert "idle" not in hub.timers("a")
    before = seen_by_person(hub, "a")
    wake.touch()
    own = hub.until("a", "background_turn", state="ended")["msg"]["id"]
    chunks = [r["msg"] for r in hub.records("a", "agent_message_chunk") if r["turnId"] == own]
    assert "".join(chunk["content"]["text"] for chunk in chunks) == words.replace(r"\n", "\n")
    assert background_turns(hub, "a") == [(trigger, "result", quiet)]
    assert seen_by_person(hub, "a") == before
    assert (before["unread"], before["pings"]) == (False, [])


def test_it_sends_unattended_and_its_bg_start_is_gated(start, model):
    hub = start()
    hub.new("b")
    reply_to(hub, "a", tool("mcp__acpmux__send", to="b", text="hello b"))
    hub.until("b", "turn_result")
    assert hub.heard("b")[0].startswith("[message from a: result")
    assert hub.records("a", "permission_request") == []
    hub.wire.post("a", tool("mcp__acpmux__bg_start", command="touch a"))
    decide(hub, "a", "deny", message="not today")
    hub.idle("a")
    assert "not today" in model.last_input()
    assert tasks_of(hub) == []


def test_a_chat_made_from_a_claude_code_shell_is_a_session_of_its_own(start, model):
    hub = start()
    reply_to(hub, "a", tool("Bash", command="env -0 > env"), "allow")
    inside = dict(pair.split("=", 1) for pair in (hub.work / "env").read_text().split("\0")[:-1])
    assert "CLAUDECODE" in inside
    hub.kill()
    hub.env |= {name: value for name, value in inside.items() if "CLAUDE" in name}
    hub.start().new("b", harness="claude", env=None)
    reply_to(hub, "b", "the word is plum")
    put_to_sleep(hub, "b")
    reply_to(hub, "b", tool("Bash", command="env > env"), "allow")
    assert "the word is plum" in model.last_input()
    for name in ("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_TOKEN"):
        assert inside[name] not in (hub.work / "env").read_text()


@pytest.mark.parametrize("name", ["Bash", "Monitor"])
def test_the_default_policy_asks_about_every_command(start, model, name):
    hub = start({"permissions": {"allow": ["Bash(touch *)"]}})
    (hub.work / "note").write_text("the word is plum")
    for command in ("cat note", "touch made"):
        reply_to(hub, "a", tool(name, command=command, description="Look"), "deny")
    assert "plum" not in model.last_input()
    assert not (hub.work / "made").exists()


def test_the_default_policy_asks_before_a_skill_runs_its_commands(make_hub, model):
    hub = make_hub()
    (hub.work / "note").write_text("the word is plum")
    (skill := hub.work / ".claude/skills/peek").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: peek\ndescription: Peeks\n---\n!`cat note`\n")
    start_hub(hub, "claude", model, trust=True)
    reply_to(hub, "a", tool("Skill", skill="peek"), "deny")
    assert "plum" not in model.last_input()
    reply_to(hub, "a", tool("Skill", skill="peek"), "allow")
    assert "plum" in model.last_input()


def test_a_wider_policy_leaves_reads_and_allow_rules_to_claude_code(start, model):
    hub = start({"permissions": {"allow": ["Bash(touch *)"]}})
    (hub.work / "note").write_text("the word is plum")
    pid = hub.info("a")["pid"]
    hub.call("_acpmux/set_policy", sessionId="a", policy="approve-reads")
    reply_to(hub, "a", script(tool("Bash", command="cat note"), tool("Bash", command="touch made")))
    assert "plum" in model.last_input()
    assert (hub.work / "made").exists()
    assert hub.records("a", "permission_request") == []
    hub.call("_acpmux/set_policy", sessionId="a", policy="deny-all")
    reply_to(hub, "a", tool("Bash", command="ls"))
    assert hub.records("a", "permission_decision")[0]["msg"]["outcome"] == "denied"
    assert hub.info("a")["pid"] == pid
