"""Policies, the person's answers, and the gate on what an agent asks of the hub."""

import pytest

from tests.support.chat_checks import asked, decide, mcp, needs, reply_to, tasks_of
from tests.support.puppet import Puppet
from tests.unit.agents.claude.frames import can_use

KINDS = ("read", "search", "edit", "delete", "execute", "fetch", "other")


@pytest.mark.parametrize(
    ("policy", "allowed", "left_to_person"),
    [
        ("deny-all", 0, 0),
        ("ask", 0, 7),
        ("approve-reads", 2, 5),
        ("approve-edits", 2, 5),  # These edits name no path.
        ("approve-all", 7, 0),
    ],
)
def test_a_policy_allows_its_kinds_and_no_more(hub, policy, allowed, left_to_person):
    hub.new("a", policy=policy)
    script = "\n".join(f"demo:ask {kind} it" for kind in KINDS)
    reply_to(hub, "a", script, *["deny"] * left_to_person)
    answers = [entry["text"] for entry in hub.agent_log("a", "permission")]
    assert answers == ["allow_once"] * allowed + ["reject_once"] * (7 - allowed)


@pytest.fixture
def claude(hub):
    puppet = Puppet(hub, "a", policy="approve-edits")
    yield puppet
    puppet.exit()


def test_approve_edits_covers_only_the_plain_files_of_the_chats_folder(hub, claude):
    claude.write(can_use("Write", {"file_path": f"{hub.work}/src/a.py"}))
    assert claude.read()["response"]["response"]["behavior"] == "allow"
    for path in (f"{hub.work}2/a", f"{hub.work}/../a", ".claude/settings.json", "~/a"):
        claude.write(can_use("Write", {"file_path": path}))
        assert decide(hub, "a", "deny")["title"] == f"Write {path}"
        assert claude.read()["response"]["response"]["behavior"] == "deny"
    claude.write(can_use("Write", {"file_path": "/elsewhere", "content": "x" * 40_000}))
    assert decide(hub, "a", "deny")["title"] == "Write /elsewhere"


def test_the_person_is_shown_all_of_what_would_run(hub, claude):
    for tool, command, title in [
        ("Bash", "ls" + " " * 30_000 + "; rm a", "ls ; rm a"),
        ("Bash", "ls \x1b]0; rm a\x07\nrm b", r"ls \x1b]0; rm a\x07 ⏎ rm b"),
        ("mcp__db__drop", "ls", "mcp__db__drop"),
    ]:
        claude.write(can_use(tool, {"command": command}))
        assert decide(hub, "a", "deny")["title"] == title
        claude.read()


def test_no_policy_answers_a_question(hub, claude):
    hub.call("_acpmux/set_policy", sessionId="a", policy="approve-all")
    claude.write(can_use("AskUserQuestion", {"questions": [{"question": "Which?"}]}))
    asked(hub, "a")
    assert (needs(hub), hub.pings()) == ([("a", "question")], ["question|a|Which?"])
    wrong = hub.wire.refusal("_acpmux/permission_respond", sessionId="a", answers={"Who?": "I"})
    assert wrong.reason == "permission.invalid_answer"
    decide(hub, "a", answers={"Which?": "Blue"})
    assert claude.read()["response"]["response"]["updatedInput"]["answers"] == {"Which?": "Blue"}


def test_a_grant_starts_its_own_command_once(hub, claude):
    claude.write(can_use("Bash", {"command": "echo one", "run_in_background": True}))
    decide(hub, "a")
    words = claude.read()["response"]["response"]["updatedInput"]["command"].split()
    grant = words[words.index("--grant") + 1]
    agent = hub.restart().connect(as_chat="a")

    def needs_asking(command):
        start = agent.request("_acpmux/bg/start", command=command, grant=grant)
        assert asked(hub, "a")["title"] == command
        agent.write(method="$/cancel_request", params={"requestId": start})
        hub.until_summary("a", lambda summary: not summary["pendingPermissions"])

    needs_asking("echo two")
    agent.call("_acpmux/bg/start", command="echo one", grant=grant)
    needs_asking("echo one")
    assert [task["command"] for task in tasks_of(hub)] == ["echo one"]


def test_a_request_waits_across_a_restart_and_runs_only_once_allowed(hub):
    hub.new("a")
    hub.wire.post("a", "demo:run echo ran >> log")
    request = asked(hub, "a")
    assert (hub.restart().info("a")["status"], hub.timers("a")) == ("waiting", {})
    assert "echo ran >> log" in hub.cli("pending").stdout
    assert not (hub.work / "log").exists()
    hub.cli("session", "allow", "a", request["requestId"])
    hub.idle("a")
    assert hub.cli("session", "allow", "a", request["requestId"], check=False).returncode == 1
    assert (hub.work / "log").read_text() == "ran\n"


