"""A first login, whose user bus has not started, or is unknown to its manager."""

import pytest


@pytest.fixture
def slow_bus(bare):
    """The first connection starts the bus, and the manager joins it a second later."""
    drop_in = bare.home / ".config/systemd/user/dbus.service.d/slow.conf"
    bare.write(drop_in, "[Service]\nExecStartPost=/bin/sleep 1\n")
    bare.systemctl("daemon-reload")
    bare.systemctl("stop", "dbus.service")
    return bare


def test_install_waits_for_the_manager_to_join_the_bus(slow_bus):
    slow_bus.ctl("install")
    assert slow_bus.json("bg", "start", "--wait", "true")["unit"]


def test_doctor_waits_for_it_too(slow_bus):
    checks = slow_bus.json("doctor", check=False)["checks"]
    assert [check["status"] for check in checks if check["name"] == "bus"] == ["ok"]


def test_a_detached_hub_waits_for_it_rather_than_choose_the_direct_launcher(slow_bus):
    slow_bus.ctl("ls")
    assert slow_bus.json("daemon", "status")["launcher"] == "systemd"


def test_install_starts_a_bus_that_was_installed_after_the_manager_started(bare):
    bare.systemctl("mask", "--now", "dbus.socket", "dbus.service")
    bare.run("sh", "-c", 'rm .config/systemd/user/dbus.* "$XDG_RUNTIME_DIR/bus"')
    bare.ctl("install")
    assert bare.json("bg", "start", "--wait", "true")["unit"]
