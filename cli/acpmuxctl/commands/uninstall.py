"""`acpmuxctl uninstall`."""

from argparse import Namespace

from acpmuxctl.console import console
from acpmuxctl.host import manager, units
from acpmuxctl.host.ownership import require_person_and_default_home
from acpmuxd.common import paths


def run(_: Namespace) -> None:
    require_person_and_default_home()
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
