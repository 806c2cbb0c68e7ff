"""The Claude Code translator against the real Claude Code, on the mock model."""

import json
import sys
import uuid

import psutil
import pytest

from acpmuxd.core.events import (
    Configured,
    ContextChanged,
    ContextGone,
    OwnTurnEnded,
    OwnTurnStarted,
    OwnWorkChanged,
    PermissionAsked,
    PermissionWithdrawn,
    PromptTaken,
    Ready,
    Remark,
    StartFailed,
    SteerRead,
    SteerRefused,
    TurnEnded,
    Update,
)
from acpmuxd.core.orders import Cancel, Configure, SendPrompt
from tests.agents.driver import SECRET, mcp_server, tool

DONE = TurnEnded("end_turn")
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


@pytest.fixture
def start(start_real, tmp_path):
    def start(settings=None, **options):
        if settings:
            (tmp_path / "home/.claude").mkdir(parents=True)
            (tmp_path / "home/.claude/settings.json").write_text(json.dumps(settings))
        agent = start_real("claude", **options)
        agent.ready()
        return agent

    return start


@pytest.fixture
def agent(start):
    return start()


@pytest.fixture
def gate(tmp_path):
    """The model holds a reply that follows `mock:until {gate}` until this file exists."""
    return tmp_path / "gate"


def subagent(*script):
    return tool(
        "Agent", description="Look around", prompt="\n".join(script), run_in_background=True
    )


def test_text_and_thoughts_stream_once(agent):
    assert agent.turn("mock:think let me see", "mock:say one two three") == DONE
    chunks = [update["content"]["text"] for update in agent.updates("agent_message_chunk")]
    assert chunks == ["one ", "two ", "three"]
    assert [u["content"]["text"] for u in agent.updates("agent_thought_chunk")] == ["let me see"]
    assert agent.marks() == [PromptTaken(), DONE]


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


def test_attachments_reach_the_model_and_are_not_expanded(agent, model, project):
    (project / "private.txt").write_text("the file's content")
    content = [
        {"type": "text", "text": "mock:say seen"},
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "file:///n", "text": "see @private.txt"}},
    ]
    agent.order(SendPrompt(str(uuid.uuid4()), content, literal=False))
    assert agent.until(TurnEnded) == DONE
    assert "image/png" in model.last_input()
    assert "see @private.txt" in model.last_input()
    assert "the file's content" not in model.last_input()
    assert "audio" in agent.all(Remark)[0].text


@pytest.mark.parametrize("literal", [True, False])
def test_only_the_persons_text_is_interpreted(agent, model, project, literal):
    (project / "private.txt").write_text("the file's content")
    agent.turn("read @private.txt", literal=literal)
    assert ("the file's content" in model.last_input()) is not literal
    agent.turn("/clear", literal=literal)
    assert len(agent.all(ContextChanged)) == (1 if literal else 2)


@pytest.mark.parametrize("first_reply", [tool("Bash", command="true"), "mock:say first"])
def test_a_literal_steer_stays_literal_beside_the_persons(agent, model, project, gate, first_reply):
    (project / "private.txt").write_text("the file's content")
    agent.prompt(f"mock:until {gate}", first_reply)
    model.wait_for_input("mock:until")
    agent.steer("read @private.txt", literal=True)
    agent.queued(agent.steer("the last word"))
    gate.touch()
    while agent.until(TurnEnded).kept_steers:
        pass
    assert "the last word" in model.last_input()
    assert "the file's content" not in model.last_input()


def test_a_steer_is_read_at_the_next_tool_boundary(agent, model, gate):
    agent.prompt(f"mock:until {gate}", tool("Bash", command="true"))
    model.wait_for_input("mock:until")
    steer = agent.queued(agent.steer("turn left"))
    gate.touch()
    agent.until(TurnEnded)
    assert agent.marks() == [PromptTaken(), SteerRead(steer), DONE]
    assert model.last_input().count("turn left") == 1


def test_unread_steers_run_once_as_the_next_turn(agent, model, gate):
    agent.prompt(f"mock:until {gate}", "mock:say first")
    model.wait_for_input("mock:until")
    steers = agent.steer("turn left"), agent.queued(agent.steer("turn right"))
    gate.touch()
    agent.until(TurnEnded)
    agent.until(TurnEnded)
    kept = TurnEnded("end_turn", kept_steers=steers)
    assert agent.marks() == [PromptTaken(), kept, PromptTaken(), SteerRead(steers[1]), DONE]
    assert model.last_input().count("turn left") == model.last_input().count("turn right") == 1


