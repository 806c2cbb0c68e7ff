"""What the real Claude Code does too rarely, too slowly or only in a race."""

import pytest

from acpmuxd.core.agent.commands import AnswerPermission, Cancel
from acpmuxd.core.agent.events import (
    BackgroundTurnEnded,
    BackgroundTurnStarted,
    Failure,
    OwnWorkChanged,
    PermissionAsked,
    PromptTaken,
    Remark,
    SteerRead,
    SteerRefused,
    TurnEnded,
)
from tests.unit.agents.claude.frames import (
    ABORTED,
    INIT,
    ClaudeBench,
    can_use,
    control,
    lifecycle,
    result,
    say,
    stream,
    system,
    tasks,
    tool_result,
    tool_use,
)

DONE = TurnEnded("end_turn")
NOTIFIED = system("task_notification", task_id="task")


@pytest.fixture
def idle():
    return ClaudeBench.ready()


@pytest.fixture
def busy(idle):
    idle.read(lifecycle(idle.prompt(), "started"), INIT)
    idle.events.clear()
    return idle


@pytest.mark.parametrize("answer", [{}, {"claude_code_version": "2.1.99"}])
def test_an_old_claude_code_is_refused_with_the_remedy(answer):
    [event] = ClaudeBench().answer("initialize", **answer)
    assert event.failure.kind == "startup"
    assert "too old" in event.failure.message
    assert "claude update" in event.failure.message


def test_a_failed_start_says_why():
    [event] = ClaudeBench().read(result(is_error=True, errors=["no room"]))
    assert event.failure == Failure("startup", "no room")


def test_remote_servers_keep_their_headers():
    headers = [{"name": "Authorization", "value": "secret"}]
    bench = ClaudeBench.ready([{"type": "http", "name": "web", "url": "u", "headers": headers}])
    config = {"type": "http", "url": "u", "headers": {"Authorization": "secret"}}
    assert bench.sent[-1]["request"]["servers"] == {"web": config}


@pytest.mark.parametrize(
    ("before", "trigger"),
    [
        ([tasks("task"), NOTIFIED, tasks()], "task_notification"),
        ([lifecycle("not ours", "started")], "scheduled"),
        ([], "system"),
        ([NOTIFIED], "system"),  # Of a foreground shell.
    ],
)
def test_an_own_turn_has_its_trigger(idle, before, trigger):
    idle.read(*before)
    for _ in range(2):
        idle.read(INIT, say("tick"), say("tock"), result())
    first, second = BackgroundTurnStarted(trigger), BackgroundTurnStarted("system")
    assert idle.marks() == [first, BackgroundTurnEnded(), second, BackgroundTurnEnded()]


@pytest.mark.parametrize(
    ("after", "trigger"), [([], "task_notification"), ([tool_result()], "system")]
)
def test_a_notification_counts_until_a_turn_has_read_it(busy, after, trigger):
    busy.read(tasks("task"), NOTIFIED, tasks(), *after, result(), INIT, say("tick"))
    assert busy.marks() == [DONE, BackgroundTurnStarted(trigger)]


def test_a_run_with_no_work_of_its_own_is_no_turn(idle):
    idle.read(NOTIFIED, say("found", parent="t"), INIT, say("more", parent="t"), result())
    assert idle.marks() == []


def test_a_failed_own_turn_is_remarked_on_and_closed(idle):
    events = idle.read(INIT, say("tick"), result(is_error=True, result="boom"))
    assert events[-2:] == [
        Remark("a background turn failed: boom"),
        BackgroundTurnEnded(Failure("error", "boom")),
    ]


def test_a_prompt_that_lands_in_a_silent_own_run_is_no_background_turn(idle):
    idle.read(INIT, lifecycle(idle.prompt(), "started"), say("hi"))
    idle.read(lifecycle("prompt", "completed"), result())
    assert idle.marks() == [PromptTaken(), DONE]


def test_an_own_turn_may_come_before_a_kept_steer(busy):
    busy.steer()
    busy.read(result(), lifecycle("prompt", "completed"), INIT, say("own"), result())
    busy.read(lifecycle("steer", "started"), INIT, say("steered"), result())
    kept = TurnEnded("end_turn", kept_steers=("steer",))
    assert busy.marks() == [
        kept,
        BackgroundTurnStarted("system"),
        BackgroundTurnEnded(),
        PromptTaken(),
        DONE,
    ]


def test_a_steer_that_outruns_the_cancel_ends_with_the_cancelled_turn(busy):
    busy.steer()
    busy.run_command(Cancel())
    busy.read(result(), lifecycle("prompt", "completed"), lifecycle("steer", "started"), INIT)
    busy.answer("interrupt")
    assert busy.marks() == [SteerRead("steer")]
    busy.read(ABORTED)
    assert busy.marks() == [SteerRead("steer"), TurnEnded("cancelled", prompt_in_context=True)]


