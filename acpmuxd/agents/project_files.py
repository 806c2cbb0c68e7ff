"""File system helpers for the launch plans of Codex, Gemini CLI and opencode."""

import os
from collections.abc import Iterable
from pathlib import Path

from acpmuxd.core.errors import Refusal


def home(env: dict[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def up_to_top(cwd: str) -> list[Path]:
    folder = Path(os.path.realpath(cwd))
    return [folder, *folder.parents]


def up_to_git_root(cwd: str, outside_git: int | None = 1) -> list[Path]:
    """The folder and its parents within the repository, or else the first `outside_git` of them."""
    folders = up_to_top(cwd)
    roots = (n for n, folder in enumerate(folders, 1) if os.path.exists(folder / ".git"))
    return folders[: next(roots, outside_git)]


def main_worktree(root: Path) -> Path:
    """The repository that `root` is a linked worktree of, or else `root`."""
    pointer = root / ".git"
    try:
        text = pointer.read_text() if pointer.is_file() else ""
    except (OSError, ValueError):
        return root
    git_dir = Path(os.path.normpath(root / text.removeprefix("gitdir:").strip()))
    return git_dir.parent.parent.parent if text and git_dir.parent.name == "worktrees" else root


def find(cwd: str, names: Iterable[str], folders: Iterable[Path]) -> list[str]:
    """Each of `names` that is in one of `folders`, relative to `cwd`."""
    places = (folder / name for folder in folders for name in names)
    start = os.path.realpath(cwd)
    return [os.path.relpath(place, start) for place in places if os.path.lexists(place)]


def write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_text(text)
    except OSError as error:
        raise Refusal(
            "storage.full",
            f"{path}, which makes the agent ask, cannot be written: {error.strerror}",
            "Make room in that folder, or let the hub write there.",
        ) from None


def bad_variable(name: str) -> Refusal:
    return Refusal(
        "config.invalid",
        f"the variable {name} is not a JSON object of that agent's settings",
        "Mend or unset it, then run: acpmuxctl session start NAME --new-env",
    )
