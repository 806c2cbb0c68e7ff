import pytest

from tests.support.hub import eventually


@pytest.mark.parametrize(
    "outage", [["daemon-reexec"], ["daemon-reload"], ["restart", "dbus.service"]], ids="-".join
)
def test_hub_turn_and_task_go_on_through(host, outage):
    host.new_chat()
    task, release = host.gated_task("-s", "chat")
    end_turn = host.begin_turn()
    hub = host.show("MainPID")

    host.systemctl(*outage)
    assert end_turn() == "before,after\n"
    release()
    (notice,) = host.notices(task)
    assert "(exit 0)" in notice
    eventually(lambda: host.json("daemon", "status")["launcher"] == "systemd")
    assert host.json("bg", "start", "--wait", "true")["status"] == "ok"
    assert host.show("MainPID") == hub


def test_with_no_bus_starts_are_refused_and_running_tasks_still_settle(host):
    host.new_chat()
    task, release = host.gated_task("-s", "chat")
    host.systemctl("mask", "--now", "dbus.socket", "dbus.service")
    host.systemctl("restart", "acpmux.service")

    refusal = host.refusal("bg", "start", "true")
    assert refusal["reason"] == "launcher.unavailable"
    assert "dbus.socket" in refusal["hint"]
    release()
    assert len(host.notices(task)) == 1

    host.systemctl("unmask", "dbus.socket", "dbus.service")
    host.systemctl("start", "dbus.service")
    eventually(lambda: host.run("acpmuxctl", "bg", "start", "true", check=False).returncode == 0)


def test_a_bad_config_reaches_the_caller_and_crashes_no_hub(host):
    host.write(host.config, 'polcy = "ask"\n')
    refusal = host.refusal("ls")
    assert refusal["message"] == f"{host.config}: unknown key polcy"
    assert "policy" in refusal["hint"]
    hub = host.show("MainPID")

    host.write(host.config, 'policy = "ask"\n')
    assert host.json("ls")["sessions"] == []
    assert host.show("MainPID") == hub


def test_a_damaged_database_reaches_the_caller_is_kept_and_causes_no_crash_loop(host):
    database, damage = host.state / "acpmux.db", "not a database " * 100
    host.write(database, damage)
    for _ in range(2):
        assert host.refusal("ls")["reason"] == "storage.damaged"
        eventually(lambda: host.show("ActiveState") == "inactive")
    assert (host.show("NRestarts"), host.show("Result")) == ("0", "success")
    refusals = ("ACPMUX_STATE=refusing", "ACPMUX_REASON=storage.damaged")
    eventually(lambda: len(host.journal(*refusals)) == 2, "two refusals in the journal")
    assert database.read_text() == damage

    database.unlink()
    assert host.json("ls")["sessions"] == []
