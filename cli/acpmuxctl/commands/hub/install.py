"""`acpmuxctl install` and `uninstall`: the hub's systemd user units."""

import os
from argparse import Namespace

from acpmuxctl.failure import Failure
from acpmuxctl.host import manager, units
from acpmuxctl.output.console import console
from acpmuxctl.rpc.connection import inside_chat
from acpmuxd.common import paths


def _require_person_and_default_home() -> None:
    """Refuses an agent, or another hub's home. The hub is not asked: its units may be broken."""
    if inside_chat():
        raise Failure(
            "caller.not_allowed",
            "an agent may not change the hub's units",
            "Ask the person to run it from their own terminal.",
        )
    for name in ("ACPMUX_HOME", "ACPMUX_SOCKET"):
        if os.environ.get(name):
            raise Failure(
                "host.other_home",
                f"the units serve the default hub only, and {name} names another",
                f"Run `unset {name}` first. That other hub needs no units.",
            )


def _enable_linger() -> bool:
    return (
        manager.lingers()
        or manager.run("loginctl", "--no-ask-password", "enable-linger").returncode == 0
    )


def install(_: Namespace) -> None:
    _require_person_and_default_home()
    manager.require_manager()
    units.require_utf8_xdg_folders()
    manager.start_bus()
    manager.require_bus()
    manager.require_transient_units()

    hub_ran = paths.is_socket(paths.socket_path())
    units.write(units.user_folder())
    manager.systemctl("reenable", units.SERVICE)
    # The service takes over from a detached hub. Where none ran, the first client starts it.
    manager.systemctl(*(("restart", units.SERVICE) if hub_ran else ("start", units.SOCKET)))
    lingers = _enable_linger()

    service = manager.show("FragmentPath", units.SERVICE)
    lines = [f"Enabled {service}.", f"acpmux.socket listens at {paths.unit_socket()}."]
    if hub_ran:
        lines.append("The service has started the hub anew. Agents and tasks run on.")
    lines.append(
        "Linger is on: agents and tasks outlive your logout, and the hub starts at boot."
        if lingers
        else f"Agents and tasks end at your last logout until you run: {manager.linger_command()}"
    )
    result = {"service": service, "socket": paths.unit_socket(), "linger": lingers}
    console.result(result, "\n".join(lines))


def uninstall(_: Namespace) -> None:
    _require_person_and_default_home()
    manager.require_manager()
    installed = manager.show("LoadState", units.SERVICE) != "not-found"
    if installed:
        manager.systemctl("disable", "--now", units.SOCKET, units.SERVICE)
    units.remove(units.user_folder())
    manager.systemctl("daemon-reload")
    console.result(
        {"removed": installed, "stateDir": paths.state_dir()},
        "Stopped and disabled the units. Agents and tasks run on.\n"
        f"Chats and tasks are kept in {paths.state_dir()}."
        if installed
        else "The units are not installed.",
    )
