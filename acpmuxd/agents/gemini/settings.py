"""Reads Gemini CLI's settings files, its record of trusted folders and its command line."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acpmuxd.agents import project_files
from acpmuxd.agents.trust import read_regular_file
from acpmuxd.common.json_access import at, object_at
from acpmuxd.common.types import Json

SYSTEM_FOLDER = Path("/etc/gemini-cli")

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.S)


@dataclass(slots=True, frozen=True)
class Settings:
    """The settings that a Gemini CLI process will have."""

    argv: list[str]
    files: list[Json]
    """The contents of its settings files. A later file overrides an earlier."""

    def strings(self, *key: str, flag: str = "") -> list[str]:
        """Returns a list setting: from `flag` if that is given, else from the last file with it."""
        lists: list[Any] = [at(file, *key) for file in self.files]
        chosen = next((each for each in reversed(lists) if isinstance(each, list)), [])
        return self.flag_values(flag) or [each for each in chosen if isinstance(each, str)]

    def paths(self, key: str, flag: str) -> list[str]:
        """Returns a list of policy paths. Unlike other lists, these add up over the files."""
        in_files = (path for file in self.files for path in Settings([], [file]).strings(key))
        return self.flag_values(flag) or list(dict.fromkeys(in_files))

    def flag_values(self, flag: str) -> list[str]:
        """Returns the values of a flag that may be repeated, and hold several between commas."""
        values = []
        for word, following in zip(self.argv, [*self.argv, ""][1:], strict=True):
            name, equals, value = word.partition("=")
            if flag and name == flag:
                values += (value if equals else following).split(",")
        return [value.strip() for value in values if value.strip()]

    def trusted_servers(self) -> list[str]:
        """Returns the names of the MCP servers that have `trust: true`."""
        servers: Json = {}
        for file in self.files:
            servers |= object_at(file, "mcpServers")
        return [name for name, server in servers.items() if at(server, "trust")]


def home(env: dict[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or project_files.home(env))


def of_user(env: dict[str, str]) -> Json:
    return _read(home(env) / ".gemini/settings.json")


def load(argv: list[str], env: dict[str, str], trusted_folder: str | None) -> Settings:
    """Reads every settings file. A project's file counts only in a trusted folder."""
    system = Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or SYSTEM_FOLDER / "settings.json")
    defaults = env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.parent / "system-defaults.json"
    project = _read(Path(trusted_folder, ".gemini/settings.json")) if trusted_folder else {}
    return Settings(argv, [_read(Path(defaults)), of_user(env), project, _read(system)])


def recorded_trust(cwd: str, env: dict[str, str]) -> bool | None:
    """Returns whether Gemini's own record trusts the folder, or None if the record does not say."""
    if at(of_user(env), "security", "folderTrust", "enabled") is False:
        return True
    record = env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home(env) / ".gemini/trustedFolders.json"
    levels = _read(Path(record))
    for path in sorted(levels, key=len, reverse=True):
        covered = os.path.dirname(path) if levels[path] == "TRUST_PARENT" else path
        if os.path.isabs(covered) and Path(cwd).resolve().is_relative_to(Path(covered).resolve()):
            return levels[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return None


def _read(path: Path) -> Json:
    """Reads a file of JSON with comments. Gemini itself refuses to start on a broken file."""
    try:
        text = read_regular_file(path).decode(errors="replace")
        value = json.loads(_STRING_OR_COMMENT.sub(lambda match: match[1] or "", text))
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
