"""Chats through the socket: making, prompting, streaming, restarting, closing."""

import pytest

from tests.support.hub import wait_until_gone
from tests.support.wire import Refused


def test_a_prompt_is_accepted_then_streamed_then_answered(either_hub):
    hub = either_hub
    hub.new("a", ready=False)
    wire = hub.connect()
    answer = wire.prompt("a", "hello")
    assert answer["stopReason"] == "end_turn"
    assert [frame["method"] for frame in wire.incoming] == [
        "_acpmux/prompt_accepted",
        "session/update",
    ]
    assert wire.reply() == "echo: hello"
    summary = hub.info("a")
    assert summary["lastMessage"] == {"role": "assistant", "text": "echo: hello"}
    assert summary["lastTurn"]["turnId"] == answer["_meta"]["acpmux"]["turnId"]
    assert summary["lastTurn"]["turnId"] == wire.accepted["turnId"]
    assert not summary["unread"]
    seqs = [record["seq"] for record in hub.records("a")]
    assert seqs == list(range(1, summary["lastSeq"] + 1))


def test_a_turn_goes_on_when_the_hub_is_killed_and_a_repeat_gets_the_rest(either_hub):
    hub = either_hub
    hub.new("a")
    pid, gate = hub.info("a")["pid"], hub.root / "gate"
    script = f"demo:say before \ndemo:wait {gate}\ndemo:say after"
    first = hub.connect()
    first.begin_prompt("a", script, promptId="p")
    seen = first.notification("session/update")["_meta"]["acpmux"]["seq"]
    hub.kill()
    gate.touch()
    hub.start()
    second = hub.connect()
    answer = second.prompt("a", script, promptId="p", afterSeq=seen)
    assert answer["_meta"]["acpmux"]["duplicate"] is True
    assert (first.reply().strip(), second.reply()) == ("before", "after")
    assert hub.heard("a") == [script]
    assert hub.info("a")["pid"] == pid


def test_a_closed_chat_keeps_its_queue_and_runs_it_when_started(hub):
    hub.new("a")
    hub.busy("a")
    pid = hub.info("a")["pid"]
    sender = hub.connect()
    waiting = sender.begin_prompt("a", "report", fromAgent="w", promptId="m")
    hub.call("session/close", sessionId="a")
    wait_until_gone(pid)
    with pytest.raises(Refused) as refused:
        sender.result(waiting)
    assert (refused.value.reason, refused.value.data["kept"]) == ("session.closed", True)
    with pytest.raises(Refused, match=r"session\.closed"):
        sender.prompt("a", "more")
    assert hub.restart().queue("a") == ["m"]
    hub.call("_acpmux/start", sessionId="a")
    hub.idle("a")
    assert hub.heard("a")[1:] == ["[message from w: result, promptId m]\nreport"]


def test_purge_answers_waiting_senders_stops_tasks_and_frees_the_name(either_hub):
    hub = either_hub
    chat_id = hub.new("a")
    hub.busy("a")
    task = hub.start_task("sleep 300", "a")
    sender = hub.connect()
    waiting = sender.begin_prompt("a", "report", fromAgent="w")
    hub.call("session/delete", sessionId="a")
    assert sender.result(waiting)["stopReason"] == "cancelled"
    wait_until_gone(task["pid"])
    assert hub.new("a") != chat_id
    assert hub.call("_acpmux/bg/list", all=True)["tasks"] == []
    assert hub.records("a", "queued") == []


def test_a_task_tells_its_chat_once(either_hub):
    hub = either_hub
    chat_id = hub.new("a")
    task = hub.start_task("echo built; exit 3", "a", description="build")
    hub.until("a", "turn_result")
    (notice,) = hub.heard("a")
    assert "Background command finished: build (exit 3)" in notice
    assert notice.endswith("\nbuilt")
    assert (hub.home / "bg" / chat_id / f"{task['id']}.notified").exists()


def test_a_backlog_becomes_one_turn(hub):
    hub.new("a")
    release = hub.busy("a")
    for number in range(285):
        hub.wire.post("a", f"report {number}", fromAgent=f"w{number % 30}")
    release()
    hub.idle("a")
    _, digest = hub.heard("a")
    assert digest.startswith("Inbox digest: 285 messages from 30 senders")


