"""The hook through which Codex asks before a command, and the check that Codex will run it.

None of its modes asks about a command that stays inside the sandbox, where it can read any file.
"""

import hashlib
import json
import shlex
from contextlib import suppress

from acpmuxd.agents.translator import OWN_TOOL_PREFIX, OWN_TOOLS, Setup
from acpmuxd.common.json_access import objects_at, text_at
from acpmuxd.common.text import mcp_call_line
from acpmuxd.common.types import Json
from acpmuxd.core.access.gate_decisions import command_input

MCP_CLIENT_NAME = "codex-mcp-client"
MCP_INSTRUCTIONS = (
    " A command, `bg_start` or `new` may wait for the person's approval, and its script is then "
    "still running. Do not repeat the call: `wait`, or end your turn and you are told the outcome."
)

LIST_METHOD = "_codex/hooks/list"
FOR_EVER_SECONDS = 10 * 365 * 24 * 3600

_COMMANDS, _COMMANDS_AND_MCP_TOOLS, _NOTHING = "^Bash$", "^(Bash$|mcp__)", "^acpmux-no-tool$"
# Codex runs the command unless its hook exits in time, with status 2 and a reason.
_BLOCK = "/bin/sh -c 'echo The command was not run. >&2; exit 2'"


def probe_folder(setup: Setup) -> str:
    """A project that turns hooks on. Codex lists none where the person's config turns them off."""
    return f"{setup.context_folder}/codex"


def _gate_line(setup: Setup) -> str:
    return f"{shlex.join([*setup.client_argv, 'gate'])} || {_BLOCK}"


def add(config: Json, setup: Setup, git_folder: str | None) -> None:
    """Under `approve-all` the hook matches no tool, and only shows that `config` has arrived."""
    hooks = config.setdefault("hooks", {})
    # A chat that was made from a shell of Codex's inherits that chat's hook.
    groups = hooks["PreToolUse"] = [
        group
        for group in hooks.get("PreToolUse", [])
        if not any(text_at(each, "command").endswith(_BLOCK) for each in objects_at(group, "hooks"))
    ]
    rules = {
        "privatePaths": setup.private_paths,
        "passesReads": not setup.asks_every_command,
        "gitFolder": git_folder,
        "ownTools": sorted(OWN_TOOL_PREFIX + tool for tool in OWN_TOOLS),
    }
    command = f"/usr/bin/env ACPMUX_GATE={shlex.quote(json.dumps(rules))} {_gate_line(setup)}"
    handler = {"type": "command", "command": command, "timeout": FOR_EVER_SECONDS, "async": False}
    # Codex runs an MCP tool unasked if its config approves the tool, or the tool claims to read.
    matcher = _COMMANDS_AND_MCP_TOOLS if setup.asks_every_command else _COMMANDS
    group = {"matcher": matcher if setup.must_ask else _NOTHING, "hooks": [handler]}
    place = f"/<session-flags>/config.toml:pre_tool_use:{len(groups)}:0"
    groups.append(group)
    hooks.setdefault("state", {})[place] = {"enabled": True, "trusted_hash": _hash(group)}


def _hash(group: Json) -> str:
    """Codex skips a hook, in silence, unless it is given this hash of it."""
    identity = json.dumps(
        {"event_name": "pre_tool_use", **group},
        sort_keys=True,
        separators=(",", ":"),
        ensure_ascii=False,
    )
    return f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"


def find(listing: Json, setup: Setup) -> Json | None:
    """The hub's hook in Codex's answer to `LIST_METHOD`."""
    hooks, line = objects_at(listing, "hooks"), _gate_line(setup)
    return next((hook for hook in hooks if text_at(hook, "command").endswith(line)), None)


def gates_commands(hook: Json) -> bool:
    is_active = (hook.get("enabled"), hook.get("trustStatus")) == (True, "trusted")
    return is_active and hook.get("matcher") in (_COMMANDS, _COMMANDS_AND_MCP_TOOLS)


def gate_inputs(call: Json, setup: Setup) -> tuple[Json, ...]:
    """Returns the hook's requests that would cover Codex's own request about `call`."""
    match call:
        case {"rawInput": {"server": str(server), "tool": str(tool), "arguments": arguments}}:
            line = mcp_call_line(f"mcp__{server}__{tool}", arguments)
            return (command_input(line, setup.cwd, leaves_sandbox=False),)
        case {"kind": "execute", "rawInput": {"command": str(line), "cwd": cwd}}:
            lines = [line]
            # Codex leaves a line that has both kinds of quote as one quoted word.
            with suppress(ValueError):
                if len(words := shlex.split(line)) == 1:
                    lines += words
            return tuple(command_input(each, cwd, leaves_sandbox=True) for each in lines)
    return ()
