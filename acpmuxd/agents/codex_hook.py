"""The hook through which Codex asks before every command.

None of its modes asks about a command that stays inside the sandbox. A hook can hold a command
back, and CODEX_CONFIG adds one to a single process, so none of the person's files is written.
"""

import hashlib
import json
import shlex

from acpmuxd.agents.translator import PATIENCE_SECONDS
from acpmuxd.core.errors import Refusal

VARIABLE = "CODEX_CONFIG"


def with_hook(config_text: str, client_argv: list[str]) -> str:
    """The person's own CODEX_CONFIG, if any, with the hook added."""
    # Only status 2 stops the command. Codex goes on after any other failure.
    command = f"{shlex.join([*client_argv, 'gate'])} || exit 2"
    handler = {"type": "command", "command": command, "timeout": PATIENCE_SECONDS, "async": False}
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
