"""`acpmuxctl gate`, which Codex runs as its PreToolUse hook.

The hub puts the hook's rules in ACPMUX_GATE: `privatePaths`, whether it `passesReads` itself, and
the `gitFolder` in which git is known to run no other program.
"""

import json
import os
import re
import sys
from argparse import Namespace

from acpmuxctl.failure import usage_error
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json
from acpmuxd.core.access.call_paths import FileSystem
from acpmuxd.core.access.shell_reads import is_plain_read

_TRANSCRIPT_TAIL_BYTES = 256 * 1024
_PATCH = re.compile(r"apply_patch <<'(\w+)'\n\*\*\* Begin Patch\n(?:(?!\1\n).*\n)*\1\s*")
_MODEL_CALL = re.compile(rb'"type":"(?:function_call|custom_tool_call)"')


def run(_: Namespace) -> None:
    try:
        hook = json.load(sys.stdin.buffer)
        command, cwd = hook["tool_input"]["command"], hook["cwd"]
        rules = json.loads(os.environ.get("ACPMUX_GATE", "{}"))
        params = {
            "toolCallId": hook["tool_use_id"],
            "command": command,
            "cwd": cwd,
            "onlyReads": bool(rules) and _only_reads(command, cwd, rules),
            "leavesSandbox": _asks_to_leave_sandbox(hook.get("transcript_path")),
            "bySubagent": "agent_id" in hook,
        }
    except (ValueError, LookupError, TypeError):
        raise usage_error(
            "stdin is not the input of a PreToolUse hook",
            "Give a JSON object with tool_use_id, cwd and tool_input.command.",
        ) from None
    if not (params["onlyReads"] and rules["passesReads"]):
        with Client() as client:
            client.call("_acpmux/gate", params)


def _only_reads(command: str, cwd: str, rules: Json) -> bool:
    """A patch counts, since Codex asks about it as an edit."""
    try:
        os.chdir(cwd)  # For a link that leads through /proc/self/cwd.
    except OSError:
        return False
    files = FileSystem(os.path.realpath, tuple(rules["privatePaths"]))
    return bool(_PATCH.fullmatch(command)) or is_plain_read(
        files, cwd, command, git_is_safe=cwd == rules["gitFolder"]
    )


def _asks_to_leave_sandbox(transcript: str | None) -> bool:
    """Codex tells a hook only the command, so this looks at the model's newest call.

    If that misses it, the person is asked a second time, about leaving.
    """
    try:
        with open(transcript or "", "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL_BYTES))
            calls = list(filter(_MODEL_CALL.search, file))
    except OSError:
        return False
    return bool(calls) and b"require_escalated" in calls[-1]
