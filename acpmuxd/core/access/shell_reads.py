"""Splits a shell line into commands, and says what they read.

The splitting knows quotes, separators and redirections, and no more of the shell's grammar. A line
with anything else is searched for paths all the same, but never counts as only reading.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from acpmuxd.core.access.call_paths import (
    MAX_PATHS,
    FileSystem,
    folder_searched_by,
    reaches_private_files,
)

MAX_CHARACTERS = 64 * 1024

_QUOTED = r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(
    r"(?P<silence>[12]?>(?:&[12]| ?/dev/null)(?![^ \t\n;|&)]))"
    r"|(?P<separator>&&|\|\|?|[;\n])"
    r"|(?P<redirect>\d*[<>]+&?|&>+)"
    r"|(?P<group>[&()`])"
    # A comment, or the here-document in which agents write a commit message.
    r"""|(?P<prose>#[^\n]*|"\$\(cat <<'(?P<end>\w+)'\n(?:(?!(?P=end)\n)[^\n]*\n)*(?P=end)\n\)")"""
    rf"""|(?P<word>(?:{_QUOTED}|[^ \t\n;|&()`<>'"\\])++)"""
    r"|(?P<stray>[^ \t])",
    re.S,
)
_SIMPLE_WORD = re.compile(
    r"""(?![~^])(?:(?<![=:])~|[\w@%+=:,./^*?\[\]-]|'[^']*'|"(?:[^"$`\\]|\\[^\n$`])*")+"""
)
_WILDCARDS = re.compile(r"[*?\[{](?:.*[*?\]}])?", re.S)
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")

_NEVER, _ALWAYS = "(?!)", ""


class _Program(NamedTuple):
    """What a program that reads does besides. Each field matches the start of a word."""

    does_more: str = _NEVER
    """It writes, runs another program, or reads files that no word names."""
    recurses: str = _NEVER
    follows_links: str = _NEVER
    """It reads through links that no word names."""


_GREP = _Program(recurses=r"-\w*[rd]|--(rec|di)", follows_links=r"-\w*R|--der")
_OPEN_NO_FILE = ("basename", "df", "dirname", "echo", "ls", "pwd", "stat", "tr", "true", "which")
_PROGRAMS = {
    **dict.fromkeys((*_OPEN_NO_FILE, "cat", "cd", "cut", "head", "nl", "tail", "uniq"), _Program()),
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    **dict.fromkeys(("ack", "ag", "cp", "rsync", "tar", "zip"), _Program(_ALWAYS, _ALWAYS)),
    "diff": _Program(_ALWAYS, _ALWAYS, r"-\w*r|--rec"),
    "find": _Program(r"-(exec|ok|delete|fprint|fls|files0)", r"-(exec|ok)", r"-L|-follow"),
    "git": _Program(r"--(ext|textc|output|no-index|show-sig)", _ALWAYS),
    "rg": _Program(r"-\w*z|--(pre|hostname-bin|search-zip)", _ALWAYS, r"-\w*L|--follow"),
    "sed": _Program(r"-(?!n$)"),
    "sort": _Program(r"-\w*[oT]|--(o|co|t|f)"),
    "wc": _Program(r"--f"),
}
_READING_FORMS = {
    "git": r"(--no-pager )?((status|diff|log|show|blame|ls-files|rev-parse)( .*)?"
    r"|branch( (-[arv]+|--(all|list|remotes|show-current)))*)",
    "sed": r"-n (\d+(,(\d+|\$))?p;?)+( .*)?",
    "uniq": r"(-\w+ ?)*",
}
"""The arguments with which these programs only read, each without its own spaces."""
_PATTERN_OPTION = re.compile(r"-\w*[ef]|--(reg|file)|--?$")


class _Word(NamedTuple):
    text: str
    has_wildcard: bool = False
    """A wildcard counts only outside quotes."""


@dataclass(slots=True)
class _Line:
    commands: list[list[_Word]] = field(default_factory=list)
    is_simple: bool = True
    """The line is only words and separators, so its commands are exactly what will run."""
    is_indirect: bool = False
    """A command may get paths from a variable or from another command."""


