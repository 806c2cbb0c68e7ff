"""Reads a folder's git repository from its files, since running git could run its programs."""

import os
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from acpmuxd.agents.trust import read_regular_file

_MAX_CONFIG_BYTES = 256 * 1024
_SECTION = re.compile(r'\[(\w+)(?: "[^"\\]*")?\]')
_SETTING = re.compile(r"([\w-]+)\s*=\s*([^\\]*)")
_HARMLESS_KEY = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|abbrev"
    r"|precomposeunicode|autocrlf|safecrlf|eol|whitespace|quotepath|longpaths|commentchar"
    r"|untrackedcache|sparsecheckout|sparsecheckoutcone|hookspath)"
    r"|remote\.(url|pushurl|fetch|push|tagopt|prune|gh-resolved|promisor|partialclonefilter)"
    r"|(advice|branch|color|commit|index|init|pull|push|rebase|rerere|tag|user)\..*"
    r"|extensions\.worktreeconfig|fetch\.(prune|prunetags)|gc\.auto|gpg\.format"
    r"|lfs\.(repositoryformatversion|access|locksverify)|maintenance\.(auto|strategy)"
    r"|merge\.(ff|conflictstyle)|submodule\.(active|url)"
)
_PLAIN_PATH = re.compile(r"[\w./@+-]+")
_SUBMODULE_TYPE = 0o16


@dataclass(slots=True, frozen=True)
class Repository:
    top: Path
    git_dir: Path
    common_dir: Path
    """The folder with the config and hooks. It differs from `git_dir` in a linked worktree."""

    @property
    def main_checkout(self) -> Path:
        return self.common_dir.parent if self.common_dir.name == ".git" else self.top


def _path_in(file: Path, prefix: str = "") -> Path | None:
    """Returns the path that a file such as `.git` or `commondir` points to."""
    with suppress(OSError, ValueError):
        text = os.fsdecode(read_regular_file(file, 4096)).strip().removeprefix(prefix)
        return Path(os.path.realpath(file.parent / text))
    return None


def repository_of(folder: Path) -> Repository | None:
    for top in (folder, *folder.parents):
        if os.path.lexists(top / ".git"):
            git_dir = _path_in(top / ".git", "gitdir: ") or top / ".git"
            return Repository(top, git_dir, _path_in(git_dir / "commondir") or git_dir)
    return None


def folders_up_to_top(folder: Path) -> list[Path]:
    """Returns the folder and its parents, as far as the top of its repository if it has one."""
    folders, repository = [folder, *folder.parents], repository_of(folder)
    return folders[: folders.index(repository.top) + 1] if repository else folders


def harmless_settings(text: str) -> list[tuple[str, str]] | None:
    """Returns a git config's keys and values, or None if a line may name a program."""
    section, settings = "", []
    for line in map(str.strip, text.split("\n")):
        if header := _SECTION.fullmatch(line):
            section = header[1]
        elif line and line[0] not in "#;":
            setting = _SETTING.fullmatch(line)
            if not (setting and _HARMLESS_KEY.fullmatch(key := f"{section}.{setting[1]}".lower())):
                return None
            settings.append((key, setting[2]))
    return settings


def may_run_programs(repository: Repository) -> bool:
    """True if even `git status` might: through config, a hook, or a submodule's own config."""
    index, own_config = repository.git_dir / "index", repository.git_dir / "config.worktree"
    configs = [repository.common_dir / "config", *filter(os.path.exists, [own_config])]
    try:
        texts = [os.fsdecode(read_regular_file(path, _MAX_CONFIG_BYTES)) for path in configs]
        settings = harmless_settings("\n".join(texts))
        return (
            settings is None
            or _has_hook_for_reads(repository, settings)
            or (index.exists() and _lists_submodule(read_regular_file(index)))
            or any(repository.git_dir.glob("sharedindex.*"))
        )
    except (OSError, ValueError, struct.error):
        return True


def _has_hook_for_reads(repository: Repository, settings: list[tuple[str, str]]) -> bool:
    """True if there may be a hook that a command such as `git status` runs."""
    names = ["post-index-change"]
    if any(key.endswith((".promisor", ".partialclonefilter")) for key, _ in settings):
        names += ["pre-auto-gc", "reference-transaction"]  # A partial clone fetches as it reads.
    paths = [value for key, value in settings if key == "core.hookspath"]
    folders = [repository.common_dir / "hooks", *(repository.top / path for path in paths)]
    return not all(map(_PLAIN_PATH.fullmatch, paths)) or any(
        os.path.exists(folder / name) for folder in folders for name in names
    )


def _lists_submodule(index: bytes) -> bool:
    """Walks the entries of a git index, as gitformat-index(5) lays them out."""
    version, count = struct.unpack_from(">4xII", index)
    start, name_length = 12, 0
    for _ in range(count):
        mode, flags = struct.unpack_from(">24xI32xH", index, start)
        name = start + (64 if flags & 0x4000 else 62)
        kept = 0
        if version == 4:  # A name begins with how much to drop from the end of the previous one.
            dropped, more = -1, True
            while more and dropped <= name_length:
                (byte,) = struct.unpack_from("B", index, name)
                dropped, more, name = (dropped + 1) << 7 | byte & 127, byte > 127, name + 1
            kept = name_length - dropped
        end = index.index(0, name)
        name_length = kept + end - name
        # Git goes by the stated length, so a wrong one could hide an entry from this walk.
        if mode >> 12 & 0o17 == _SUBMODULE_TYPE or min(name_length, 0xFFF) != flags & 0xFFF:
            return True
        start = end + 1 if version == 4 else end + 8 - (end - start) % 8
    return False
