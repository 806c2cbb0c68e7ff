"""Finds the files in and around a folder that give Claude Code settings and instructions."""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

import orjson

from acpmuxd.agents.repositories import folders_up_to_top
from acpmuxd.agents.trust import MAX_ENTRIES, files_under, read_regular_file
from acpmuxd.common.json_access import list_at, object_at
from acpmuxd.common.types import Json

MCP_SERVERS = ".mcp.json"
SHARED_SETTINGS = ".claude/settings.json"
LOCAL_SETTINGS = ".claude/settings.local.json"
EXTENSIONS = tuple(
    f".claude/{name}"
    for name in ("agents", "commands", "output-styles", "routines", "skills", "workflows")
)
SCHEDULE = ".claude/scheduled_tasks.json"
INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules")

_MAX_FILE_BYTES = 2**20
_MAX_INSTRUCTION_FILES = 200
_MAX_SEARCHED_FOLDERS = 300
_MAX_NAMED_BELOW = 5
_MAX_RULES_CHARACTERS = 24_000
"""The rules of one kind must fit into one argument."""
_IMPORT = re.compile(r"@((?:\\ |[^\s#\0])+)")


def read_json(path: Path, limit: int = _MAX_FILE_BYTES) -> Json:
    """Returns a file's JSON object, or an empty object if the file cannot be read as one."""
    with suppress(OSError, orjson.JSONDecodeError):
        return object_at(orjson.loads(read_regular_file(path, limit)))
    return {}


def settings_of(folder: Path) -> list[Path]:
    """Returns the files that could run a command or widen a permission for a start in `folder`."""
    in_repository = folders_up_to_top(folder)
    paths = [folder / SHARED_SETTINGS, folder / SCHEDULE]
    paths += [above / LOCAL_SETTINGS for above in in_repository]
    paths += [above / name for above in in_repository for name in EXTENSIONS]
    paths += [above / MCP_SERVERS for above in (folder, *folder.parents)]
    return list(filter(os.path.lexists, paths))


def instructions_of(folder: Path) -> list[Path]:
    """Returns the instruction files that Claude Code would load at a start in `folder`."""
    names = (*INSTRUCTIONS, "CLAUDE.local.md")
    paths = [above / name for above in (folder, *folder.parents) for name in names]
    found = list(filter(os.path.lexists, paths))
    others = [above / "AGENTS.md" for above in folders_up_to_top(folder)]
    return found or list(filter(os.path.lexists, others))


def instructions_below(folder: Path) -> list[Path]:
    """Returns the first few CLAUDE.md files in subfolders, nearest first."""
    folders = [folder]
    for each in folders:
        with suppress(OSError), os.scandir(each) as entries:
            folders += sorted(
                each / entry.name
                for entry in islice(entries, MAX_ENTRIES)
                if entry.is_dir(follow_symlinks=False)
                and not entry.name.startswith((".", "node_modules"))
            )
        if len(folders) > _MAX_SEARCHED_FOLDERS:
            break
    paths = (each / "CLAUDE.md" for each in folders[1:_MAX_SEARCHED_FOLDERS])
    return list(islice(filter(os.path.lexists, paths), _MAX_NAMED_BELOW))


def _folder_settings(folder: Path) -> list[Json]:
    return [read_json(folder / name) for name in (SHARED_SETTINGS, LOCAL_SETTINGS)]


def permission_list(folder: Path, key: str) -> list[str]:
    """Returns a list from the folder's `permissions` settings, such as its `deny` rules."""
    rules, room = [], _MAX_RULES_CHARACTERS
    for settings in _folder_settings(folder):
        for rule in list_at(settings, "permissions", key):
            if isinstance(rule, str) and rule.isprintable() and len(rule) < room:
                rules.append(rule)
                room -= len(rule) + 1
    return rules


def instructions_are_safe(folder: Path, top: Path, private_paths: tuple[str, ...]) -> bool:
    """True if `--add-dir` would load only text, and only from inside `top`.

    Claude Code follows links out of the folder, and may take plugins from an added one.
    """
    plugin_keys = ("enabledPlugins", "extraKnownMarketplaces")
    if any(key in settings for settings in _folder_settings(folder) for key in plugin_keys):
        return False
    try:
        files = list(files_under(folder / name for name in INSTRUCTIONS))
        for file in files:
            real = Path(os.path.realpath(file))
            is_foreign = not real.is_relative_to(top) or any(
                map(real.is_relative_to, private_paths)
            )
            if is_foreign or len(files) > _MAX_INSTRUCTION_FILES:
                return False
            files += _imports(top, file, real) - set(files)
    except OSError:
        return False
    return True


def _imports(folder: Path, file: Path, real: Path) -> set[Path]:
    """Returns the files that `file` names with `@`. Claude Code refuses those outside `folder`."""
    names = set(_IMPORT.findall(os.fsdecode(read_regular_file(real, _MAX_FILE_BYTES // 4))))
    paths = {
        Path(os.path.normpath(base / os.path.expanduser(name.replace("\\ ", " "))))
        for name in names
        for base in (file.parent, real.parent)
    }
    return {path for path in paths if path.is_relative_to(folder) and os.path.isfile(path)}
