"""A task's states, summaries and notice, as docs/tasks.md gives them."""

from dataclasses import replace
from typing import get_args

import orjson
import pytest

from acpmuxd.core import tasks
from acpmuxd.core.exits import Exit, ExitReason
from acpmuxd.core.limits.counters import Hops
from acpmuxd.core.queue.envelope import wrap
from acpmuxd.core.queue.prompts import text_of
from acpmuxd.core.tasks import Task, TaskEnd
from acpmuxd.protocol import results
from tests.unit.core.builders import MemoryChat, make_chat, refused

RUNNING = Task("3f9c1a7be204", "chat", "make test", "/project", None, True, "a.service", 1000)
QUEUED = replace(RUNNING, unit=None, pool="build").queued("slot")

# The runner's code, signal and reason; then the task's state, reason and summary.
ENDINGS = [
    ((0, None, None), "exited", None, "finished: make test (exit 0)"),
    ((2, None, None), "exited", None, "finished: make test (exit 2)"),
    ((127, None, "start_failed"), "exited", "start_failed", "finished: make test (exit 127)"),
    ((None, 11, "signal"), "killed", "signal", "killed: make test (signal 11)"),
    ((None, 15, "timeout"), "killed", "timeout", "killed: make test (timed out)"),
    ((0, None, "timeout"), "killed", "timeout", "killed: make test (timed out)"),
    ((None, 9, "oom"), "killed", "oom", "killed: make test (out of memory)"),
    ((0, 9, "oom"), "killed", "oom", "killed: make test (out of memory)"),
    ((None, 15, "stopped"), "stopped", None, "stopped: make test"),
    ((0, None, "stopped"), "stopped", None, "stopped: make test"),
    ((None, None, "runner_died"), "lost", "runner_died", "lost: make test"),
    ((None, None, "reboot"), "lost", "reboot", "lost: make test"),
    ((None, None, "logout"), "lost", "logout", "lost: make test"),
]


def ended(code, signal=None, reason=None, **details):
    end = TaskEnd.of(Exit(code, signal, reason, 2000, **details))
    return replace(RUNNING, pid=77, total_bytes=900, kept_from_byte=100, end=end)


def test_the_table_has_every_reason_that_a_runner_gives():
    assert {reason for (_, _, reason), *_ in ENDINGS} == {None, *get_args(ExitReason)}


def test_a_running_task_has_no_outcome():
    task = RUNNING.to_json()
    assert (task["state"], task["status"]) == ("running", "running")
    assert task["summary"] == "Background command running: make test"
    assert {task[name] for name in ("exitCode", "signal", "reason", "detail", "endedAt")} == {None}


def test_a_queued_task_says_why_and_looks_neither_ended_nor_ok():
    task = QUEUED.to_json()
    assert (task["state"], task["status"], task["endedAt"]) == ("queued", "running", None)
    assert (task["queuedAt"], task["startedAt"], task["blockedBy"]) == (1000, 1000, "slot")
    assert task["summary"] == "Background command queued: make test (the pool build is full)"
    assert RUNNING.queued("paused").summary == "Background command queued: make test (paused)"
    assert tasks.summarise_list(["ok", "queued"]) == (
        "2 background tasks: 1 queued, 1 ok",
        "running",
    )


@pytest.mark.parametrize(
    ("end", "state"),
    [
        (tasks.stopped_in_queue, "stopped"),
        (tasks.folder_gone, "exited"),
        (tasks.lost_in_restore, "lost"),
    ],
)
def test_a_task_that_ends_in_the_queue_has_failed_and_ran_for_no_time(end, state):
    task = end(QUEUED, 90_000)
    assert (task.state, task.status, task.blocked_by) == (state, "failed", None)
    assert (task.asked_at, task.started_at, task.end.at) == (1000, 90_000, 90_000)
    assert task.end.detail in tasks.notice(task, "turn", b"").text


@pytest.mark.parametrize(("notify", "notifying"), [(True, 1), ("failure", 1), (False, 0)])
@pytest.mark.parametrize(
    "life",
    [
        [RUNNING, ended(0)],
        [QUEUED, QUEUED.started(1500), replace(QUEUED.started(1500), end=ended(0).end)],
        [QUEUED, tasks.stopped_in_queue(QUEUED, 1500)],
    ],
)
def test_a_chat_counts_a_task_once_from_the_asking_to_the_end(life, notify, notifying):
    step = MemoryChat().new_step()
    for task in life:
        tasks.record_change(step, replace(task, notify=notify))
        counts = step.chat.running_tasks, step.chat.notify_tasks
        assert counts == ((0, 0) if task.end else (1, notifying))


