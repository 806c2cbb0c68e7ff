"""Finds the paths that a tool call reaches, and judges them for a policy."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

from acpmuxd.common.types import Json

MAX_PATHS = 2000
"""The most paths to resolve for one call, as each reads the disk. With more, the person decides."""

_URI = re.compile(r"[A-Za-z][\w+.-]*:/")
_FILE_URI = re.compile(r"file:(?://[^/]*)?", re.I)
_PATH_ARGUMENT = re.compile("path|file|dir|folder|cwd|glob|include", re.I)
_WILDCARD = re.compile(r"[^/]*[*?\[{].*", re.S)
_UNHIDDEN_SETTINGS = ("opencode.json", "opencode.jsonc")


@dataclass(slots=True, frozen=True)
class FileSystem:
    """What the rules may know of the disk."""

    real_path: Callable[[str], str]
    """Resolves the symbolic links in an absolute path."""
    private_paths: tuple[str, ...]
    """The hub's state and config, resolved. They hold every chat's environment."""


def paths_in(call: Json) -> list[str]:
    """Returns the paths in an ACP tool call's locations and diffs."""
    parts = [*(call.get("locations") or ()), *(call.get("content") or ())]
    return list(dict.fromkeys(str(part["path"]) for part in parts if "path" in part))


def path_arguments(call: Json) -> list[str]:
    """Returns the texts in `rawInput` whose names say that they are paths."""
    arguments = call.get("rawInput")
    return [
        text
        for name, value in (arguments.items() if isinstance(arguments, dict) else ())
        if _PATH_ARGUMENT.search(name)
        for text in (value if isinstance(value, list) else [value])
        if isinstance(text, str)
    ]


def edits_only_project_files(files: FileSystem, folder: str, edit: Json) -> bool:
    """True if the edit names its paths, and each is an unhidden file inside `folder`."""
    paths = paths_in(edit)
    fewest = 2 if edit["kind"] == "move" else 1
    return fewest <= len(paths) <= MAX_PATHS and all(
        _is_project_file(files, folder, path) for path in paths
    )


def may_read_private_files(files: FileSystem, folder: str, read: Json) -> bool:
    """True if a read or search may reach the hub's own files.

    A call that names no path is judged by its title, and a search also by the chat's folder.
    """
    paths = paths_in(read) + path_arguments(read)
    if not paths:
        words = re.findall(r"[^\s'\"`]+", str(read.get("title") or ""))
        paths = [word for word in words if "/" in word] + ["."] * (read["kind"] == "search")
    return len(paths) > MAX_PATHS or any(
        reaches_private_files(files, folder, _as_plain_path(path)) for path in paths
    )


def _as_plain_path(path: str) -> str:
    """Returns a file URI's path, or the folder that a pattern searches."""
    if scheme := _FILE_URI.match(path):
        path = unquote(path[scheme.end() :])
    return "/" if ".." in "".join(_WILDCARD.findall(path)) else folder_searched_by(path)


def folder_searched_by(pattern: str) -> str:
    """Returns a path up to its first part that has a wildcard."""
    return _WILDCARD.sub("", pattern)


def _cannot_be_resolved(path: str) -> bool:
    """True for an invalid path, or one in `~`: the agent's home need not be the hub's."""
    return path.startswith("~") or "\0" in path


def reaches_private_files(files: FileSystem, folder: str, path: str, recurses: bool = True) -> bool:
    """True if the path is among the hub's files or, for a read that `recurses`, above them."""
    if _cannot_be_resolved(path):
        return True
    written = PurePosixPath(folder, path)
    real = PurePosixPath(files.real_path(str(written)))
    # /proc shows each process's environment and open files, and `self` there is not the hub.
    return "proc" in (*written.parts[1:2], *real.parts[1:2]) or any(
        real.is_relative_to(private) or (recurses and PurePosixPath(private).is_relative_to(real))
        for private in files.private_paths
    )


def _is_project_file(files: FileSystem, folder: str, path: str) -> bool:
    """True if the path lies in the folder both as it is written and with its links resolved."""
    if _URI.match(path) or reaches_private_files(files, folder, path):
        return False
    written, real_folder = PurePosixPath(folder, path), files.real_path(folder)
    real = PurePosixPath(files.real_path(str(written)))
    return _is_plain_file_in(real_folder, real) and (
        _is_plain_file_in(folder, written) or _is_plain_file_in(real_folder, written)
    )


def _is_plain_file_in(folder: str, path: PurePosixPath) -> bool:
    """True if the path is inside the folder, and neither hidden nor an agent's settings.

    Such files hold git's hooks and the agents' own rules, so an edit there runs commands.
    """
    parts = path.relative_to(folder).parts if path.is_relative_to(folder) else ()
    return bool(parts) and not any(p.startswith(".") or p in _UNHIDDEN_SETTINGS for p in parts)
