"""Decides which project settings Claude Code may load. In print mode it never asks about trust."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from acpmuxd.agents.claude.launch import project_files as files
from acpmuxd.agents.claude.launch.transcripts import config_folder
from acpmuxd.agents.project_files import home
from acpmuxd.agents.repositories import folders_up_to_top, may_run_programs, repository_of
from acpmuxd.agents.translator import Setup
from acpmuxd.agents.trust import shares_trust
from acpmuxd.common.json_access import at

_MAX_RECORD_BYTES = 64 * 2**20
_COMPARED_SETTINGS = (files.MCP_SERVERS, files.SHARED_SETTINGS, *files.EXTENSIONS, ".claude/hooks")


@dataclass(slots=True)
class Trust:
    """The flags and rules that start Claude Code with only what is trusted in a folder."""

    flags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    allow_rules: list[str] = field(default_factory=list)
    ask_rules: list[str] = field(default_factory=list)
    added_parent: str = ""
    left_out: list[Path] = field(default_factory=list)
    """What the chat reports as not loaded. A `.git/config` means that git is asked about."""
    is_trusted_itself: bool = False
    """The person trusts the folder itself, with all that is below it."""
    git_is_unsafe: bool = False


def trust_for(setup: Setup, env: dict[str, str]) -> Trust:
    """Returns the trust that `--trust` or Claude Code's own record gives the chat's folder."""
    folder = Path(os.path.realpath(setup.cwd))
    record_folder = config_folder(setup, env) if env.get("CLAUDE_CONFIG_DIR") else home(env)
    record = files.read_json(record_folder / ".claude.json", _MAX_RECORD_BYTES)

    def is_recorded(path: Path) -> bool:
        marks = (
            at(record, "projects", str(above), "hasTrustDialogAccepted")
            for above in folders_up_to_top(path)
        )
        return any(mark is True for mark in marks)

    originals = [Path(os.path.realpath(setup.trusted_folder))] if setup.trusted_folder else []
    if folder in originals or is_recorded(folder):
        return _with_settings(folder, env, is_trusted_itself=True)
    repository = repository_of(folder)
    if repository and repository.main_checkout != repository.top:
        counterpart = repository.main_checkout / folder.relative_to(repository.top)
        originals += filter(is_recorded, [counterpart])

    if original := next((each for each in originals if _inherits_trust(each, folder)), None):
        # Read from the original, since Claude Code reloads settings that change while it runs.
        trust = _with_settings(original, env, is_trusted_itself=False)
        trust.flags.append(f"--project-config-root={original}")
    else:
        trust = _without_settings(folder, setup, env)
    known = {each.common_dir for each in map(repository_of, originals) if each}
    if repository and repository.common_dir not in known and may_run_programs(repository):
        trust.git_is_unsafe = True
        trust.left_out.append(repository.top / ".git/config")
    return trust


def _inherits_trust(original: Path, folder: Path) -> bool:
    """True if `folder` is a copy of `original` with its settings, or a subfolder with none."""
    names = _COMPARED_SETTINGS
    # A worktree usually lacks this untracked file, and loses nothing by that.
    if os.path.lexists(folder / files.LOCAL_SETTINGS):
        names += (files.LOCAL_SETTINGS,)
    if any(os.path.lexists(folder / name) for name in names):
        return shares_trust(str(original), str(folder), names)
    repository, its_repository = repository_of(folder), repository_of(original)
    if repository and its_repository and repository.top != its_repository.top:
        return repository.common_dir == its_repository.common_dir and shares_trust(
            str(original), str(folder), names
        )
    return original in folders_up_to_top(folder)


def _with_settings(folder: Path, env: dict[str, str], is_trusted_itself: bool) -> Trust:
    """Returns a trusted folder's start, with its allow rules and added folders as flags.

    Claude Code itself takes those two only where its own record trusts the folder.
    """
    added = files.permission_list(folder, "additionalDirectories")
    paths = [folder / re.sub("^~(?=/|$)", lambda _: str(home(env)), path) for path in added]
    flags = [f"--add-dir={path}" for path in paths if os.path.isdir(path)]
    return Trust(
        flags,
        allow_rules=files.permission_list(folder, "allow"),
        is_trusted_itself=is_trusted_itself,
    )


def _without_settings(folder: Path, setup: Setup, env: dict[str, str]) -> Trust:
    """Returns an untrusted folder's start, which keeps only its restrictions and instructions."""
    trust = Trust(["--setting-sources=user"], ask_rules=files.permission_list(folder, "ask"))
    if denied := files.permission_list(folder, "deny"):
        trust.flags.append(f"--disallowedTools={','.join(denied)}")
    persons_own = {config_folder(setup, env), home(env) / ".claude"}
    persons_own = {Path(os.path.realpath(path)) for path in persons_own}
    found = (
        files.settings_of(folder) + files.instructions_of(folder) + files.instructions_below(folder)
    )
    trust.left_out = [
        path
        for path in found
        if path.parent not in persons_own or path == folder / files.LOCAL_SETTINGS
    ]
    _add_instructions(trust, folder, setup, Path(os.path.realpath(home(env))))
    return trust


def _add_instructions(trust: Trust, folder: Path, setup: Setup, own_home: Path) -> None:
    """Lets in the safe instructions of the folder, and of its parents within its repository."""

    def instructions_in(each: Path) -> set[Path]:
        return {each / name for name in files.INSTRUCTIONS} & set(trust.left_out)

    parents = folders_up_to_top(folder)[1:] if repository_of(folder) else []
    parents = [each for each in parents if not own_home.is_relative_to(each)]
    top = None
    for each in filter(instructions_in, [*reversed(parents), folder]):
        if files.instructions_are_safe(each, top or each, setup.private_paths):
            top, added = top or each, instructions_in(each)
            trust.flags.append(f"--add-dir={each}")
            trust.env["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
            trust.left_out = [path for path in trust.left_out if path not in added]
    trust.added_parent = str(top) if top in parents else ""
