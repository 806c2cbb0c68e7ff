import shutil

from tests.support.hub import eventually


def test_the_first_call_activates_a_hub_whose_task_is_a_unit_and_tells_its_chat_once(host):
    host.systemctl("start", "acpmux.socket")
    assert host.show("ActiveState") == "inactive"
    host.new_chat()
    status = host.json("daemon", "status")
    assert (status["pid"], status["launcher"]) == (int(host.show("MainPID")), "systemd")
    assert host.run("stat", "-c", "%a", status["socket"]).stdout == "600\n"

    task, release = host.gated_task("-s", "chat", "-d", "the build")
    assert task["unit"] in host.systemctl("list-units", "acpmux-task-*")
    assert host.show("Slice", task["unit"]) == "acpmux-tasks.slice"
    assert task["id"] in host.ctl("bg", "list")
    release()
    (notice,) = host.notices(task)
    assert "Background command finished: the build (exit 0)" in notice

    host.event("ACPMUX_EVENT=notice")
    trail = host.journal("--user-unit", "acpmux.service", f"ACPMUX_TASK={task['id']}")
    steps = [(entry["ACPMUX_EVENT"], entry["ACPMUX_STATE"]) for entry in trail]
    assert steps == [("task", "running"), ("task", "exited"), ("notice", "accepted")]


def test_the_journal_has_fields_for_turns_and_digests_and_no_prompt_text(host):
    host.new_chat()
    end_turn = host.begin_turn()
    host.ctl("send", "chat", "private words", "--from", "worker", "--no-wait")
    host.ctl("session", "inbox", "chat", "--digest")
    end_turn()
    host.ctl("send", "chat", "demo:later 0 private words")
    ended = host.event("ACPMUX_EVENT=background_turn", "ACPMUX_STATE=ended")

    expected = {
        "SYSLOG_IDENTIFIER": "acpmuxd",
        "ACPMUX_SESSION": host.json("session", "info", "chat")["sessionId"],
        "ACPMUX_SESSION_NAME": "chat",
        "ACPMUX_TRIGGER": "system",
        "ACPMUX_QUIET": "true",
        "ACPMUX_REASON": "result",
    }
    assert {name: ended.get(name) for name in expected} == expected
    turn = host.event("ACPMUX_EVENT=turn")["ACPMUX_TURN"]
    assert len(host.journal(f"ACPMUX_TURN={turn}", "ACPMUX_EVENT=turn")) == 2
    assert host.event("ACPMUX_EVENT=digest")["ACPMUX_SESSION_NAME"] == "chat"
    assert "private words" not in str(host.journal())


def test_a_restart_in_mid_turn_keeps_agent_and_task_and_the_reply_comes_whole(host):
    host.new_chat()
    task, release = host.gated_task("-s", "chat")
    end_turn = host.begin_turn()
    first_hub = host.show("MainPID")

    host.systemctl("restart", "acpmux.service")
    assert host.show("MainPID") != first_hub
    (listed,) = host.json("bg", "list")["tasks"]
    assert (listed["state"], listed["pid"]) == ("running", task["pid"])
    assert end_turn() == "before,after\n"
    release()
    assert len(host.notices(task)) == 1
    assert len({entry["pid"] for entry in host.agent_log("prompt")}) == 1
    assert len(host.agent_log("prompt")) == 3


def test_more_crashes_than_systemds_start_limit_leave_the_socket_alive(host):
    for _ in range(7):
        host.run("kill", "-KILL", host.json("daemon", "status")["pid"])
    assert host.json("daemon", "status")["runBySystemd"]
    assert host.show("NRestarts") == "7"


def test_the_watchdog_replaces_a_hung_hub_and_leaves_a_healthy_one(host):
    drop_in = host.home / ".config/systemd/user/acpmux.service.d/quick.conf"
    # A healthy hub that is kept waiting for half of this is killed too.
    host.write(drop_in, "[Service]\nWatchdogSec=10s\n")
    host.systemctl("daemon-reload")
    host.new_chat()
    hung, pings = host.show("MainPID"), set()
    eventually(lambda: pings.add(host.show("WatchdogTimestampMonotonic")) or len(pings) > 2)
    assert host.show("StatusText") == "1 agent and 0 tasks running"

    end_turn = host.begin_turn()
    host.run("kill", "-STOP", hung)
    assert end_turn() == "before,after\n"
    assert host.show("MainPID") != hung
    host.event("UNIT_RESULT=watchdog")


def test_a_task_that_ends_wakes_a_stopped_hub(host):
    host.new_chat()
    task, release = host.gated_task("-s", "chat")
    host.systemctl("stop", "acpmux.service")
    release()
    assert len(host.notices(task)) == 1


def test_daemon_stop_stops_the_socket_too_and_the_next_command_brings_both_back(host):
    host.new_chat()
    task, release = host.gated_task("-s", "chat")
    host.ctl("daemon", "stop")
    release()
    eventually(lambda: host.show("ActiveState", task["unit"]) == "inactive")
    assert host.show("ActiveState", "acpmux.socket") == host.show("ActiveState") == "inactive"

    host.ctl("ls")
    assert host.json("daemon", "status")["runBySystemd"]
    assert len(host.notices(task)) == 1


def test_notices_owed_after_a_reboot_are_sent_with_no_client(make_host, tmp_path):
    disk = {"XDG_STATE_HOME": str(tmp_path), "ACPMUX_DEMO_LOG": str(tmp_path / "agents.jsonl")}
    before = make_host()
    before.env |= disk
    before.ctl("install")
    before.ctl("new", "-m", "demo", "-n", "chat", "--cwd", tmp_path)
    before.ctl("send", "chat", "hello")
    task, _ = before.gated_task("-s", "chat", "-d", "the build")
    shutil.copytree(before.home / ".config", tmp_path / "config", symlinks=True)
    before.run("kill", "-STOP", before.show("MainPID"))  # It must not see the others die.
    before.power_off()

    after = make_host()
    after.log = tmp_path / "agents.jsonl"
    shutil.copytree(tmp_path / "config", after.home / ".config", symlinks=True)
    after.systemctl("daemon-reload")
    after.systemctl("start", "default.target")
    (notice,) = after.notices(task)
    assert "Background command lost: the build" in notice


def test_only_home_and_path_find_the_same_hub_as_under_cron(host):
    cron = {"inherit": False, "env": {"HOME": str(host.home), "PATH": host.env["PATH"]}}
    host.new_chat()
    assert host.json("daemon", "status", **cron)["pid"] == int(host.show("MainPID"))
    host.ctl("daemon", "stop", **cron)
    assert "chat" in host.ctl("ls", **cron)
    assert host.json("daemon", "status")["runBySystemd"]