def test_a_steer_that_races_a_cancel_starts_no_turn(agent, model, gate):
    agent.prompt(f"mock:until {gate}")
    model.wait_for_input("mock:until")
    steer = agent.steer("turn left")
    agent.order(Cancel())
    agent.until(TurnEnded)
    assert agent.marks() == [PromptTaken(), SteerRefused(steer), TurnEnded("cancelled")]
    assert agent.turn("mock:say next") == DONE
    assert "turn left" not in model.last_input()


def test_a_cancel_right_behind_its_prompt_ends_it_and_not_the_next(agent, gate):
    for _ in range(5):
        agent.prompt(f"mock:until {gate}")
        agent.order(Cancel())
        assert agent.until(TurnEnded) == TurnEnded("cancelled")
        agent.order(Cancel())
        assert agent.turn("mock:say next") == DONE
    assert agent.said() == "next" * 5


def test_a_permission_given_after_a_cancel_runs_nothing(agent, project):
    agent.prompt(tool("Bash", command="touch a"))
    asked = agent.asked()
    agent.order(Cancel())
    agent.choose(asked, "allow_once")
    assert agent.until(TurnEnded) == TurnEnded("cancelled")
    assert agent.turn("mock:say next") == DONE
    assert not (project / "a").exists()


def test_a_cancel_withdraws_the_open_request(agent):
    agent.prompt(tool("Bash", command="touch a"))
    asked = agent.asked()
    agent.order(Cancel())
    agent.until(TurnEnded)
    assert agent.all(PermissionWithdrawn) == [PermissionWithdrawn(asked.key)]


def test_a_new_process_has_the_context(agent, start, model):
    agent.turn("the word is plum")
    agent.stop()
    again = start(context_id=agent.all(ContextChanged)[0].context_id)
    assert again.turn("mock:say again") == DONE
    assert "the word is plum" in model.last_input()
    assert (again.said(), again.all(ContextChanged)) == ("again", [])


def test_work_cut_off_by_a_kill_does_not_answer_the_next_prompt(agent, start, gate):
    agent.turn(subagent(f"mock:until {gate}"))
    agent.turn("mock:say so that the first turn is surely on disk")
    agent.kill()
    again = start(context_id=agent.all(ContextChanged)[0].context_id)
    assert again.turn("mock:say again") == DONE
    assert again.said().endswith("again")


def test_a_missing_context_is_reported(start_real):
    agent = start_real("claude", context_id=str(uuid.uuid4()))
    assert agent.until(ContextGone | Ready | StartFailed) == ContextGone()


def test_model_and_mode_are_set_at_the_start_and_on_order(start, model):
    agent = start(model="haiku", mode="acceptEdits")
    assert agent.turn(tool("Bash", command="touch a")) == DONE
    assert "haiku" in model.requests[-1].body["model"]
    agent.order(Configure("sonnet", "default"))
    assert agent.until(Configured) == Configured("sonnet", "default")
    agent.order(Configure(mode="reckless"))
    assert "acceptEdits" in agent.until(Configured).error
    agent.prompt(tool("Bash", command="touch b"))
    agent.asked()
    assert "sonnet" in model.requests[-1].body["model"]


def test_a_mode_that_the_model_enters_is_reported(agent):
    agent.turn(tool("EnterPlanMode"))
    assert agent.all(Configured) == [Configured(mode="plan")]