def test_a_short_word_is_never_taken_for_the_start_of_an_id(hub):
    chat_id, task_id = hub.new("precious"), hub.start_task("sleep 300")["id"]
    assert hub.wire.refusal("session/delete", sessionId=chat_id[:3]).reason == "session.not_found"
    assert hub.wire.refusal("_acpmux/bg/stop", id=task_id[:3]).reason == "task.not_found"
    assert hub.info(chat_id[:4])["name"] == "precious"
    assert hub.call("_acpmux/bg/stop", id=task_id[:4])["state"] == "stopped"


def test_the_person_alone_can_give_a_chat_a_new_environment(hub):
    hub.new("a", policy="approve-all", env=hub.env | {"KEY": "old"})
    hub.call("_acpmux/start", sessionId="a", env=hub.env | {"KEY": "new"})
    hub.until("a", "agent_state", nth=2, state="ready")
    hub.restart().wire.prompt("a", "demo:run echo $KEY")
    assert hub.wire.reply().startswith("new\n")
    assert hub.call("_acpmux/start", sessionId="a", env=hub.env | {"KEY": "new"})["agent"] == "live"
    agent = hub.connect(as_chat="a")
    agent.call("session/new", cwd="/", _meta={"acpmux": {"name": "child"}})
    refused = agent.refusal("_acpmux/start", sessionId="child", env={})
    assert refused.reason == "permission.person_required"


def test_info_can_leave_out_the_queue(hub):
    hub.new("a")
    hub.busy("a")
    for number in range(3):
        hub.wire.post("a", "report", fromAgent="w", promptId=f"m{number}")
    info = hub.call("_acpmux/info", sessionId="a", queueLimit=1)
    assert (info["queued"], [entry["promptId"] for entry in info["queue"]]) == (3, ["m0"])


def test_a_bad_name_is_explained_in_the_users_words(hub):
    refused = hub.wire.refusal("session/new", cwd="/", _meta={"acpmux": {"name": "my chat"}})
    assert refused.message.startswith("name: use letters, digits")


def test_watching_one_chat_gives_its_history_then_its_records_and_summaries(hub):
    hub.new("a")
    watcher = hub.connect()
    history = watcher.call("_acpmux/watch", sessionId="a", afterSeq=0, visible=True, _meta={})
    hub.wire.post("a", "hello", steer=None, resend=None)
    watcher.notification("_acpmux/event", lambda record: record["kind"] == "turn_result")
    assert history["events"] + watcher.received("_acpmux/event") == hub.records("a")
    ended = watcher.notification("_acpmux/session_changed", lambda c: c["session"]["lastTurn"])
    assert not ended["session"]["unread"]
    watcher.call("_acpmux/detach", sessionId="a", afterSeq=0, visible=True)


def test_a_model_that_keeps_the_agent_from_starting_can_be_taken_back(hub):
    hub.new("a", ready=False, model="typo")
    hub.wire.post("a", "hello")
    with pytest.raises(Refused, match="--model ''"):
        hub.wire.prompt("a", "awaited")
    hub.cli("session", "set", "a", "--model", "")
    assert hub.idle("a")["preview"] == "echo: hello"


def test_a_trickle_a_silence_and_a_flood_all_arrive_whole(hub):
    hub.new("a")
    hub.wire.prompt("a", "demo:chunks 30 200\ndemo:sleep 0.2\ndemo:chunks 5000\ndemo:chunks 30 200")
    assert hub.wire.reply().split() == [str(n) for count in (30, 5000, 30) for n in range(count)]


def test_a_turn_that_the_hub_ends_to_restart_the_agent_holds_no_message_back(hub):
    hub.new("a")
    hub.busy("a")
    hub.wire.post("a", "report", fromAgent="w")
    hub.call("_acpmux/start", sessionId="a", env=hub.env | {"KEY": "new"})
    assert hub.idle("a")["queued"] == 0
    assert hub.heard("a")[-1].endswith("report")


def test_watching_an_unread_chat_on_screen_lists_it_as_read(hub):
    hub.new("a")
    hub.wire.post("a", "hello")
    assert hub.idle("a")["unread"]
    assert not hub.call("_acpmux/watch", sessionId="a", visible=True)["sessions"][0]["unread"]


def test_taking_back_a_model_ends_no_work(hub):
    hub.new("a", model="large")
    hub.busy("a")
    hub.call("session/set_config_option", sessionId="a", configId="mode", value="")
    hub.wire.refusal("session/set_config_option", sessionId="a", configId="model", value="")
    assert hub.info("a")["status"] == "running"
