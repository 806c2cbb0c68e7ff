"""A harness is a kind of agent: a program and its protocol. The built-in harnesses are here."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from acpmuxd.common.types import BudgetUnit

Kind = Literal["acp", "claude"]
Program = Literal["codex", "gemini", "opencode"]
"""The ACP agents that need settings from the hub before they ask about everything."""

_IN_COMMAND_LINE: dict[Program, str] = {
    "codex": r"codex-acp",
    "gemini": r"(^|[/\0])gemini(-cli)?(@[^\0]*)?\0(.*\0)?--(experimental-)?acp(\0|$)",
    "opencode": r"(^|[/\0])opencode(-ai)?(@[^\0]*)?\0acp(\0|$)",
}


@dataclass(frozen=True)
class Harness:
    kind: Kind
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    install_hint: str = ""
    asking_mode: str | None = None
    """The mode in which the agent asks, if that mode has none of the usual names."""
    default_env: dict[str, str] = field(default_factory=dict)
    """Variables that, unlike `env`, give way to those of whoever made the chat."""
    runs: Program | None = None
    """The agent behind `argv`, where that is a wrapper."""

    @property
    def program(self) -> Program | None:
        """The known agent that this harness runs, by `runs` or else by its command line."""
        line = "\0".join(self.argv)
        named = (name for name, pattern in _IN_COMMAND_LINE.items() if re.search(pattern, line))
        return self.runs or next(named, None)

    @property
    def uncounted_units(self) -> tuple[BudgetUnit, ...]:
        """The budget units for which this agent is known to give no figure."""
        if self.program == "opencode":
            return ("tok",)
        return ("usd",) if self.program in ("codex", "gemini") else ()


BUILT_IN = {
    "claude": Harness(
        "claude", ["claude"], install_hint="npm install -g @anthropic-ai/claude-code"
    ),
    "codex": Harness(
        "acp",
        ["codex-acp"],
        install_hint="npm install -g @agentclientprotocol/codex-acp",
        runs="codex",
    ),
    "gemini": Harness(
        "acp", ["gemini", "--acp"], install_hint="npm install -g @google/gemini-cli", runs="gemini"
    ),
    "opencode": Harness(
        "acp",
        ["opencode", "acp"],
        install_hint="npm install -g opencode-ai",
        asking_mode="build",
        runs="opencode",
    ),
    "demo": Harness("acp", [sys.executable, "-I", "-S", str(Path(__file__).with_name("demo.py"))]),
}
