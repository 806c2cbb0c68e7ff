"""The hub's remedies, as they must be typed on this side of `-H`."""

import re

_ON_ITS_HOST = ("doctor", "install", "uninstall")


def command_prefix(host: str | None) -> str:
    return f"acpmuxctl -H {_quoted(host)}" if host else "acpmuxctl"


def _quoted(host: str) -> str:
    """Brackets are the only characters of a host's name that mean something to a shell."""
    return f"'{host}'" if "[" in host else host


def for_host(text: str, host: str | None, count: int = 0) -> str:
    """With `count`, only so many commands: the rest may be an agent's words."""
    if host is None:
        return text

    def aimed(command: re.Match[str]) -> str:
        if command[1] in _ON_ITS_HOST:
            return f"ssh {_quoted(host)} {command[0]}"
        return f"{command_prefix(host)} {command[1]}"

    commands = "|".join((*_ON_ITS_HOST, "bg|daemon|ensure|last|ls|new|pending|send|session"))
    return re.sub(rf"\bacpmuxctl ({commands})\b", aimed, text, count=count)
