"""The hook through which Codex asks before a command, and the check that Codex will run it.

No mode of Codex asks about a command that stays in the sandbox, where it can read any file.
"""

import hashlib
import json
import shlex

from acpmuxd.agents.acp.frames import AcpFrame
from acpmuxd.agents.frames import ListOf
from acpmuxd.agents.translator import OWN_TOOL_PREFIX, OWN_TOOLS, Setup
from acpmuxd.common.json_access import objects_at, text_at
from acpmuxd.common.types import Json

LIST_METHOD = "_codex/hooks/list"
FOR_EVER_SECONDS = 10 * 365 * 24 * 3600

_COMMANDS, _COMMANDS_AND_MCP_TOOLS, _NOTHING = "^Bash$", "^(Bash$|mcp__)", "^acpmux-no-tool$"
# Codex runs the command unless its hook exits in time, with status 2 and a reason.
_BLOCK = "/bin/sh -c 'echo The command was not run. >&2; exit 2'"


class ListedHook(AcpFrame):
    command: str = ""
    matcher: str = ""
    enabled: bool = False
    trust_status: str = ""

    @property
    def gates_commands(self) -> bool:
        is_active = self.enabled and self.trust_status == "trusted"
        return is_active and self.matcher in (_COMMANDS, _COMMANDS_AND_MCP_TOOLS)


class HookList(AcpFrame):
    """The result of `LIST_METHOD`."""

    hooks: ListOf[ListedHook] = []


def probe_folder(setup: Setup) -> str:
    """Returns the folder whose hooks the hub lists: a project of its own that turns hooks on.

    In another folder, Codex lists no hook if the person's config turns them off.
    """
    return f"{setup.context_folder}/codex"


def _gate_line(setup: Setup) -> str:
    return f"{shlex.join([*setup.client_argv, 'gate'])} || {_BLOCK}"


def add(config: Json, setup: Setup, git_folder: str | None) -> None:
    """Adds the hub's hook to Codex's `config`, as trusted.

    Under `approve-all` the hook matches no tool, and only shows that `config` has arrived.
    """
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
    """Returns the hash by which Codex trusts a hook. Without it, Codex silently skips the hook."""
    identity = json.dumps(
        {"event_name": "pre_tool_use", **group},
        sort_keys=True,
        separators=(",", ":"),
        ensure_ascii=False,
    )
    return f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"


def find(listing: object, setup: Setup) -> ListedHook | None:
    """Returns the hub's hook from Codex's answer to `LIST_METHOD`."""
    hooks, line = HookList.parse(listing).hooks, _gate_line(setup)
    return next((hook for hook in hooks if hook.command.endswith(line)), None)
