"""Commands that Claude Code takes for read-only and runs unasked, but that are not harmless.

Git runs the programs that a repository's config names. A search, a wildcard or a link can lead to
the hub's own files, which hold every chat's environment.
"""

import os.path
import re
import shlex
from contextlib import suppress
from itertools import pairwise

from acpmuxd.agents.claude.link import Link
from acpmuxd.core.access.call_paths import MAX_PATHS, FileSystem, may_read_private_files

_MAX_COMMAND_CHARACTERS = 64 * 1024
_PLAIN_COMMAND = re.compile(r"""[\w ./=:@%+,'"-]*""")
_READ_NO_FILE = ("echo", "ls", "pwd")
_READ_ONLY_NAMED_FILES = ("cat", "head", "tail", "wc")
_GIT = re.compile(r"\b(git|gh)\b")
_FOLLOWS_LINKS = {
    "grep": r"-\w*R.*|--der.*",
    "egrep": r"-\w*R.*|--der.*",
    "fgrep": r"-\w*R.*|--der.*",
    "rg": r"-\w*L.*|--follow",
    "find": r"-L|-follow",
    "diff": r"-\w*r.*|--rec.*",
}
"""By program, the arguments with which it reads through links that the command does not name."""
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*+\"""", re.S)
_WILDCARDS = re.compile(r"[*?\[{](?:.*[*?\]}])?", re.S)


def reaches_private_files(link: Link, paths: list[str]) -> bool:
    files = FileSystem(link.setup.real_path, link.setup.private_paths)
    read = {"kind": "read", "locations": [{"path": path} for path in paths]}
    return may_read_private_files(files, link.state.cwd or link.setup.cwd, read)


def is_risky(link: Link, command: str) -> bool:
    if len(command) > _MAX_COMMAND_CHARACTERS or "\0" in command:
        return True
    words, state = _words(command), link.state
    # Only the repository of the chat's own folder was looked at.
    has_moved = link.setup.real_path(link.setup.cwd) != state.cwd
    git_is_unsafe = state.git_is_unsafe or (has_moved and not state.folder_is_trusted)
    if git_is_unsafe and any(map(_GIT.search, words)):
        return True
    return _may_read_private_files(link, command, words)


def _may_read_private_files(link: Link, command: str, words: list[str]) -> bool:
    is_plain, program = _PLAIN_COMMAND.fullmatch(command), "".join(words[:1])
    if is_plain and program in _READ_NO_FILE:
        return False
    if _follows_links(words):
        return True
    paths = [_as_path(word) for word in words if "\n" not in word]
    if reaches_private_files(link, [link.setup.cwd, *link.state.added_folders]):
        if not is_plain or any(word[:1] == "-" and "/" in word for word in words):
            return True
        paths += ["."] * (program not in _READ_ONLY_NAMED_FILES)
    if "cd" in words:
        folder = "".join(words[words.index("cd") + 1 :][:1])
        paths += [os.path.join(_as_path(folder), path) for path in paths]
    if _WILDCARDS.search(_QUOTED.sub("", command)):
        matches = _expand(link, [path for path in paths if _WILDCARDS.search(path)])
        if matches is None:
            return True
        paths += matches
    return reaches_private_files(link, paths)


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:  # Such as an apostrophe in a here-document.
        return re.sub(r"""['"\\]""", "", command).split()


def _follows_links(words: list[str]) -> bool:
    programs = {word for before, word in pairwise(["", *words]) if before != "git"}
    return any(
        re.fullmatch(_FOLLOWS_LINKS[program], word)
        for program in programs & _FOLLOWS_LINKS.keys()
        for word in words
    )


def _as_path(word: str) -> str:
    path = re.sub(r"^\$(HOME|\{HOME\})", "~", word.rpartition("=")[2])
    return os.path.expanduser(path) if path == "~" or path.startswith("~/") else path


def _expand(link: Link, patterns: list[str]) -> list[str] | None:
    """At least the paths that the patterns match, or None if they are too many to look at."""
    found: list[str] = []
    for pattern in patterns:
        if "**" in pattern:
            return None
        paths = ["/" if pattern.startswith("/") else link.state.cwd or link.setup.cwd]
        for part in pattern.split("/"):
            paths = [
                os.path.join(path, name) for path in paths for name in _match(link, path, part)
            ]
            found += paths * bool(_WILDCARDS.search(part))
            if len(found) > MAX_PATHS:
                return None
        found += paths
    return found


def _match(link: Link, folder: str, part: str) -> list[str]:
    if (wildcards := _WILDCARDS.search(part)) is None:
        return [part]
    start, end = part[: wildcards.start()], part[wildcards.end() :]
    with suppress(OSError):
        names = link.setup.list_folder(folder)
        return [name for name in names if name.startswith(start) and name.endswith(end)]
    return []
