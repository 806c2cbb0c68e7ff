"""Keeps a spare of each chat's transcript, since any Claude Code process deletes old ones.

The spare is a hard link where the file system allows, so it costs no space and stays current.
"""

import os
import re
import shutil
from pathlib import Path

from acpmuxd.agents.project_files import home
from acpmuxd.agents.translator import Setup


def config_folder(setup: Setup, env: dict[str, str]) -> Path:
    return Path(setup.cwd, env.get("CLAUDE_CONFIG_DIR") or home(env) / ".claude")


def _file_name(setup: Setup) -> str | None:
    """Returns the transcript's name, or None if the agent's id for it could name another path."""
    is_plain = setup.context_folder and re.fullmatch(r"[\w-]{1,100}", setup.context_id or "")
    return f"{setup.context_id}.jsonl" if is_plain else None


def _find(projects: Path, cwd: str, name: str) -> Path | None:
    usual = projects / re.sub("[^a-zA-Z0-9]", "-", os.path.realpath(cwd)) / name
    return usual if os.path.exists(usual) else next(projects.glob(f"*/{name}"), None)


def _link_or_copy(source: Path, target: Path) -> None:
    target.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    target.parent.mkdir(mode=0o700, exist_ok=True)
    partial = target.with_suffix(".part")
    partial.unlink(missing_ok=True)
    try:
        try:
            partial.hardlink_to(source)
        except OSError:  # Another file system, or one without hard links.
            shutil.copy(source, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def keep(setup: Setup, env: dict[str, str]) -> None:
    """Brings the spare up to date, and drops those of earlier contexts."""
    name, spares = _file_name(setup), Path(setup.context_folder)
    transcript = _find(config_folder(setup, env) / "projects", setup.cwd, name) if name else None
    if transcript is None:
        return
    spare = spares / transcript.parent.name / transcript.name
    if not spare.exists() or spare.stat().st_size != transcript.stat().st_size:
        _link_or_copy(transcript, spare)
    for earlier in set(spares.glob("*/*.jsonl")) - {spare}:
        earlier.unlink()


def restore(setup: Setup, env: dict[str, str]) -> None:
    """Readies the transcript for a resume. Raises OSError if it exists but cannot be opened."""
    if (name := _file_name(setup)) is None:
        return
    projects = config_folder(setup, env) / "projects"
    transcript = _find(projects, setup.cwd, name)
    if transcript is None and (spare := _find(Path(setup.context_folder), setup.cwd, name)):
        transcript = projects / spare.parent.name / name
        _link_or_copy(spare, transcript)
    if transcript is not None:
        # Claude Code reports one that it cannot read as missing, and cleans up by age.
        os.close(os.open(transcript, os.O_RDWR | os.O_NONBLOCK))
        os.utime(transcript)
