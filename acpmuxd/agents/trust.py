"""Whether a folder's own agent settings, which can run commands, may be loaded."""

import os
from collections.abc import Iterable
from pathlib import Path


def _contents(folder: str, settings: Iterable[str]) -> dict[Path, bytes]:
    roots = [Path(folder, name) for name in settings]
    files = (file for root in roots for file in (root, *root.rglob("*")) if file.is_file())
    return {file.relative_to(folder): file.read_bytes() for file in files}


def shares_trust(trusted_folder: str | None, folder: str, settings: tuple[str, ...]) -> bool:
    """True for the trusted folder, and for another while its `settings` equal that folder's.

    `settings` are files or folders. One agent can write another's worktree, so a copy of a trusted
    project is trusted only for as long as those are unchanged.
    """
    try:
        return trusted_folder is not None and (
            os.path.samefile(trusted_folder, folder)
            or _contents(trusted_folder, settings) == _contents(folder, settings)
        )
    except OSError:
        return False
