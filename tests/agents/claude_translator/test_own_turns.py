"""Turns and work that no prompt started: the real Claude Code, on the mock model."""

from acpmuxd.core.agent.commands import Cancel
from acpmuxd.core.agent.events import (
    BackgroundTurnEnded,
    BackgroundTurnStarted,
    ContextChanged,
    OwnWorkChanged,
    PermissionAsked,
    PromptTaken,
    TurnEnded,
    Update,
)
from tests.agents.driver import tool
from tests.support.hub import eventually

DONE = TurnEnded("end_turn")


def subagent(*script):
    return tool(
        "Agent", description="Look around", prompt="\n".join(script), run_in_background=True
    )


def test_work_cut_off_by_a_kill_does_not_answer_the_next_prompt(agent, start, tmp_path, gate):
    agent.turn(subagent(f"mock:until {gate}"))
    agent.turn("mock:say so that the first turn is surely on disk")
    context_id = agent.all(ContextChanged)[0].context_id
    # Claude Code writes its transcript some time after a turn's end.
    stored = f"home/.claude/projects/*/{context_id}.jsonl"
    eventually(lambda: any(b"surely on disk" in p.read_bytes() for p in tmp_path.glob(stored)))
    agent.kill()
    again = start(context_id=context_id)
    assert again.turn("mock:say again") == DONE
    assert again.said().endswith("again")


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
    agent.until(BackgroundTurnEnded)
    assert agent.marks()[2:] == [BackgroundTurnStarted("task_notification"), BackgroundTurnEnded()]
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
    assert agent.marks()[2:] == [
        BackgroundTurnStarted("system"),
        BackgroundTurnEnded(),
        PromptTaken(),
        DONE,
    ]
    assert agent.said() == "first,own,mine"


def test_a_prompt_takes_an_own_turn_over_at_a_tool_boundary(start, tmp_path):
    agent = start(rewaking(tmp_path, tool("Bash", command="touch a")))
    agent.turn("mock:say first")
    (tmp_path / "wake").touch()
    asked = agent.until(PermissionAsked)
    agent.queued(agent.prompt("and this"))
    agent.choose(asked, "allow_once")
    agent.until(TurnEnded)
    assert agent.marks()[2:] == [BackgroundTurnStarted("system"), PromptTaken(), DONE]


def test_a_cancel_ends_an_own_turn(start, tmp_path):
    agent = start(rewaking(tmp_path, tool("Bash", command="touch a")))
    agent.turn("mock:say first")
    (tmp_path / "wake").touch()
    agent.until(PermissionAsked)
    agent.run_command(Cancel())
    agent.until(BackgroundTurnEnded)
    assert agent.marks()[2:] == [BackgroundTurnStarted("system"), BackgroundTurnEnded()]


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
