"""The checks of `doctor`. Each finding that is not `ok` has a remedy."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from acpmuxctl.failure import Failure
from acpmuxctl.host import manager, units
from acpmuxctl.output.table import memory
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json
from acpmuxd import __version__
from acpmuxd.common import paths

Status = Literal["ok", "warning", "failed"]

_HUB_TIMEOUT_SECS = 20
_LOW_DISK_BYTES = 256 * 2**20
_DELEGATE = (
    "Boot with cgroup v2, and run `sudo systemctl edit user@.service` to add "
    "`Delegate=cpu memory pids` under [Service]. It applies after a reboot."
)


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    detail: str
    remedy: str | None = None


def _failed(name: str, failure: Failure, status: Status = "failed") -> Finding:
    return Finding(name, status, failure.message, failure.hint)


def _required(name: str, require: Callable[[], object], good: str) -> Finding:
    try:
        require()
    except Failure as failure:
        return _failed(name, failure)
    return Finding(name, "ok", good)


def _linger() -> Finding:
    if manager.lingers():
        return Finding("linger", "ok", "agents and tasks outlive your logout")
    remedy = f"Run `{manager.linger_command()}`."
    return Finding("linger", "failed", "agents and tasks end at your last logout", remedy)


def _units() -> Finding:
    for unit in (units.SOCKET, units.SERVICE):
        if (state := manager.show("UnitFileState", unit) or "not installed") != "enabled":
            unmask = f"systemctl --user unmask {unit} && " if "masked" in state else ""
            detail = f"{unit} is {state}, so no hub starts after a reboot"
            return Finding("units", "failed", detail, f"Run `{unmask}acpmuxctl install`.")
    return Finding("units", "ok", f"enabled, from {manager.show('FragmentPath', units.SERVICE)}")


def _controllers() -> Finding:
    path = Path(f"/sys/fs/cgroup{manager.show('ControlGroup')}/cgroup.controllers")
    controllers = path.read_text().split() if path.exists() else []
    if "memory" in controllers:
        return Finding("cgroup", "ok", f"controllers: {' '.join(controllers)}")
    detail = "the manager has no memory controller, so --memory-max is refused"
    return Finding("cgroup", "warning", detail, _DELEGATE)


def _systemd() -> Iterator[Finding]:
    try:
        yield Finding("manager", "ok", f"systemd {manager.require_manager()}")
    except Failure as failure:
        yield _failed("manager", failure, "failed" if manager.host_runs_systemd() else "warning")
        return
    yield (bus := _required("bus", manager.require_bus, "the manager is on the user bus"))
    if bus.status == "ok":
        good = "this install can start transient units"
        yield _required("python", manager.require_transient_units, good)
    yield _linger()
    if not (os.environ.get("ACPMUX_HOME") or os.environ.get("ACPMUX_SOCKET")):
        yield _units()
    yield _controllers()


def _disk() -> Finding:
    state = Path(paths.state_dir())
    folder = next(place for place in (state, *state.parents) if os.path.exists(place))
    quoted = shlex.quote(str(folder))
    if not os.access(folder, os.W_OK):
        remedy = f"Run `sudo chown -R {manager.user_name()} {quoted} && chmod u+w {quoted}`."
        return Finding("disk", "failed", f"{folder} cannot be written", remedy)
    free = shutil.disk_usage(folder).free
    detail = f"{memory(free)} free for {state}"
    if free >= _LOW_DISK_BYTES:
        return Finding("disk", "ok", detail)
    remedy = "Make room there. `acpmuxctl session stop NAME --purge` deletes a chat and its tasks."
    return Finding("disk", "failed", detail, remedy)


def _harness(name: str, harness: Json, hub: Json) -> Finding:
    check = f"harness {name}"
    if found := shutil.which(harness["program"]):
        return Finding(check, "ok", found)
    is_default = name == hub["defaultHarness"]
    hint, config = harness["installHint"], hub["configFile"]
    remedy = f"Run `{hint}`" if hint else f"Install it, or fix [harness.{name}] in {config}"
    remedy += f", or set another default_harness in {config}." if is_default else "."
    status: Status = "failed" if is_default or not harness["builtIn"] else "warning"
    return Finding(check, status, f"{harness['program']} is not on your PATH", remedy)


def _launcher(hub: Json) -> Finding:
    detail = f"{hub['launcher']}: {hub['launcherReason']}"
    if hub["launcher"] != "unavailable":
        return Finding("launcher", "ok", detail)
    remedy = "Fix what failed above, then run `acpmuxctl daemon stop` for a new hub."
    return Finding("launcher", "failed", detail, remedy)


def _hub() -> Iterator[Finding]:
    try:
        with Client(timeout=_HUB_TIMEOUT_SECS) as client:
            hub = client.call("_acpmux/status", {})
    except Failure as failure:
        if failure.reason == "wait.timeout":
            detail = f"no answer at {paths.socket_path()} in {_HUB_TIMEOUT_SECS} s"
            remedy = "See `journalctl --user-unit acpmux.service`; run `acpmuxctl install`."
            yield Finding("socket", "failed", detail, remedy)
        else:
            yield _failed("config" if failure.reason == "config.invalid" else "socket", failure)
        return
    detail = f"acpmuxd {hub['version']} (pid {hub['pid']}) answers at {hub['socket']}"
    if hub["version"] == __version__:
        yield Finding("socket", "ok", detail)
    else:
        remedy = "Run `acpmuxctl install`. Agents and tasks run on."
        yield Finding("socket", "warning", f"{detail}; this client is {__version__}", remedy)
    yield _launcher(hub)
    if hub["configError"]:
        remedy = "Edit the file, then check it with `acpmuxctl daemon reload`."
        yield Finding("config", "failed", hub["configError"], remedy)
        return
    absent = "" if os.path.exists(hub["configFile"]) else " is absent: defaults apply"
    yield Finding("config", "ok", hub["configFile"] + absent)
    for name, harness in hub["harnesses"].items():
        yield _harness(name, harness, hub)


def _journal() -> Finding:
    if manager.run("journalctl", "--quiet", "--lines=1", f"_UID={os.getuid()}").stdout:
        return Finding("journal", "ok", "read it with `journalctl --user-unit acpmux.service`")
    remedy = f"Run `sudo usermod -aG systemd-journal {manager.user_name()}`, and log in again."
    return Finding("journal", "warning", "you cannot read your own journal entries", remedy)


def findings() -> Iterator[Finding]:
    yield from _systemd()
    yield _disk()
    if manager.host_runs_systemd():
        yield _journal()
    yield from _hub()