def test_a_steer_cancelled_between_its_start_and_its_run_ends_the_turn(busy):
    busy.steer()
    busy.run_command(Cancel())
    busy.read(result(), lifecycle("prompt", "completed"), lifecycle("steer", "started"))
    busy.read(lifecycle("steer", "cancelled"))
    busy.answer("interrupt")
    assert busy.marks()[-1] == TurnEnded("cancelled", prompt_in_context=True)


def test_a_turn_that_beat_its_cancel_ends_well_once_the_cancel_is_spent(busy):
    busy.steer()
    busy.run_command(Cancel())
    assert busy.read(result(), lifecycle("steer", "cancelled")) == [SteerRefused("steer")]
    assert busy.answer("interrupt") == [DONE]


def test_no_steer_is_written_after_a_cancel(busy):
    busy.run_command(Cancel())
    busy.steer()
    assert busy.events == [SteerRefused("steer")]
    assert busy.sent[-1]["type"] == "control_request"


def test_a_request_that_crosses_a_cancel_calls_nobody(busy):
    busy.run_command(Cancel())
    assert busy.read(can_use("Bash", {"command": "x"})) == []
    assert busy.sent[-1]["response"]["response"]["behavior"] == "deny"


def test_a_prompt_that_is_dropped_fails_its_turn(idle):
    [ended] = idle.read(lifecycle(idle.prompt(), "discarded"))
    assert "did not run the prompt" in ended.failure.message


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"stop_reason": "max_tokens"}, "max_tokens"),
        ({"stop_reason": "refusal"}, "refusal"),
        ({"subtype": "error_max_turns", "is_error": True}, "max_turn_requests"),
    ],
)
def test_stop_reasons_are_acps(busy, fields, reason):
    assert busy.read(result(**fields)) == [TurnEnded(reason)]


def test_a_spent_allowance_is_a_rate_limit_whatever_its_words(busy):
    error = say("Back at 5pm") | {"is_api_error_message": True, "error": "rate_limit"}
    [ended] = busy.read(error, result(is_error=True, result="Back at 5pm"))
    assert ended.failure == Failure("rate_limit", "Back at 5pm", prompt_in_context=True)


def test_a_prompt_behind_an_own_turn_with_no_login_is_told_at_once(idle):
    idle.read(INIT)
    idle.prompt()
    idle.read(system("api_retry", attempt=2, error="authentication_failed"))
    idle.read(lifecycle("prompt", "cancelled"))
    assert idle.answer("interrupt")[0].failure.kind == "login"


def test_text_that_was_not_streamed_comes_whole(busy):
    busy.read(stream(type="message_start", message={"id": "m"}))
    busy.read(stream(type="content_block_delta", delta={"type": "text_delta", "text": "a"}))
    busy.read(say("a"), say("b", message_id="other"))
    assert busy.said() == "ab"


def test_a_whole_to_do_list_is_a_plan_unless_its_call_fails(busy):
    call = tool_use("TodoWrite", todos=[{"content": "Dig", "status": "in_progress"}])
    busy.read(call, tool_result(is_error=True), call, tool_result())
    [plan] = busy.updates("plan")
    assert plan["entries"] == [{"content": "Dig", "status": "in_progress", "priority": "medium"}]


def test_a_stale_count_does_not_hide_a_new_schedule(busy):
    busy.read(tool_use("CronCreate"), result(), INIT, tool_use("CronCreate"))
    busy.answer("initialize", work_in_flight={"session_crons": 0})
    assert busy.all(OwnWorkChanged) == [OwnWorkChanged(True)]


@pytest.mark.parametrize("option", [None, "reject_once", "made up"])
def test_nothing_but_an_allow_allows(busy, option):
    request = can_use("Bash", {"command": "x", "run_in_background": True})
    busy.read(request, request)
    [asked] = busy.all(PermissionAsked)
    busy.run_command(AnswerPermission(asked.key, option, grant="g"))
    assert busy.sent[-1]["response"]["response"]["behavior"] == "deny"


def test_an_unknown_request_gets_an_error(idle):
    idle.read(control("novelty"))
    response = idle.sent[-1]["response"]
    assert (response["subtype"], response["request_id"]) == ("error", "r")


@pytest.mark.parametrize("argument", ["description", "command"])
def test_a_rows_title_has_no_control_codes(argument):
    event, _ = ClaudeBench.ready().read(tool_use("Bash", **{argument: "Build\x1b[2J\nit\x07"}))
    assert event.body["title"] == "Build it"
