"""The folder and environment that a new chat or task gets from the process that creates it."""

import os

from acpmuxctl.failure import Failure
from acpmuxctl.wire import Json, ensure_meta

BRIDGE_ENVIRONMENT = "login"
"""As the `env` of `_acpmux/start`, asks the bridge on the hub's host to put in its own."""


def os_string(value: str) -> str | Json:
    """Encodes an argument or variable for JSON, byte for byte: as base64 if it is not UTF-8."""
    raw = os.fsencode(value)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        from binascii import b2a_base64

        return {"base64": b2a_base64(raw, newline=False).decode()}


def environment() -> Json:
    return {
        name: os_string(value) for name, value in os.environ.items() if name and name.isprintable()
    }


def folder(wanted: str | None) -> str:
    try:
        path = os.path.abspath(os.path.expanduser(wanted or "."))
        return os.fsencode(path).decode()
    except FileNotFoundError:
        problem = "the current folder no longer exists"
    except UnicodeError:
        problem = "the folder's name is not UTF-8"
    raise Failure("client.bad_folder", problem, "Give another with --cwd.")


def add_login_defaults(method: str, params: Json, *, by_person: bool) -> None:
    """Adds this login's folder and environment to a bridged request that gives none."""
    if method == "_acpmux/start" and params.get("env") == BRIDGE_ENVIRONMENT:
        params["env"] = environment()
    if method not in ("session/new", "_acpmux/bg/start"):
        return
    if isinstance(cwd := params.get("cwd"), str | None):
        params["cwd"] = folder(cwd)
    if method == "_acpmux/bg/start" or by_person:
        fields = ensure_meta(params) if method == "session/new" else params
        if fields.get("env") is None:
            fields["env"] = environment()
