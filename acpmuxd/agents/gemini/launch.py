"""Launches Gemini CLI with rules that make it ask, and the trust that its MCP tools need."""

import os
from pathlib import Path

from acpmuxd.agents import project_files
from acpmuxd.agents.gemini import policy, settings
from acpmuxd.agents.gemini.settings import Settings
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.translator import Launch, Setup
from acpmuxd.common.errors import Refusal
from acpmuxd.common.json_access import at
from acpmuxd.common.types import Json

TRUST_VARIABLE = "GEMINI_CLI_TRUST_WORKSPACE"


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    found = _project_settings(setup.cwd, env)
    is_trusted = _persons_trust(harness, setup, env)
    # Gemini starts no MCP server in an untrusted folder, so a folder that has nothing untrusted
    # to load is passed off as trusted.
    is_lent_trust = is_trusted is None and (not found or project_files.are_trusted(setup, found))
    loads_project = is_trusted or is_lent_trust
    env = env | {TRUST_VARIABLE: "true" if loads_project else "false"}
    known = settings.load(harness.argv, env, setup.cwd if loads_project else None)
    argv = _with_policies(setup, env, known, _ask_rules(setup, guards_git=is_lent_trust))
    left_out = [] if loads_project else found
    return Launch(argv, env, left_out, lacks_gate=not setup.asks_every_command)


def _persons_trust(harness: Harness, setup: Setup, env: dict[str, str]) -> bool | None:
    """Returns whether the person trusts the folder, or None if they told neither hub nor Gemini.

    An inherited `TRUST_VARIABLE` does not count: the hub may have set it for another folder.
    """
    if setup.trusted_folder and Path(setup.trusted_folder).resolve() == Path(setup.cwd).resolve():
        return True
    if TRUST_VARIABLE in harness.env:
        return harness.env[TRUST_VARIABLE] == "true"
    recorded = "--skip-trust" in harness.argv or settings.recorded_trust(setup.cwd, env)
    return True if recorded is None and project_files.is_in_trusted_folder(setup) else recorded


def _project_settings(cwd: str, env: dict[str, str]) -> list[str]:
    """Finds what Gemini loads only in a trusted folder. A `.env` can set NODE_OPTIONS."""
    home = settings.home(env).resolve()
    folders = [each for each in project_files.with_parents(cwd) if each != home]
    own = [each for each in folders[:1] if each == Path(os.path.realpath(cwd))]
    env_files = project_files.find(cwd, [".gemini/.env"], folders[len(own) :])
    if at(settings.of_user(env), "advanced", "ignoreLocalEnv") is not True:
        env_files += project_files.find(cwd, [".env"], folders)
    return project_files.find(cwd, [".gemini", ".agents"], own) + env_files


def _ask_rules(setup: Setup, guards_git: bool) -> list[Json]:
    """Returns the hub's rules for the calls that none of the person's rules match."""
    folder = os.path.realpath(setup.cwd)
    if any(Path(path).is_relative_to(folder) for path in setup.private_paths):
        return [policy.ask_rule([policy.SHELL, *policy.READ_TOOLS], policy.ANY_CALL)]
    if setup.asks_every_command:
        return [policy.ask_rule(policy.SHELL, policy.ANY_CALL)]
    patterns = [policy.NOT_HARMLESS, *([policy.GIT] if guards_git else [])]
    return [policy.ask_rule(policy.SHELL, pattern) for pattern in patterns]


def _with_policies(
    setup: Setup, env: dict[str, str], known: Settings, ask_rules: list[Json]
) -> list[str]:
    """Writes the hub's policy files, and returns the argv that names them around the person's."""
    home, argv = settings.home(env), known.argv

    def resolve(name: str) -> Path:
        return home / name[2:] if name.startswith("~/") else Path(setup.cwd, name)

    def write(name: str, rules: list[Json]) -> str:
        path = Path(setup.context_folder, f"gemini/{name}.toml")
        project_files.write(path, policy.as_toml(rules))
        return _policy_flag(path)

    theirs = list(map(resolve, known.paths("policyPaths", "--policy") or ["~/.gemini/policies"]))
    first = []
    if setup.asks_every_command:
        admins = map(resolve, known.paths("adminPolicyPaths", "--admin-policy"))
        _check_admin_rules([settings.SYSTEM_FOLDER / "policies", *admins], setup)
        # A file for each of theirs, since Gemini skips a whole file that has one invalid rule.
        files = [policy.deny_trusted_servers(known)]
        files += map(policy.shadows, policy.read_files(theirs).values())
        first = [write(f"first-{index}", rules) for index, rules in enumerate(files) if rules]
        ask_rules = policy.shadows(policy.rules_from_settings(known)) + ask_rules
    given = [index for index, word in enumerate(argv) if word.partition("=")[0] == "--policy"]
    # The flag displaces the person's policy files, so they are named again.
    before, after = (
        (argv[: given[0]], argv[given[0] :]) if given else (argv, list(map(_policy_flag, theirs)))
    )
    return [*before, *first, *after, write("ask", ask_rules)]


def _check_admin_rules(paths: list[Path], setup: Setup) -> None:
    """Refuses the start if an admin rule allows a call: no rule of the hub's can outrank that."""
    for file, rules in policy.read_files(paths).items():
        if any(map(policy.runs_unasked, rules)):
            raise Refusal(
                "agent.start_failed",
                f"an admin rule in {file} lets Gemini CLI act without asking",
                "Remove that rule, or accept it: "
                f"acpmuxctl session set {setup.chat_name} --policy approve-reads",
            )


def _policy_flag(path: Path) -> str:
    if "," in str(path):
        raise Refusal(
            "config.invalid",
            f"Gemini CLI would skip the rules in {path}, since it splits that path at the comma",
            "Move that folder to a path without a comma.",
        )
    return f"--policy={path}"
