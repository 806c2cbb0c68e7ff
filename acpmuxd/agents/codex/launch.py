"""Launches Codex with the hub's settings in CODEX_CONFIG, so no file of the person's is written."""

import json
import os
import tomllib
from pathlib import Path

from acpmuxd.agents import project_files
from acpmuxd.agents.codex import hook
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.repositories import may_run_programs, repository_of
from acpmuxd.agents.translator import OWN_MCP_SERVER, Launch, Setup
from acpmuxd.agents.trust import shares_trust
from acpmuxd.common.json_access import text_at
from acpmuxd.common.types import Json

VARIABLE = "CODEX_CONFIG"


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    home = Path(setup.cwd, env.get("CODEX_HOME") or project_files.home(env) / ".codex")
    folders = project_files.within_repository(setup.cwd)
    found = project_files.find(setup.cwd, [".codex"], folders)
    found = [name for name in found if Path(setup.cwd, name).resolve() != home.resolve()]
    is_trusted = project_files.are_trusted(setup, found)
    left_out = [name for name in found if not (is_trusted or _codex_trusts(home, setup.cwd, name))]
    probe = Path(hook.probe_folder(setup))
    project_files.write(probe / ".codex/config.toml", "features.hooks = true\n")
    try:
        config = json.loads(env.get(VARIABLE) or "{}")
        config.setdefault("projects", {}).update(_trust_levels(setup, found, left_out))
        hook.add(config, setup, _folder_with_safe_git(home, setup))
        _let_calls_wait(config, setup)
        # Otherwise each chat waits for an unreachable API for ever, and nobody hears of the outage.
        config["features"].setdefault("unbounded_connection_retries", False)
        if setup.must_ask:
            # No hook sees what is typed into a terminal, so a shell in one would run anything.
            config["features"] |= {"hooks": True, "unified_exec_tty": False}
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise project_files.bad_variable(VARIABLE, setup) from None
    own = (server for server in setup.mcp_servers if server["name"] == OWN_MCP_SERVER)
    env = env | {pair["name"]: pair["value"] for server in own for pair in server["env"]}
    env[VARIABLE] = json.dumps(config)
    if left_out:  # Codex takes no instructions from a project that it is told not to trust.
        left_out += project_files.find(setup.cwd, ["AGENTS.md"], folders)
    return Launch(harness.argv, env, left_out, lacks_gate=not setup.asks_every_command)


def _trust_levels(setup: Setup, found: list[str], left_out: list[str]) -> Json:
    """Returns Codex's `projects` table. codex-acp trusts each folder that the table leaves out."""
    projects = {str(Path(hook.probe_folder(setup))): {"trust_level": "trusted"}}
    for name in found:
        level = {"trust_level": "untrusted" if name in left_out else "trusted"}
        projects[str(_absolute(setup.cwd, name).parent)] = level
        if name == ".codex":
            projects[setup.cwd] = level
    return projects


def _absolute(cwd: str, name: str) -> Path:
    return Path(os.path.normpath(Path(os.path.realpath(cwd), name)))


def _let_calls_wait(config: Json, setup: Setup) -> None:
    """Keeps a call that waits for the person in its turn, for as long as that takes.

    By default a script yields after 30 s or at a steer, and an MCP call fails after five minutes.
    """
    features = config.setdefault("features", {})
    if setup.must_ask:
        features["instant_interrupt"] = False
        given = features.get("code_mode", {})
        code_mode = given if isinstance(given, dict) else {"enabled": given}
        features["code_mode"] = code_mode | {
            "default_exec_yield_time_ms": hook.FOR_EVER_SECONDS * 1000
        }
    for server in setup.mcp_servers:
        if server["name"] == OWN_MCP_SERVER:
            config.setdefault("mcp_servers", {})[OWN_MCP_SERVER] = {
                "command": server["command"],
                "args": server["args"],
                # By name, since every command inherits this config.
                "env_vars": [pair["name"] for pair in server["env"]],
                "tool_timeout_sec": hook.FOR_EVER_SECONDS,
            }


def _codex_trusts(home: Path, cwd: str, name: str) -> bool:
    """True if the person's config.toml trusts the project that holds the settings at `name`."""
    try:
        recorded = tomllib.loads((home / "config.toml").read_text())
    except (OSError, ValueError):
        return False
    settings = _absolute(cwd, name)
    root = project_files.within_repository(cwd)[-1]
    for folder in (settings.parent, root):
        if level := text_at(recorded, "projects", str(folder), "trust_level"):
            return level == "trusted"
    repository = repository_of(root)
    main = repository.main_checkout if repository else root
    return text_at(recorded, "projects", str(main), "trust_level") == "trusted" and shares_trust(
        str(main), str(root), (str(settings.relative_to(root)),)
    )


def _folder_with_safe_git(home: Path, setup: Setup) -> str | None:
    """Returns the chat's folder, unless even `git status` could run untrusted code there."""
    repository = repository_of(Path(os.path.realpath(setup.cwd)))
    if project_files.is_in_trusted_folder(setup) or _codex_trusts(home, setup.cwd, ".codex"):
        return setup.cwd
    return None if repository and may_run_programs(repository) else setup.cwd