@pytest.mark.parametrize(("status", "kind"), [(400, "error"), (429, "rate_limit"), (401, "login")])
def test_an_api_error_fails_the_turn_and_is_no_reply(start, status, kind):
    agent = start(env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    failure = agent.turn(f"mock:error {status}").failure
    assert (failure.kind, agent.said()) == (kind, "")
    assert f"scripted {status}" in failure.message
    assert agent.turn("mock:say alive") == DONE


def test_a_refused_key_is_reported_without_waiting_out_the_retries(agent):
    assert agent.turn("mock:error 401").failure.kind == "login"
    assert len(agent.all(Remark)) == 2
    assert agent.turn("mock:error 401 1", "mock:say renewed") == DONE


def test_no_login_is_reported_with_its_remedy(start):
    failure = start(env={"ANTHROPIC_API_KEY": None}).turn("hello").failure
    assert failure.kind == "login"
    assert "claude auth login" in failure.message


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
    assert printed == str(["bg", "start", "--grant", "once", "--description=-it's", "--", command])
    assert (list(project.iterdir()), agent.all(OwnWorkChanged)) == ([], [])


def test_a_deny_rule_still_stops_a_background_shell(start, project):
    agent = start({"permissions": {"deny": ["Bash(touch *)"]}})
    assert agent.turn(tool("Bash", command="touch a", run_in_background=True)) == DONE
    assert agent.updates("tool_call_update")[0]["status"] == "failed"
    assert list(project.iterdir()) == []


def test_a_subagent_starts_no_background_turn_until_it_ends(agent, gate):
    agent.turn(subagent(f"mock:until {gate}", tool("Bash", command="touch a"), "mock:say found"))
    assert agent.all(OwnWorkChanged) == [OwnWorkChanged(True)]
    gate.touch()
    agent.choose(agent.asked(), "allow_once")
    found = agent.until(Update, lambda update: update.kind == "agent_message_chunk")
    assert found.by_subagent
    parent = agent.updates("tool_call")[0]["toolCallId"]
    assert found.body["_meta"]["acpmux"]["parentToolCallId"] == parent
    assert agent.marks() == [PromptTaken(), DONE]
    agent.until(OwnTurnEnded)
    assert agent.marks()[2:] == [OwnTurnStarted("task_notification"), OwnTurnEnded()]
    assert agent.all(OwnWorkChanged)[-1] == OwnWorkChanged(False)


def rewaking(tmp_path, *script):
    """Settings whose hook wakes the model once with that script, when the file `wake` appears."""
    (tmp_path / "script").write_text("\n" + "\n".join(script) + "\n")
    command = (
        f"cd {tmp_path}; mkdir once || exit 0; "
        "until [ -e wake ]; do sleep 0.02; done; cat script >&2; exit 2"
    )
    hook = {"type": "command", "command": command, "asyncRewake": True}
    return {"hooks": {"Stop": [{"hooks": [hook]}]}}


def test_the_end_of_an_own_turn_does_not_answer_a_prompt(start, model, tmp_path, gate):
    agent = start(rewaking(tmp_path, f"mock:until {gate}", "mock:say own,"))
    agent.turn("mock:say first,")
    (tmp_path / "wake").touch()
    model.wait_for_input("mock:until")
    agent.queued(agent.prompt("mock:say mine"))
    gate.touch()
    agent.until(TurnEnded)
    assert agent.marks()[2:] == [OwnTurnStarted("system"), OwnTurnEnded(), PromptTaken(), DONE]
    assert agent.said() == "first,own,mine"


def test_a_prompt_takes_an_own_turn_over_at_a_tool_boundary(start, tmp_path):
    agent = start(rewaking(tmp_path, tool("Bash", command="touch a")))
    agent.turn("mock:say first")
    (tmp_path / "wake").touch()
    asked = agent.until(PermissionAsked)
    agent.queued(agent.prompt("and this"))
    agent.choose(asked, "allow_once")
    agent.until(TurnEnded)
    assert agent.marks()[2:] == [OwnTurnStarted("system"), PromptTaken(), DONE]


def test_a_cancel_ends_an_own_turn(start, tmp_path):
    agent = start(rewaking(tmp_path, tool("Bash", command="touch a")))
    agent.turn("mock:say first")
    (tmp_path / "wake").touch()
    agent.until(PermissionAsked)
    agent.order(Cancel())
    agent.until(OwnTurnEnded)
    assert agent.marks()[2:] == [OwnTurnStarted("system"), OwnTurnEnded()]


def test_a_schedule_is_own_work_until_it_is_gone(agent):
    wakeup = tool("ScheduleWakeup", delaySeconds=3600, reason="r", noop=True, prompt="tick")
    agent.turn(wakeup)
    agent.prompt(tool("Bash", command="true", run_in_background=True))
    agent.choose(agent.asked(), "reject_once")  # So the hook outlived the count of schedules.
    agent.until(TurnEnded)
    assert agent.all(OwnWorkChanged) == [OwnWorkChanged(True)]
    agent.turn(tool("ScheduleWakeup", stop=True))
    assert agent.until(OwnWorkChanged) == OwnWorkChanged(False)


def test_a_restored_schedule_is_own_work(agent, start):
    agent.turn(tool("CronCreate", cron="1 1 29 2 *", prompt="tick"))
    agent.stop()
    again = start(context_id=agent.all(ContextChanged)[0].context_id)
    again.turn("hello")
    again.turn("hello")
    assert again.all(OwnWorkChanged) == [OwnWorkChanged(True)]
