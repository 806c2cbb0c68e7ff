"""Where the socket, the state and the config are.

The client imports this on every run, so it uses `os.path` and nothing slower to import.
"""

import os
import stat

_URL = "file://"


def _xdg(variable: str, default: str) -> str:
    value = os.environ.get(variable, "")
    return value if os.path.isabs(value) else os.path.expanduser(default)


def _home() -> str | None:
    home = os.environ.get("ACPMUX_HOME")
    return os.path.abspath(home) if home else None


def runtime_dir() -> str:
    """Returns the user's runtime folder, even where cron or sudo leave out its variable."""
    return _xdg("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")


def state_dir() -> str:
    return _home() or os.path.join(_xdg("XDG_STATE_HOME", "~/.local/state"), "acpmux")


def config_home() -> str:
    return _xdg("XDG_CONFIG_HOME", "~/.config")


def config_file() -> str:
    return os.path.join(_home() or os.path.join(config_home(), "acpmux"), "config.toml")


def unit_socket() -> str:
    """Returns the path that acpmux.socket listens on."""
    return os.path.join(runtime_dir(), "acpmux", "acpmux.sock")


def state_socket() -> str:
    """Returns the socket's path in the state folder.

    It is used with ACPMUX_HOME, and where there is no runtime folder: in a container, or under cron
    with nobody logged in.
    """
    return os.path.join(state_dir(), "acpmux.sock")


def is_socket(path: str) -> bool:
    """True if the path is a socket itself, not a link to one."""
    try:
        return stat.S_ISSOCK(os.lstat(path).st_mode)
    except OSError:
        return False


def is_utf8(path: str) -> bool:
    return path.encode(errors="replace").decode() == path


def to_address(path: str) -> str:
    """Returns a socket's path as text for JSON: the path, or a file URL if it is not UTF-8."""
    if is_utf8(path):
        return path
    plain = (chr(byte) if 37 < byte < 127 else f"%{byte:02X}" for byte in os.fsencode(path))
    return _URL + "".join(plain)


def from_address(address: str) -> str:
    if not address.startswith(_URL):
        return os.path.abspath(address)
    from urllib.parse import unquote_to_bytes

    return os.fsdecode(unquote_to_bytes(address.removeprefix(_URL)))


def socket_path() -> str:
    if override := os.environ.get("ACPMUX_SOCKET"):
        return from_address(override)
    # A hub that was started with no runtime folder is still found once a login has made one.
    if _home() or is_socket(state_socket()) or not os.access(runtime_dir(), os.W_OK):
        return state_socket()
    return unit_socket()
