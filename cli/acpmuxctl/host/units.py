"""Writes and removes the systemd unit files, fitted to this install."""

import os
import re
import shlex
import sys
from pathlib import Path

from acpmuxctl.failure import Failure
from acpmuxctl.host import manager
from acpmuxd.common import paths

SHIPPED = Path(__file__).parents[1] / "units"
SOCKET, SERVICE = "acpmux.socket", "acpmux.service"

_HEADER = "# `acpmuxctl install` overwrites this file. Change it with `systemctl --user edit`.\n"
_XDG_VARIABLES = ("XDG_STATE_HOME", "XDG_CONFIG_HOME")


def _search_path() -> list[Path]:
    return [Path(folder) for folder in shlex.split(manager.show("UnitPath"))]


def user_folder() -> Path:
    """Returns the manager's folder of user units. This login's XDG_CONFIG_HOME may differ."""
    control = next(folder for folder in _search_path() if folder.name == "user.control")
    return control.with_name("user")


def _quoted(word: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return '"' + escaped.replace("%", "%%") + '"'


def _fitted(unit: Path) -> str:
    # The colon turns off the expansion of variables.
    start = f"ExecStart={_quoted(':' + sys.executable)} -E -P -m acpmuxd"
    return re.sub(r"(?m)^ExecStart=.*$", lambda _: start, unit.read_text())


def _xdg_drop_in(folder: Path) -> Path:
    return folder / f"{SERVICE}.d" / "50-acpmux-places.conf"


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(_HEADER + text, errors="surrogateescape")
    draft.replace(path)


def require_utf8_xdg_folders() -> None:
    """Refuses an XDG folder that is not UTF-8, since systemd would drop its variable."""
    for name in _XDG_VARIABLES:
        if not paths.is_utf8(os.environ.get(name, "")):
            raise Failure(
                "host.bad_path",
                f"systemd passes on no variable that is not UTF-8, as {name} is",
                f'Give the folder a second name: ln -s "${name}" ~/.{name.lower()} && '
                f"export {name}=~/.{name.lower()}",
            )


def write(folder: Path) -> None:
    search_path = _search_path()
    for unit in SHIPPED.iterdir():
        if unit.resolve().parent in search_path:
            # A distribution's package put it there, and a copy would hide its upgrades.
            (folder / unit.name).unlink(missing_ok=True)
        else:
            _write(folder / unit.name, _fitted(unit))
    # The manager has not read this login's profile, and its hub would start on an empty folder.
    places = [name for name in _XDG_VARIABLES if os.path.isabs(os.environ.get(name, ""))]
    if places:
        settings = " ".join(_quoted(f"{name}={os.environ[name]}") for name in places)
        _write(_xdg_drop_in(folder), f"[Service]\nEnvironment={settings}\n")


def remove(folder: Path) -> None:
    """Removes the files that `write` made, and leaves the user's own drop-ins."""
    places = _xdg_drop_in(folder)
    for path in [places, *(folder / unit.name for unit in SHIPPED.iterdir())]:
        path.unlink(missing_ok=True)
    if places.parent.is_dir() and not any(places.parent.iterdir()):
        places.parent.rmdir()
