"""Variables that keep a job's programs from waiting for a person at a terminal."""

import os

_FORCED = {"EDITOR": "false", "VISUAL": "false", "PAGER": "cat", "GIT_PAGER": "cat"}
_DEFAULTS = {
    # Git then takes the message that it has, and fails where it has none.
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
_CALLERS_TERMINAL = ("GPG_TTY", "SSH_TTY")
"""Removed, or gpg-agent would ask for a passphrase on the terminal that the person is using."""
_GIT_EDITORS = ("GIT_EDITOR", "GIT_SEQUENCE_EDITOR")
"""Git's editor variables.

Scripts set these to edit a message or a rebase, so only a real editor is replaced.
"""
_INTERACTIVE_EDITORS = (
    *("vi", "vim", "nvim", "gvim", "editor", "sensible-editor", "nano", "pico", "micro", "joe"),
    *("emacs", "emacsclient", "hx", "kak", "mcedit", "code", "codium", "cursor", "subl", "zed"),
)


def non_interactive_env(env: dict[str, str]) -> dict[str, str]:
    """Returns `env` with editors, pagers and password prompts turned off."""
    result = _DEFAULTS | env | _FORCED
    for name in _CALLERS_TERMINAL:
        result.pop(name, None)
    for name in _GIT_EDITORS:
        if os.path.basename(env.get(name, "").partition(" ")[0]) in _INTERACTIVE_EDITORS:
            result[name] = "true"
    return result
