"""Gemini CLI's launch: a rule that makes it ask, and the trust without which it has no tools."""

import json
import os
import re
from pathlib import Path

from acpmuxd.agents import project_files
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.translator import Launch, Setup
from acpmuxd.agents.trust import shares_trust
from acpmuxd.common.errors import Refusal
from acpmuxd.common.json_access import at, list_at
from acpmuxd.common.types import Json

TRUST_VARIABLE = "GEMINI_CLI_TRUST_WORKSPACE"

_READ_TOOLS = ["read_file", "read_many_files", "grep_search"]
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.S)
# Without a pattern, Gemini still lets through the commands that it takes for harmless. With the
# lowest priority, the person's own rules come first.
_RULE = """\
[[rule]]
toolName = {tools}
argsPattern = "{pattern}"
modes = ["default", "autoEdit"]
decision = "ask_user"
priority = 0
"""


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    home = Path(env.get("GEMINI_CLI_HOME") or project_files.home(env))
    settings = _read(home / ".gemini/settings.json")
    found = _project_settings(setup.cwd, home, settings)
    recorded = _recorded_trust(setup.cwd, home, settings, env, harness)
    is_trusted = recorded or shares_trust(setup.trusted_folder, setup.cwd, tuple(found))
    # Gemini starts no MCP server in an untrusted folder, so one with nothing to load is trusted.
    is_lent_trust = not is_trusted and recorded is None and not found
    env = env | {TRUST_VARIABLE: "true" if is_trusted or is_lent_trust else "false"}

    rules = []
    holds_secrets = any(
        Path(path).is_relative_to(os.path.realpath(setup.cwd)) for path in setup.private_paths
    )
    if holds_secrets:
        rules.append(_RULE.format(tools=json.dumps(_READ_TOOLS), pattern="."))
    if setup.asks_every_command or holds_secrets or is_lent_trust:
        # A repository's own config can make git run a program.
        pattern = "." if setup.asks_every_command or holds_secrets else "git"
        rules.append(_RULE.format(tools='"run_shell_command"', pattern=pattern))
    argv = list(harness.argv)
    if rules:
        ours = Path(setup.context_folder, "gemini/ask.toml")
        project_files.write(ours, "\n".join(rules))
        # The flag displaces the person's policy files, so they are named again.
        theirs = list_at(settings, "policyPaths") or [home / ".gemini/policies"]
        is_given = any(word.partition("=")[0] == "--policy" for word in argv)
        argv += [_policy_flag(str(path)) for path in [ours, *([] if is_given else theirs)]]
    left_out = [] if is_trusted else found
    return Launch(argv, env, left_out, lacks_gate=not setup.asks_every_command)


def _policy_flag(path: str) -> str:
    if "," in path:
        raise Refusal(
            "config.invalid",
            f"Gemini CLI would skip the rules in {path}, since it splits that path at the comma",
            "Move that folder to a path without a comma.",
        )
    return f"--policy={path}"


def _read(path: Path) -> Json:
    """A file of JSON with comments. Gemini itself refuses to start on one that is broken."""
    try:
        value = json.loads(_STRING_OR_COMMENT.sub(lambda m: m[1] or "", path.read_text()))
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def _project_settings(cwd: str, home: Path, settings: Json) -> list[str]:
    """What Gemini loads only in a trusted folder. A `.env` can set NODE_OPTIONS or BASH_ENV."""
    folders = [each for each in project_files.with_parents(cwd) if each != home.resolve()]
    own = [each for each in folders[:1] if each == Path(os.path.realpath(cwd))]
    env_files = project_files.find(cwd, [".gemini/.env"], folders[len(own) :])
    if at(settings, "advanced", "ignoreLocalEnv") is not True:
        env_files += project_files.find(cwd, [".env"], folders)
    return project_files.find(cwd, [".gemini", ".agents"], own) + env_files


def _recorded_trust(
    cwd: str, home: Path, settings: Json, env: dict[str, str], harness: Harness
) -> bool | None:
    """What the person has told Gemini about the folder, if anything.

    An inherited variable does not count: the hub may have set it for another folder.
    """
    if TRUST_VARIABLE in harness.env:
        return harness.env[TRUST_VARIABLE] == "true"
    if (
        "--skip-trust" in harness.argv
        or at(settings, "security", "folderTrust", "enabled") is False
    ):
        return True
    record = env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home / ".gemini/trustedFolders.json"
    levels = _read(Path(record))
    for path in sorted(levels, key=len, reverse=True):
        covered = os.path.dirname(path) if levels[path] == "TRUST_PARENT" else path
        if os.path.isabs(covered) and Path(cwd).resolve().is_relative_to(Path(covered).resolve()):
            return levels[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return None
