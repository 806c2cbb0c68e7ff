"""The hook through which Codex asks before every command.

None of its modes asks about a command that stays inside the sandbox. A hook can hold a command
back, and CODEX_CONFIG adds one to a single process, so none of the person's files is written.
"""

import hashlib
import json
import shlex

from acpmuxd.core.errors import Refusal

VARIABLE = "CODEX_CONFIG"

# Codex runs the command unless its hook exits in time, with status 2 and a reason.
_FOR_EVER_SECONDS = 10 * 365 * 24 * 3600
_BLOCK = "/bin/sh -c 'echo The command was not run. >&2; exit 2'"


def with_hook(config_text: str, client_argv: list[str]) -> str:
    """The person's own CODEX_CONFIG, if any, with the hook added."""
    command = f"{shlex.join([*client_argv, 'gate'])} || {_BLOCK}"
    handler = {"type": "command", "command": command, "timeout": _FOR_EVER_SECONDS, "async": False}
    group = {"matcher": "^Bash$", "hooks": [handler]}
    # Codex skips a hook unless it is given this hash of it.
    identity = json.dumps(
        {"event_name": "pre_tool_use", **group},
        sort_keys=True,
        separators=(",", ":"),
        ensure_ascii=False,
    )
    trust = {"trusted_hash": f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"}
    try:
        config = json.loads(config_text or "{}")
        config.setdefault("features", {})["hooks"] = True
        hooks = config.setdefault("hooks", {})
        groups = hooks.setdefault("PreToolUse", [])
        place = f"/<session-flags>/config.toml:pre_tool_use:{len(groups)}:0"
        groups.append(group)
        hooks.setdefault("state", {})[place] = trust
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise Refusal(
            "config.invalid",
            f"the variable {VARIABLE} is not a JSON object of Codex's settings",
            "Mend or unset it, then run: acpmuxctl session start NAME --new-env",
        ) from None
    return json.dumps(config)
