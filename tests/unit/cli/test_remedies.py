"""Another host's hints, as they read on this side of `-H`."""

import pytest

from acpmuxctl.remedies import for_host


@pytest.mark.parametrize(
    ("hint", "shown"),
    [
        ("Then: acpmuxctl session start a", "Then: acpmuxctl -H far session start a"),
        ("See `acpmuxctl doctor`.", "See `ssh far acpmuxctl doctor`."),
        ("Run `acpmuxctl install`.", "Run `ssh far acpmuxctl install`."),
        ("Run `acpmuxctl uninstall`.", "Run `ssh far acpmuxctl uninstall`."),
        ("there is no chat mv", "there is no chat mv"),
    ],
)
def test_our_own_commands_are_aimed_at_the_host(hint, shown):
    assert (for_host(hint, "far"), for_host(hint, None)) == (shown, hint)


@pytest.mark.parametrize(
    "hint",
    [
        "Name a folder that has room: df -h /srv",
        "Make sure that it is yours, then: chmod u+rw /db",
        "To find it: lslocks -u | grep acpmux.db",
        "See why with: sudo dmesg",
        "Check your quota, and `sudo dmesg` for faults.",
        "See `journalctl ACPMUX_EVENT=fault`.",
        "Move the log away: mv a b",
        "Start the bus with `systemctl --user start dbus.socket`.",
        "To prevent that: loginctl enable-linger",
        "Install it with: npm install -g opencode-ai",
        "Run `claude update`.",
    ],
)
def test_a_hint_that_names_another_program_names_the_host(hint):
    assert (for_host(hint, "far"), for_host(hint, None)) == (f"On far: {hint}", hint)