@dataclass(slots=True)
class Reads:
    """What a shell line may read."""

    only_reads: bool = False
    reaches_private_files: bool = False
    runs_git: bool = False
    leaves_repository: bool = False
    """The line runs git in another repository than the chat's."""
    paths: set[str] = field(default_factory=set)
    """Each word as an absolute path, with wildcards expanded."""

    def is_plain(self, git_is_safe: bool) -> bool:
        """True if the line only reads, and nothing of the hub's own.

        `git_is_safe` says that the chat's repository makes git run no other program.
        """
        return self.only_reads and not (
            self.reaches_private_files or self.runs_unsafe_git(git_is_safe)
        )

    def runs_unsafe_git(self, git_is_safe: bool) -> bool:
        """True if the line runs git in a repository that could make it run another program."""
        return self.runs_git and (self.leaves_repository or not git_is_safe)


class _TooManyPaths(Exception):
    pass


def _unquote(quoted: re.Match[str]) -> str:
    text = quoted[0]
    if text[0] == '"':
        return re.sub(r'\\([$`"\\])|\\\n', r"\1", text[1:-1])
    return text[1:-1] if text[0] == "'" else text[1:].strip("\n")


def _split(text: str, home: str) -> _Line:
    line, previous = _Line(), None
    command: list[_Word] = []
    for token in _TOKEN.finditer(text):
        kind, raw = token.lastgroup, token[0]
        if kind in ("separator", "group"):
            line.commands.append(command)
            command = []
        elif kind == "word" and (plain := re.sub(_QUOTED, _unquote, raw, flags=re.S)):
            if re.match(r'~(/|$)|"?\$(HOME\b|\{HOME\})', raw):
                plain = home + re.sub(r"^(~|\$HOME|\$\{HOME\})", "", plain)
            word = _Word(plain, bool(_WILDCARDS.search(re.sub(_QUOTED, "", raw, flags=re.S))))
            if previous == "redirect":
                line.commands.append([_Word("cat"), word])
            else:
                command.append(word)
            if re.search(r'"[^"]*(\$\(|`)', raw):
                line.commands += _split(plain.replace('"', " "), home).commands
        elif kind == "word" and raw != "\\\n":
            command.append(_Word(""))
        is_simple_word = kind == "word" and bool(_SIMPLE_WORD.fullmatch(raw))
        line.is_simple &= is_simple_word or kind in ("separator", "silence")
        is_hidden = not is_simple_word and kind != "prose" and re.search(r"\$(?!\?)|`|<\(", raw)
        line.is_indirect |= bool(is_hidden) or raw in ("xargs", "(")
        previous = kind
    line.commands = list(filter(None, [*line.commands, command]))
    return line


def sole_program(text: str) -> str:
    """Returns the program of a line that is one command and no more, or else ""."""
    commands = _split(text, "~").commands if len(text) <= MAX_CHARACTERS else []
    return commands[0][0].text if len(commands) == 1 else ""


def _any_matches(pattern: str, argv: list[str]) -> bool:
    return any(re.match(pattern, word) for word in argv)


def _only_reads(argv: list[str]) -> bool:
    name, *arguments = argv
    if name not in _PROGRAMS or _any_matches(_PROGRAMS[name].does_more, argv):
        return False
    form = " ".join(word.replace(" ", "") for word in arguments)
    return bool(re.fullmatch(_READING_FORMS.get(name, ".*"), form, re.S))


def _without_search_pattern(words: list[_Word]) -> list[_Word]:
    """Drops the first operand of grep or rg, unless an option may give the pattern instead."""
    name, *arguments = (word.text for word in words)
    if name not in ("grep", "egrep", "fgrep", "rg") or any(map(_PATTERN_OPTION.match, arguments)):
        return words
    first = next((n for n, word in enumerate(words) if n and word.text[:1] != "-"), 0)
    return words if not first or words[first].has_wildcard else words[:first] + words[first + 1 :]


def _possible_paths(word: str) -> Iterator[str]:
    """Yields the word, and each value that it may hold as an option."""
    yield from filter(None, (word, word.partition("=")[2]))
    if letters := re.match(r"-\w+", word):
        yield from filter(None, (word[start:] for start in range(2, letters.end() + 1)))


