"""`acpmuxctl install`."""

from argparse import Namespace

from acpmuxctl.console import console
from acpmuxctl.host import manager, units
from acpmuxctl.host.ownership import require_person_and_default_home
from acpmuxd.common import paths


def _enable_linger() -> bool:
    return (
        manager.lingers()
        or manager.run("loginctl", "--no-ask-password", "enable-linger").returncode == 0
    )


def run(_: Namespace) -> None:
    require_person_and_default_home()
    manager.require_manager()
    units.require_utf8_places()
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
