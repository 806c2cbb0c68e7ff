"""The kinds of agent that need no configuration."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Kind = Literal["acp", "claude"]


@dataclass(frozen=True)
class Harness:
    kind: Kind
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    install_hint: str = ""
    asking_mode: str | None = None
    """For an agent none of whose modes is known to ask."""
    default_env: dict[str, str] = field(default_factory=dict)
    """Unlike `env`, it gives way to the variables of whoever made the chat."""
    runs_codex: bool = False
    """It asks about every command only if it is started with a hook."""


BUILT_IN = {
    "claude": Harness(
        "claude", ["claude"], install_hint="npm install -g @anthropic-ai/claude-code"
    ),
    "codex": Harness(
        "acp",
        ["codex-acp"],
        install_hint="npm install -g @agentclientprotocol/codex-acp",
        runs_codex=True,
    ),
    "gemini": Harness("acp", ["gemini", "--acp"], install_hint="npm install -g @google/gemini-cli"),
    "opencode": Harness(
        "acp",
        ["opencode", "acp"],
        # It has no mode that asks; this makes all of them do so.
        {"OPENCODE_PERMISSION": '{"*": "ask"}'},
        install_hint="npm install -g opencode-ai",
        asking_mode="build",
        # Its last matching rule wins. Naming `*` here moves that rule ahead of the person's own.
        default_env={"OPENCODE_CONFIG_CONTENT": '{"tools": {"*": false}}'},
    ),
    "demo": Harness("acp", [sys.executable, "-I", "-S", str(Path(__file__).with_name("demo.py"))]),
}
