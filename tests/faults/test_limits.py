"""Limits on what a hub holds. They are made small here; tests/bench/scale.py meets real ones."""

import pytest

from acpmuxd.core import tasks
from acpmuxd.core.queue import intake
from tests.faults.watching import MIB, alter_database, cap, disk_use, refusal_of
from tests.support.hub import eventually

DAY_MS = 86_400_000


@pytest.fixture
def small_hub(make_hub):
    hub = make_hub().start("limits.make_small")
    cap(hub)
    hub.new("a")
    hub.new("b")
    return hub


def test_the_limits_are_the_documented_ones():
    assert (intake.MAX_WAITING, intake.MAX_WAITING_BYTES) == (100_000, 256 * MIB)
    assert (tasks.MAX_RUNNING_PER_CHAT, tasks.MAX_RUNNING) == (256, 2000)


@pytest.mark.parametrize(("text", "room"), [("hi", 5), ("x" * 40_000, 2)], ids=["count", "bytes"])
def test_a_full_queue_refuses_only_new_messages_to_that_chat(small_hub, text, room):
    hub = small_hub
    release = hub.busy("a")
    for number in range(room):
        hub.wire.post("a", text, fromAgent="w", promptId=f"m{number}")
    hub.restart("limits.make_small")
    refused = refusal_of(hub.wire.post, "a", text, fromAgent="w", promptId="over")
    assert refused.reason == "limit.queue_full"
    assert hub.wire.post("a", text, fromAgent="w", promptId="m0")["duplicate"]
    assert hub.wire.prompt("b", text)["stopReason"] == "end_turn"
    task = hub.start_task("true", "a")
    hub.until("a", "queued", promptId=f"bg-done-{task['id']}")
    release()
    hub.idle("a")
    assert "duplicate" not in hub.wire.post("a", text, fromAgent="w", promptId="over")


def test_too_many_tasks_are_refused_until_one_ends(small_hub):
    hub = small_hub
    first, _ = (hub.start_task("sleep 300", "a") for _ in range(2))
    assert refusal_of(hub.start_task, "true", "a").reason == "limit.too_many_tasks"
    hub.start_task("sleep 300", "b")
    hub.restart("limits.make_small")
    for chat in ("b", None):
        assert refusal_of(hub.start_task, "true", chat).reason == "limit.too_many_tasks"
    hub.call("_acpmux/bg/stop", id=first["id"])
    assert hub.start_task("sleep 300", "a")["state"] == "running"


@pytest.mark.parametrize(("text", "room"), [("hi", 10), ("x" * 90_000, 2)], ids=["count", "bytes"])
def test_a_connection_cannot_pile_up_open_requests(small_hub, text, room):
    hub, wire = small_hub, small_hub.connect()
    release = hub.busy("a")
    repeats = [wire.begin_prompt("a", text, promptId="p") for _ in range(room)]
    refused = refusal_of(wire.begin_prompt, "a", text, promptId="p")
    assert refused.reason == "limit.too_many_requests"
    release()
    assert {wire.result(repeat)["stopReason"] for repeat in repeats} == {"end_turn"}
    assert wire.prompt("a", text)["stopReason"] == "end_turn"


def test_ended_tasks_go_after_30_days_unless_their_notice_is_undelivered(hub):
    for chat in ("told", "closed", "busy"):
        hub.new(chat)
    hub.call("session/close", sessionId="closed")
    hub.busy("busy")
    ages = {"told": 31, "closed": 31, "busy": 31, None: 29}
    ids = {chat: hub.start_task("echo out", chat)["id"] for chat in ages}
    for task_id in ids.values():
        hub.call("_acpmux/bg/wait", id=task_id)
    hub.idle("told")
    hub.stop()
    for chat, days in ages.items():
        age = "UPDATE tasks SET ended_at = ended_at - ? WHERE id = ?"
        alter_database(hub, age, days * DAY_MS, ids[chat])
    hub.start()
    eventually(lambda: not list(hub.home.glob(f"bg/*/{ids['told']}*")), "the old task's files")
    kept = {task["id"] for task in hub.call("_acpmux/bg/list", all=True)["tasks"]}
    assert kept == {ids["closed"], ids["busy"], ids[None]}
    assert all(hub.call("_acpmux/bg/output", id=id)["text"] == "out\n" for id in kept)


def test_spools_and_the_write_ahead_log_stay_small_and_go_with_their_chat(hub):
    hub.new("a")
    hub.wire.post("a", "x" * 9 * MIB)
    for _ in range(12):
        hub.idle("a")
        hub.wire.post("a", f"demo:say {'x' * 500_000}")
    hub.idle("a")
    assert (hub.home / "acpmux.db").stat().st_size > 30 * MIB
    assert (hub.home / "acpmux.db-wal").stat().st_size <= 8 * MIB
    assert disk_use(hub.home / "agents") < MIB
    hub.call("session/delete", sessionId="a")
    eventually(lambda: not list(hub.home.glob("agents/*")), "the agent's folder to go")
