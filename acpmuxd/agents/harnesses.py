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


BUILT_IN = {
    "claude": Harness(
        "claude", ["claude"], install_hint="npm install -g @anthropic-ai/claude-code"
    ),
    "codex": Harness(
        "acp", ["codex-acp"], install_hint="npm install -g @agentclientprotocol/codex-acp"
    ),
    "demo": Harness("acp", [sys.executable, "-I", "-S", str(Path(__file__).with_name("demo.py"))]),
}
