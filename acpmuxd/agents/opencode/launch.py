"""Launches opencode with a plugin that makes it ask, since it has no mode that does.

It always loads a folder's plugins, so it is not started beside settings that are not trusted.
"""

import json
import os
from pathlib import Path

from acpmuxd.agents import project_files
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.opencode import plugin
from acpmuxd.agents.repositories import folders_up_to_top
from acpmuxd.agents.translator import OWN_MCP_SERVER, OWN_TOOLS, Launch, Setup
from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Json

CONFIG, PERMISSION = "OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"
NO_PROJECT = "OPENCODE_DISABLE_PROJECT_CONFIG"
LOOKALIKE_SERVERS = sorted(
    {f"{OWN_MCP_SERVER}_{tool.partition('_')[0]}" for tool in OWN_TOOLS if "_" in tool}
)
"""A tool is named SERVER_TOOL, so `start` of the server `acpmux_bg` would pass for the hub's."""

_SETTINGS = ("opencode.json", "opencode.jsonc", ".opencode")
_LONGEST_TIMER_MS = 2**31 - 1
_PLUGIN_FILE = "opencode/acpmux-ask.js"


def _untrusted_settings(setup: Setup, env: dict[str, str]) -> list[str]:
    """Finds the folder's settings that the hub does not trust. opencode has no record of trust."""
    folders = folders_up_to_top(Path(os.path.realpath(setup.cwd)))
    found = project_files.find(setup.cwd, _SETTINGS, folders)
    own = (project_files.home(env) / ".opencode").resolve()
    found = [name for name in found if Path(setup.cwd, name).resolve() != own]
    return [] if project_files.are_trusted(setup, found) else found


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    if untrusted := _untrusted_settings(setup, env):
        # Even with NO_PROJECT, it imports the plugins that these hold or name.
        raise Refusal(
            "agent.start_failed",
            f"this folder is not trusted, and opencode would load its {', '.join(untrusted)}",
            f"To let it: acpmuxctl session set {setup.chat_name} --trust",
        )
    # A chat that was made from a shell of opencode's inherits what the hub set for that folder.
    env = {name: value for name, value in env.items() if name != NO_PROJECT or name in harness.env}
    # opencode would skip a broken value, and with it the person's deny rules.
    _read_object(PERMISSION, setup, env)
    config = _read_object(CONFIG, setup, env)
    try:
        _add_settings(config, setup)
    except TypeError:
        raise project_files.bad_variable(CONFIG, setup) from None
    env[CONFIG] = json.dumps(config)
    return Launch(harness.argv, env, lacks_gate=not setup.asks_every_command)


def _read_object(variable: str, setup: Setup, env: dict[str, str]) -> Json:
    try:
        return {**json.loads(env.get(variable) or "{}")}
    except (ValueError, TypeError, RecursionError):
        raise project_files.bad_variable(variable, setup) from None


def _add_settings(config: Json, setup: Setup) -> None:
    file = Path(setup.context_folder, _PLUGIN_FILE)
    project_files.write(file, plugin.source(setup.asks_every_command))
    # A chat that was made from a shell of opencode's inherits that chat's plugin.
    others = [each for each in config.get("plugin", []) if not str(each).endswith(_PLUGIN_FILE)]
    config["plugin"] = [*others, file.as_uri()]
    servers = config.setdefault("mcp", {})
    servers |= {name: {"enabled": False} for name in LOOKALIKE_SERVERS}
    # The session starts this server. Its calls may wait for the person.
    own = {"type": "local", "command": [*setup.client_argv, "mcp"], "enabled": False}
    servers[OWN_MCP_SERVER] = own | {"timeout": _LONGEST_TIMER_MS}


def guard_against_wrapped(setup: Setup, env: dict[str, str]) -> dict[str, str]:
    """Returns the environment for an unknown agent, which may be opencode behind a wrapper.

    The handshake refuses such an opencode. Until then, this keeps untrusted plugins out.
    """
    return env | {NO_PROJECT: "1"} if _untrusted_settings(setup, env) else env
