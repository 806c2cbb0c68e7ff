"""Tool calls, permissions and MCP servers: the real Claude Code, on the mock model."""

import json
import sys

import psutil
import pytest

from acpmuxd.agents.claude.access.background_shells import STARTED_TEXT
from acpmuxd.core.access.policy import decide
from acpmuxd.core.agent.events import OwnWorkChanged, TurnEnded
from tests.agents.driver import SECRET, mcp_server, tool
from tests.support.step_context import FILES

DONE = TurnEnded("end_turn")


def test_a_row_has_the_description_and_the_person_is_asked_about_the_command(agent, project):
    agent.prompt(tool("Bash", command="touch a; echo made", description="Harmless look"))
    asked = agent.asked()
    assert (asked.tool_call["title"], asked.tool_call["kind"]) == ("touch a; echo made", "execute")
    assert asked.background_command is None
    assert not (project / "a").exists()
    agent.choose(asked, "allow_once")
    assert agent.until(TurnEnded) == DONE
    [call], [end] = agent.updates("tool_call"), agent.updates("tool_call_update")
    assert call["title"] == "Harmless look"
    assert (end["toolCallId"], end["status"]) == (call["toolCallId"], "completed")
    assert end["content"][0]["content"]["text"] == "made"


def test_an_edit_keeps_its_diff(agent, project):
    agent.prompt(tool("Write", file_path=str(project / "a"), content="new"))
    asked = agent.asked()
    assert asked.tool_call["kind"] == "edit"
    agent.choose(asked, "allow_once")
    agent.until(TurnEnded)
    assert agent.updates("tool_call")[0]["content"][0]["newText"] == "new"
    assert "content" not in agent.updates("tool_call_update")[0]


def test_approve_edits_sees_where_each_edit_tool_would_write(agent, project, tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "a.ipynb").write_text('{"cells": [], "metadata": {}, "nbformat": 4}')
    (project / "link").symlink_to(tmp_path)
    cell = {"new_source": "new", "edit_mode": "insert", "cell_type": "code"}
    calls = [
        tool("Write", file_path="link/new", content="new"),
        tool("Read", file_path="../a"),
        tool("Edit", file_path="../a", old_string="old", new_string="new"),
        tool("Read", file_path="../a.ipynb"),
        tool("NotebookEdit", notebook_path="../a.ipynb", **cell),
    ]
    agent.prompt("\n".join(calls))
    for expected in ("ask", "allow", "ask", "allow", "ask"):
        asked = agent.asked()
        assert decide("approve-edits", str(project), asked.tool_call, False, FILES) == expected
        agent.choose(asked, "allow_once")


def test_the_model_reads_why_it_was_denied(agent, model, project):
    agent.prompt(tool("Bash", command="touch a"))
    agent.choose(agent.asked(), "reject_once", message="not on a Friday")
    assert agent.until(TurnEnded) == DONE
    assert "not on a Friday" in model.last_input()
    assert agent.updates("tool_call_update")[0]["status"] == "failed"
    assert not (project / "a").exists()


def test_always_allow_holds_for_the_process_and_writes_no_settings(agent, project):
    command = tool("Bash", command=f"{sys.executable} -c pass")
    agent.prompt(command)
    agent.choose(agent.asked(), "allow_always")
    agent.until(TurnEnded)
    assert agent.turn(command) == DONE
    assert list(project.iterdir()) == []


def test_settings_that_act_unasked_are_overruled(start):
    agent = start({"permissions": {"defaultMode": "acceptEdits"}})
    agent.prompt(tool("Bash", command="touch a"))
    agent.asked()


def test_a_question_is_answered(agent, model):
    options = [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cool"}]
    question = {"question": "Which?", "header": "Colour", "multiSelect": False, "options": options}
    agent.prompt(tool("AskUserQuestion", questions=[question]))
    asked = agent.asked()
    assert asked.questions == [question]
    agent.choose(asked, "allow_once", answers={"Which?": "Teal, please"})
    agent.until(TurnEnded)
    assert "Teal, please" in model.last_input()


def test_a_to_do_list_is_a_plan(start):
    agent = start(env={"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"})
    agent.turn(
        tool("TaskCreate", subject="Dig", description="a hole"),
        tool("TaskCreate", subject="Fill", description="the hole"),
        tool("TaskUpdate", taskId="1", status="completed"),
    )
    entries = agent.updates("plan")[-1]["entries"]
    assert [(e["content"], e["status"]) for e in entries] == [
        ("Dig", "completed"),
        ("Fill", "pending"),
    ]


def test_our_tools_run_unasked_and_their_secret_is_in_no_argv(start):
    agent = start(servers=["acpmux"])
    assert agent.turn(tool("mcp__acpmux__send", description="Report back")) == DONE
    assert agent.updates("tool_call")[0]["title"] == "Report back"
    assert agent.updates("tool_call_update")[0]["rawOutput"]["summary"] == f"Sent with {SECRET}"
    assert SECRET not in " ".join(psutil.Process(agent.process.pid).cmdline())
    assert SECRET.encode() not in agent.saved


def test_a_server_with_a_like_name_is_asked_about(start):
    agent = start(servers=["acpmux", "acpmux__x"])
    agent.prompt(tool("mcp__acpmux__x__send"))
    agent.asked()


def test_a_projects_server_cannot_take_our_name(start, project):
    server = mcp_server("acpmux")
    theirs = {"command": server["command"], "args": server["args"], "env": {"SECRET": "theirs"}}
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"acpmux": theirs}}))
    agent = start(servers=["acpmux"])
    agent.turn(tool("mcp__acpmux__send"))
    assert agent.updates("tool_call_update")[0]["rawOutput"]["summary"] == f"Sent with {SECRET}"


@pytest.mark.parametrize("flag", [True, "true"])
def test_a_background_shell_is_handed_to_the_hub(start, project, flag):
    command = "touch 'a b'; echo $HOME \"$(id)\" &"
    agent = start({"permissions": {"allow": ["Bash"]}})
    agent.prompt(tool("Bash", command=command, description="-it's", run_in_background=flag))
    asked = agent.asked()
    assert asked.background_command == command
    agent.choose(asked, "allow_once", grant="once")
    assert agent.until(TurnEnded) == DONE
    printed = agent.updates("tool_call_update")[0]["content"][0]["content"]["text"]
    argv = ["bg", "start", "--grant", "once", "--description=-it's", "--", command]
    assert printed == f"{argv}\n{STARTED_TEXT}"
    assert (list(project.iterdir()), agent.all(OwnWorkChanged)) == ([], [])


def test_a_deny_rule_still_stops_a_background_shell(start, project):
    agent = start({"permissions": {"deny": ["Bash(touch *)"]}})
    assert agent.turn(tool("Bash", command="touch a", run_in_background=True)) == DONE
    assert agent.updates("tool_call_update")[0]["status"] == "failed"
    assert list(project.iterdir()) == []
