"""Rewrites the commands in a hub's hints, so that they are right on this side of `-H`."""

import re

_LOCAL_COMMANDS = ("doctor", "install", "uninstall")
_REMOTE_COMMANDS = (
    *("bg", "daemon", "ensure", "last", "ls", "new", "pause", "pending", "resume", "send"),
    *("session", "usage"),
)
# A hint puts a command after a colon or in backquotes.
_OTHER_PROGRAM = (
    r"(: |`)(sudo )?"
    r"(chmod|claude (auth|update)|df|dmesg|journalctl|loginctl|lslocks|mv|npm|systemctl)( |`|$)"
)


def command_prefix(host: str | None) -> str:
    return f"acpmuxctl -H {_quoted(host)}" if host else "acpmuxctl"


def for_host(text: str, host: str | None) -> str:
    """Aims each `acpmuxctl` command at the host, and says that other programs are to run there."""
    if host is None:
        return text
    place = f"On {host}: " if re.search(_OTHER_PROGRAM, text) else ""
    return place + _aim_commands(text, host, count=0)


def command_for_host(command: str, host: str | None) -> str:
    """Aims one command at the host. Its arguments may be an agent's words, and stay as they are."""
    return command if host is None else _aim_commands(command, host, count=1)


def resume_hint(brake: str | None, chat: str, host: str | None) -> str:
    """Returns what to add to a block's reason if only `resume` ends it."""
    if brake not in ("paused", "loop"):
        return ""
    return f". To go on: {command_prefix(host)} resume {chat}"


def _aim_commands(text: str, host: str, count: int) -> str:
    def aimed(command: re.Match[str]) -> str:
        if command[1] in _LOCAL_COMMANDS:
            return f"ssh {_quoted(host)} {command[0]}"
        return f"{command_prefix(host)} {command[1]}"

    commands = "|".join(_LOCAL_COMMANDS + _REMOTE_COMMANDS)
    return re.sub(rf"\bacpmuxctl ({commands})\b", aimed, text, count=count)


def _quoted(host: str) -> str:
    """Quotes a host's name for a shell. Only brackets in such a name need it."""
    return f"'{host}'" if "[" in host else host