@dataclass(slots=True, frozen=True)
class Shell:
    """A chat's shell, with the only two ways in which this module looks at the disk."""

    files: FileSystem
    list_folder: Callable[[str], list[str]]
    home: str
    chat_folder: str

    def reads_of(self, text: str, cwd: str) -> Reads:
        """Returns what the line may read. One that is too large to judge may read anything."""
        if len(text) <= MAX_CHARACTERS and "\0" not in text:
            with suppress(_TooManyPaths):
                return self._reads_of(_split(text, self.home), cwd)
        return Reads(reaches_private_files=True)

    def _reads_of(self, line: _Line, cwd: str) -> Reads:
        # A `cd` may fail or be skipped, so a command may run in any folder that the line has seen.
        reads, folders = Reads(only_reads=line.is_simple), {cwd}
        for words in line.commands:
            for folder in sorted(folders):
                self._add_command(reads, words, folder, line.is_indirect)
            texts = [word.text for word in words]
            if "cd" in texts or "pushd" in texts:
                reads.only_reads &= len(texts) == 2 and texts[1][:1] != "-"
                target = _Word(self.home) if texts[-1] == "cd" else words[-1]
                paths = [posixpath.join(f, t) for f in folders for t in self._expand(target, f)]
                folders |= {*map(posixpath.normpath, paths), *map(self.files.real_path, paths)}
                _check_count(len(folders) * len(line.commands))
        return reads

    def _add_command(self, reads: Reads, words: list[_Word], cwd: str, is_indirect: bool) -> None:
        is_listing = words[0].text in _OPEN_NO_FILE and not is_indirect
        words = [_Word(word.text) for word in words] if is_listing else words
        argv = [t for word in _without_search_pattern(words) for t in self._expand(word, cwd)]
        # The program may come after a wrapper, a keyword or an assignment.
        names = [posixpath.basename(word) for word in argv]
        programs = [_PROGRAMS[name] for name in names if name in _PROGRAMS]
        programs = programs[:1] if names[0] in _PROGRAMS and names[0] != "find" else programs
        recurses = is_indirect or any(_any_matches(each.recurses, argv) for each in programs)
        reads.only_reads &= _only_reads(argv)
        reads.reaches_private_files |= any(_any_matches(p.follows_links, argv) for p in programs)
        if _PROGRAMS["git"] in programs or names[0] == "gh":
            top = self._repository_top(cwd)
            reads.runs_git = True
            reads.leaves_repository |= top is None or top != self._repository_top(self.chat_folder)
        trees = [folder_searched_by(word.text) for word in words if word.has_wildcard]
        for tree in trees + ["."] * recurses:
            path = posixpath.join(cwd, tree)
            reads.reaches_private_files |= reaches_private_files(self.files, cwd, path)
        for word in argv:
            for path in (posixpath.join(cwd, each) for each in _possible_paths(word)):
                reads.paths.add(path)
                _check_count(len(reads.paths))
                reads.reaches_private_files |= reaches_private_files(
                    self.files, cwd, path, recurses
                )

    def _expand(self, word: _Word, cwd: str) -> list[str]:
        """Returns the word, followed by at least all that its wildcards expand to."""
        found = [word.text]
        for pattern in found if word.has_wildcard else ():
            if braces := _BRACES.search(pattern):
                before, after = pattern[: braces.start()], pattern[braces.end() :]
                found += [before + choice + after for choice in braces[1].split(",")]
            _check_count(len(found))
        for pattern in list(found) if word.has_wildcard else ():
            paths = ["/" if pattern.startswith("/") else ""]
            for part in pattern.split("/"):
                paths = self._match(cwd, paths, part)
            found += paths
            _check_count(len(found))
        return found

    def _match(self, cwd: str, folders: list[str], part: str) -> list[str]:
        """Returns the paths in `folders` that one part of a pattern may match."""
        if (wildcards := _WILDCARDS.search(part)) is None:
            return [posixpath.join(folder, part) for folder in folders]
        start, end = part[: wildcards.start()], part[wildcards.end() :]
        is_deep = part.startswith("**") and not end
        found = folders if is_deep else []  # The loop then also visits what it finds.
        for folder in folders:
            names = self._names_in(posixpath.join(cwd, folder)) + [".."] * (start == ".")
            found += [
                posixpath.join(folder, name)
                for name in names
                if name.startswith(start) and name.endswith(end)
            ]
            _check_count(len(found))
        return found

    def _names_in(self, folder: str) -> list[str]:
        with suppress(OSError):
            return self.list_folder(folder)
        return []

    def _repository_top(self, cwd: str) -> str | None:
        """Returns "" outside any repository, and None in what may be a bare one."""
        folder = PurePosixPath(self.files.real_path(cwd))
        for top in map(str, (folder, *folder.parents)):
            names = self._names_in(top)
            if ".git" in names or "HEAD" in names:
                return top if ".git" in names else None
        return ""


def _check_count(paths: int) -> None:
    if paths > MAX_PATHS:
        raise _TooManyPaths
