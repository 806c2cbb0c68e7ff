"""A folder's git repository, read from its files: running git there could run its programs."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from acpmuxd.agents.trust import read_regular_file

_MAX_CONFIG_BYTES = 256 * 1024
_SECTION = re.compile(r'\[(\w+)(?: "[^"\\]*")?\]')
_KEY = re.compile(r"([\w-]+)\s*=[^\\]*")
_HARMLESS_KEY = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks"
    r"|precomposeunicode|autocrlf|eol)|remote\.(url|pushurl|fetch|tagopt|gh-resolved)"
    r"|(branch|user|pull|push|init)\..*|lfs\.repositoryformatversion"
)
_SUBMODULE_MODE = (0o160000).to_bytes(4, "big")


@dataclass(slots=True, frozen=True)
class Repository:
    top: Path
    git_dir: Path
    common_dir: Path
    """Differs from `git_dir` in a linked worktree."""

    @property
    def main_checkout(self) -> Path:
        return self.common_dir.parent if self.common_dir.name == ".git" else self.top


def _path_in(file: Path, prefix: str = "") -> Path | None:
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
    """The folder and its parents, as far as the top of its repository if it has one."""
    folders, repository = [folder, *folder.parents], repository_of(folder)
    return folders[: folders.index(repository.top) + 1] if repository else folders


def is_harmless_config(text: str) -> bool:
    """True if every line is understood, and sets something that names no program."""
    section = ""
    for line in map(str.strip, text.lower().split("\n")):
        if header := _SECTION.fullmatch(line):
            section = header[1]
        elif line and line[0] not in "#;":
            setting = _KEY.fullmatch(line)
            if not (setting and _HARMLESS_KEY.fullmatch(f"{section}.{setting[1]}")):
                return False
    return True


def may_run_programs(repository: Repository) -> bool:
    """Whether even `git status` might: through config, a hook, or a submodule's own config."""
    index = repository.git_dir / "index"
    try:
        config = read_regular_file(repository.common_dir / "config", _MAX_CONFIG_BYTES)
        return (
            not is_harmless_config(config.decode(errors="replace"))
            or (repository.common_dir / "hooks/post-index-change").exists()
            or (index.exists() and _SUBMODULE_MODE in read_regular_file(index))
            or any(repository.git_dir.glob("sharedindex.*"))
        )
    except OSError:
        return True
