"""`acpmuxctl gate`, which Codex runs as its PreToolUse hook.

The hub puts the hook's rules in ACPMUX_GATE: `privatePaths`, whether it `passesReads` itself, the
`gitFolder` in which git is known to run no other program, and the hub's `ownTools`, which pass.
"""

import json
import os
import re
import sys
from argparse import Namespace

from acpmuxctl.failure import usage_error
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json
from acpmuxd.common.text import mcp_call_line
from acpmuxd.core.access.call_paths import FileSystem
from acpmuxd.core.access.shell_reads import Shell

_TRANSCRIPT_TAIL_BYTES = 256 * 1024
_PATCH = re.compile(r"apply_patch <<'(\w+)'\n\*\*\* Begin Patch\n(?:(?!\1\n).*\n)*\1\s*")
_MODEL_CALL = re.compile(rb'"type":"(?:function_call|custom_tool_call)"')


def run(_: Namespace) -> None:
    try:
        hook = json.load(sys.stdin.buffer)
        rules = json.loads(os.environ.get("ACPMUX_GATE", "{}"))
        params = {
            "toolCallId": hook["tool_use_id"],
            "cwd": hook["cwd"],
            "bySubagent": "agent_id" in hook,
            **_describe_call(hook, rules),
        }
    except (ValueError, LookupError, TypeError):
        raise usage_error(
            "stdin is not the input of a PreToolUse hook",
            "Give a JSON object with tool_use_id, cwd and tool_input.command.",
        ) from None
    is_own_tool = hook.get("tool_name") in rules.get("ownTools", [])
    if not (is_own_tool or (params["onlyReads"] and rules.get("passesReads"))):
        with Client() as client:
            client.call("_acpmux/gate", params)


def _describe_call(hook: Json, rules: Json) -> Json:
    """Returns the gate's parameters that say what the command or the MCP call is."""
    if str(tool := hook.get("tool_name")).startswith("mcp__"):
        # It passes wherever a read does: under those policies, Codex's own approval decides.
        return {"command": mcp_call_line(str(tool), hook["tool_input"]), "onlyReads": True}
    command = hook["tool_input"]["command"]
    return {
        "command": command,
        "onlyReads": bool(rules) and _only_reads(command, hook["cwd"], rules),
        "leavesSandbox": _asks_to_leave_sandbox(hook.get("transcript_path")),
    }


def _only_reads(command: str, cwd: str, rules: Json) -> bool:
    """True if the command plainly only reads. A patch counts: Codex asks about it as an edit."""
    try:
        os.chdir(cwd)  # For a link that leads through /proc/self/cwd.
    except OSError:
        return False
    files = FileSystem(os.path.realpath, tuple(rules["privatePaths"]))
    shell = Shell(files, os.listdir, os.path.expanduser("~"), rules["gitFolder"] or cwd)
    git_is_safe = rules["gitFolder"] is not None
    return bool(_PATCH.fullmatch(command)) or shell.reads_of(command, cwd).is_plain(git_is_safe)


def _asks_to_leave_sandbox(transcript: str | None) -> bool:
    """True if the model's newest call in the transcript asks to leave the sandbox.

    Codex tells a hook only the command. If this misses, the person is asked again, about leaving.
    """
    try:
        with open(transcript or "", "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL_BYTES))
            calls = list(filter(_MODEL_CALL.search, file))
    except OSError:
        return False
    return bool(calls) and b"require_escalated" in calls[-1]
