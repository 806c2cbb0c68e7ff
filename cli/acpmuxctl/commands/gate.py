"""`acpmuxctl gate`, which Codex runs as its PreToolUse hook."""

import json
import sys
from argparse import Namespace

from acpmuxctl.client import Client
from acpmuxctl.failure import usage_error


def run(_: Namespace) -> None:
    try:
        hook = json.load(sys.stdin.buffer)
        params = {
            "toolCallId": hook["tool_use_id"],
            "command": hook["tool_input"]["command"],
            "cwd": hook["cwd"],
        }
    except (ValueError, LookupError, TypeError):
        raise usage_error(
            "stdin is not the input of a PreToolUse hook",
            "Give a JSON object with tool_use_id, cwd and tool_input.command.",
        ) from None
    with Client() as client:
        client.call("_acpmux/gate", params)