@pytest.mark.parametrize(("exit", "state", "reason", "summary"), ENDINGS)
def test_each_ending_has_its_state_and_summary(exit, state, reason, summary):
    task = ended(*exit).to_json()
    assert (task["state"], task["reason"]) == (state, reason)
    assert (task["exitCode"], task["signal"], task["endedAt"]) == (*exit[:2], 2000)
    assert task["summary"] == f"Background command {summary}"
    assert task["status"] == ("ok" if exit == (0, None, None) else "failed")


@pytest.mark.parametrize(
    "task",
    [
        RUNNING,
        QUEUED,
        QUEUED.started(1500),
        tasks.stopped_in_queue(QUEUED, 1500),
        Task("id", None, "ls", "/", "a listing", "failure", None, 0),
        *(ended(*exit, detail="why") for exit, *_ in ENDINGS),
    ],
)
def test_a_tasks_json_reads_back_the_same_and_is_the_protocols_task(task):
    stored = orjson.loads(orjson.dumps(task.to_json()))
    assert Task.from_json(stored, task.hops) == task
    dumped = results.Task.model_validate(stored).model_dump(by_alias=True)
    assert dumped == stored | {"memoryBytes": None, "cpuSecs": None}


def test_the_label_is_the_description_or_else_the_command_on_one_short_line():
    def label(**fields):
        return replace(RUNNING, **fields).summary.removeprefix("Background command running: ")

    assert label(description="full\ntest run") == "full test run"
    assert label(description=" ") == "make test"
    assert label(command="x" * 120) == "x" * 120
    assert label(command="x" * 121) == "x" * 119 + "…"


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (ended(127, None, "start_failed", detail="mak: not found"), "mak: not found"),
        (ended(None, 15, "stopped", detail="from outside acpmux"), "from outside acpmux"),
        (ended(0, 9, "oom"), "killed for lack of memory"),
        (ended(0, leftovers=2), "left running was killed (2 in all)"),
        (ended(None, None, "logout"), "linger"),
    ],
)
def test_the_detail_says_what_the_summary_leaves_out_and_is_in_the_notice(task, words):
    assert words in task.end.detail
    assert task.end.detail in tasks.notice(task, "turn", b"").text


def test_the_notice_is_the_manuals_example():
    tail = "FAILED tests/test_login.py::test_expiry\nmake: *** [Makefile:12: test] Error 2"
    task = replace(ended(2), description="full test run")
    notice = tasks.notice(task, "turn", f"10%\r\x1b[31m{tail}\x1b[0m\n".encode())
    assert text_of(wrap(notice)).splitlines() == [
        "[message from acpmux: result, promptId bg-done-3f9c1a7be204]",
        "Background command finished: full test run (exit 2)",
        "Task id: 3f9c1a7be204",
        "Command: make test",
        "Last lines of output (bg_output has more):",
        *tail.splitlines(),
    ]


@pytest.mark.parametrize(
    ("started_at", "worked_at", "idle"),
    [(40_000, 0, 0), (40_001, 0, 5), (40_001, 1000, 5), (40_001, 1001, 1), (40_000, 1001, 0)],
)
def test_a_minutes_run_or_the_agents_later_work_restarts_a_notices_idle_count(
    started_at, worked_at, idle
):
    end = replace(ended(0).end, at=100_000)
    task = replace(QUEUED.started(started_at), hops=Hops(9, 5, ("a",)), end=end)
    assert tasks.notice_hops(task, make_chat(worked_at=worked_at)) == Hops(9, idle, ("a",))


def test_a_notice_has_the_last_20_lines():
    lines = [f"line {number}" for number in range(30)]
    assert tasks.last_lines("\n".join(lines).encode()).splitlines() == lines[10:]


@pytest.mark.parametrize(
    ("notify", "after_success", "after_failure"),
    [(True, True, True), (False, False, False), ("failure", False, True)],
)
def test_notify_decides_whether_a_notice_is_owed(notify, after_success, after_failure):
    owed = [tasks.owes_notice(replace(ended(code), notify=notify), make_chat()) for code in (0, 1)]
    assert owed == [after_success, after_failure]


def test_a_closed_chat_is_owed_its_notice_but_a_finished_run_is_not():
    assert tasks.owes_notice(ended(0), make_chat(closed=True))
    assert tasks.owes_notice(ended(0), make_chat(is_run=True))
    assert not tasks.owes_notice(ended(0), make_chat(closed=True, is_run=True))


@pytest.mark.parametrize(("in_chat", "in_hub"), [(256, 256), (0, 2000)])
def test_at_most_256_tasks_run_in_a_chat_and_2000_in_a_hub(in_chat, in_hub):
    tasks.check_room(255, 1999)
    with refused("limit.too_many_tasks"):
        tasks.check_room(in_chat, in_hub)