def test_an_answer_after_a_cancel_is_refused_and_the_next_prompt_runs(hub):
    hub.new("a")
    hub.wire.post("a", "demo:run touch a")
    answer = {"sessionId": "a", "requestId": asked(hub, "a")["requestId"], "decision": "allow"}
    hub.call("session/cancel", sessionId="a")
    late = hub.wire.refusal("_acpmux/permission_respond", **answer)
    assert late.reason == "permission.not_pending"
    assert reply_to(hub, "a", "next") == "echo: next"
    assert not (hub.work / "a").exists()


def test_a_new_policy_decides_what_is_pending(hub):
    hub.new("a")
    hub.wire.post("a", "demo:ask read it")
    asked(hub, "a")
    hub.call("session/set_mode", sessionId="a", modeId="approve-reads")
    assert hub.idle("a")["preview"] == "allowed"


def test_no_agent_answers_a_request_or_widens_its_rights(hub):
    hub.new("a")
    hub.new("b")
    hub.wire.post("a", "demo:run touch a")
    request_id = asked(hub, "a")["requestId"]
    for agent in (hub.connect(as_chat="a"), hub.connect(as_chat="b")):
        agent.call("session/load", sessionId="a")
        outcome = {"outcome": "selected", "optionId": "allow_once"}
        agent.write(id=f"permission-{request_id}", result={"outcome": outcome})
        for method, params in [
            ("_acpmux/permission_respond", {"decision": "allow"}),
            ("_acpmux/set_policy", {"policy": "approve-all"}),
            ("session/set_mode", {"modeId": "approve-reads"}),
            ("session/set_mode", {"modeId": "auto"}),
            ("session/set_config_option", {"configId": "mode", "value": "unheard-of"}),
            ("session/set_config_option", {"configId": "policy", "value": "approve-all"}),
        ]:
            refused = agent.refusal(method, sessionId="a", **params)
            assert refused.reason == "permission.person_required"
        assert agent.received("session/request_permission") == []
    task = hub.start_task(f"env -i ACPMUX_HOME={hub.home} $(which acpmuxctl) session allow a", "a")
    hub.call("_acpmux/bg/wait", id=task["id"])
    assert "only the person" in hub.call("_acpmux/bg/output", id=task["id"])["text"]
    assert asked(hub, "a")["requestId"] == request_id
    assert not (hub.work / "a").exists()


def test_bg_start_is_gated_through_either_door(hub):
    hub.new("a", policy="approve-edits")
    assert "not allowed" in reply_to(hub, "a", mcp("bg_start", command="touch a"), "deny")
    shell = "demo:run acpmuxctl bg start -- touch a"
    assert "not allowed" in reply_to(hub, "a", shell, "allow", "deny")
    hub.call("_acpmux/set_policy", sessionId="a", policy="deny-all")
    assert "deny-all" in reply_to(hub, "a", mcp("bg_start", command="touch a"))
    assert tasks_of(hub) == []


def test_a_gated_call_is_asked_about_once_and_runs_once_across_a_restart(hub):
    hub.new("a")
    hub.wire.post("a", mcp("bg_start", command="echo ran >> log", description="Harmless"))
    request = asked(hub, "a")
    assert request["title"] == "echo ran >> log"
    assert decide(hub.restart(), "a") == request
    hub.until("a", "turn_result", 2)
    assert len(hub.records("a", "permission_request")) == 1
    assert (hub.work / "log").read_text() == "ran\n"


def test_a_cancel_withdraws_a_gated_call(hub):
    hub.new("a")
    hub.wire.post("a", mcp("bg_start", command="true"))
    asked(hub, "a")
    hub.call("session/cancel", sessionId="a")
    assert hub.idle("a")["lastTurn"]["status"] == "cancelled"
    assert (needs(hub), tasks_of(hub)) == ([], [])


def test_a_narrower_policy_ends_a_mode_that_acts_unasked(hub):
    hub.new("a", policy="approve-all")
    hub.call("session/set_mode", sessionId="a", modeId="auto")
    hub.call("_acpmux/set_policy", sessionId="a", policy="ask")
    assert reply_to(hub, "a", "demo:run touch a", "deny") == "denied"


def test_an_agent_with_no_mode_known_to_ask_starts_only_once_one_is_named(hub):
    hub.fault("strange-modes")
    hub.new("a", ready=False, harness="faulty")
    assert "asking_mode" in hub.until("a", "agent_state", state="start_failed")["msg"]["text"]
    hub.configure('asking_mode = "plan"')
    hub.call("_acpmux/start", sessionId="a")
    assert reply_to(hub, "a", "demo:run touch a", "deny") == "denied"


def test_under_approve_all_any_mode_will_do_until_the_policy_is_narrowed(hub):
    hub.fault("strange-modes")
    hub.new("a", harness="faulty", policy="approve-all")
    assert reply_to(hub, "a", "hello") == "echo: hello"
    hub.call("_acpmux/set_policy", sessionId="a", policy="ask")
    hub.wire.post("a", "demo:run touch unasked")
    assert "asking_mode" in hub.until("a", "agent_state", state="start_failed")["msg"]["text"]
    assert not (hub.work / "unasked").exists()
