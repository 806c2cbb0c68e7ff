"""The storage promise: this hub goes on from the state folder of every released version."""

import shutil

import pytest

from tests.faults.storage.make import VERSIONS
from tests.faults.storage.shapes import migrated, shapes
from tests.faults.watching import refusal_of

each_version = pytest.mark.parametrize(
    "version", sorted(VERSIONS.iterdir()), ids=lambda path: path.name
)


@each_version
def test_no_stored_field_is_gone_narrower_or_newly_required(version):
    now = shapes()
    for name, then in migrated((version / "shapes.json").read_text()).items():
        assert set(then["accepts"]) - set(now[name]["accepts"]) == set(), name
        assert set(then["fields"]) - set(now[name]["fields"]) == set(), name
        assert set(now[name]["requires"]) - set(then["fields"]) == set(), name


@pytest.fixture
def hub(make_hub, version):
    hub = make_hub()
    shutil.copytree(version / "state", hub.home, dirs_exist_ok=True)
    hub.configure(f'[harness.demo]\nenv = {{ ACPMUX_DEMO_LOG = "{hub.log}" }}')
    return hub.start("limits.keep_old_tasks")


@each_version
def test_old_chats_answers_and_tasks_are_all_there(hub):
    chats = hub.call("_acpmux/sessions")["sessions"]
    assert [chat["name"] for chat in chats] == ["busy", "closed", "held", "answered"]
    for chat in chats:
        seqs = [record["seq"] for record in hub.records(chat["name"])]
        assert seqs[: chat["lastSeq"]] == list(range(1, chat["lastSeq"] + 1))

    repeat = hub.wire.prompt("answered", "hello", promptId="hello", afterSeq=0)
    assert (repeat["_meta"]["acpmux"]["duplicate"], hub.wire.reply()) == (True, "echo: hello")
    part = hub.wire.prompt("answered", "text of part-1", promptId="part-1", fromAgent="worker")
    assert part["_meta"]["acpmux"]["joinedPromptId"]
    assert hub.heard("answered") == []

    tasks = {task["command"]: task for task in hub.call("_acpmux/bg/list")["tasks"]}
    assert tasks["echo broken; exit 3"]["exitCode"] == 3
    assert hub.call("_acpmux/bg/output", id=tasks["echo built"]["id"])["text"] == "built\n"
    assert hub.call("_acpmux/bg/wait", id=tasks["sleep 300"]["id"])["reason"] == "reboot"


@each_version
def test_what_was_waiting_held_digested_or_owed_runs_once(hub):
    assert [entry["held"] for entry in hub.info("held")["queue"]] == ["cancelled"] * 2
    hub.call("_acpmux/queue_edit", sessionId="held", op="resume")
    hub.call("_acpmux/start", sessionId="closed")
    cut_off = refusal_of(hub.wire.prompt, "busy", "demo:ask execute make", promptId="asking")
    assert cut_off.reason == "agent.died"
    for chat, texts in {
        "held": ("text of held-1", "text of held-2"),
        "closed": ("text of waiting", "promptId bg-done-"),
        "busy": ("next", "text of digested-1", "text of digested-2", "promptId bg-done-"),
    }.items():
        assert hub.idle(chat)["queued"] == 0
        heard = "\n".join(hub.heard(chat))
        assert [heard.count(text) for text in texts] == [1] * len(texts)
