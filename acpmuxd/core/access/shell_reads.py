"""Whether a shell line plainly only reads files, none of them the hub's own.

Anything that this cannot see through, such as a variable or a wildcard, does not count as plain.
"""

import re
import shlex

from acpmuxd.core.access.call_paths import FileSystem, reaches_private_files

MAX_CHARACTERS = 4000

_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"(?:[^"$`\\]|\\[^\n$`])*")++"""
_COMMAND = re.compile(rf"[ \t]*({_WORD}(?:[ \t]+(?!2>){_WORD})*)(?: 2>(?:/dev/null|&1))?[ \t]*")
_SEPARATOR = re.compile(r"&&|\|\|?|;|\n|$")
# For each program, the arguments with which it runs another, or reads files that it is not given.
_UNSAFE = {
    **dict.fromkeys(("cat", "head", "tail", "nl", "ls", "pwd", "echo", "true", "stat"), r"(?!)"),
    "wc": r"--f",
    "grep": r"-[^-]*R|--der",
    "rg": r"-[^-]*[Lz]|--(follow|pre|hostname-bin|search-zip)",
    "find": r"-(exec|ok|delete|fprint|fls|files0)",
    "git": r"--(ext|textc|output|no-index|show-sig)",
    "sed": r"-(?!n$)",
}
_SEARCHES_ITS_FOLDER = ("grep", "rg", "git")
_GIT_READS = ("status", "diff", "log", "show", "ls-files", "rev-parse")
_SED_PRINTS = re.compile(r"(\d+(,(\d+|\$))?p;? ?)+")


def is_plain_read(files: FileSystem, folder: str, line: str, git_is_safe: bool = True) -> bool:
    commands = _split(line.strip()) if len(line) <= MAX_CHARACTERS else None
    return commands is not None and all(
        _only_reads(argv)
        and (git_is_safe or argv[0] != "git")
        and not any(reaches_private_files(files, folder, path) for path in _possible_paths(argv))
        for argv in commands
    )


def _split(line: str) -> list[list[str]] | None:
    commands, position = [], 0
    while position < len(line):
        command = _COMMAND.match(line, position)
        if not command or not (separator := _SEPARATOR.match(line, command.end())):
            return None
        commands.append(shlex.split(command[1]))
        position = separator.end()
    return commands


def _only_reads(argv: list[str]) -> bool:
    program, *arguments = argv
    if program not in _UNSAFE or any(re.match(_UNSAFE[program], word) for word in arguments):
        return False
    if program == "sed":
        return len(argv) > 2 and argv[1] == "-n" and bool(_SED_PRINTS.fullmatch(argv[2]))
    return program != "git" or (len(argv) > 1 and argv[1] in _GIT_READS)


def _possible_paths(argv: list[str]) -> set[str]:
    paths = {"."} if argv[0] in _SEARCHES_ITS_FOLDER else set()
    for word in argv[1:]:
        paths.add(word)
        if word.startswith("--"):
            paths.add(word.partition("=")[2])
        elif word.startswith("-"):  # A value may follow any of its letters.
            letters = len(word) - len(re.sub(r"^-\w*", "", word))
            paths.update(word[start:] for start in range(2, letters + 1))
    return paths - {""}
