"""What claude-agent-acp, the ACP adapter for Claude Code, does differently from plain ACP.

The built-in harness `claude` does not use this adapter; see the folder `claude`.
"""

import re

from acpmuxd.agents.acp.frames import PromptResult, TokenCounts
from acpmuxd.agents.acp.quirks import Quirks
from acpmuxd.common.json_access import text_at
from acpmuxd.common.types import Json


class ClaudeAcpMarkers(Quirks):
    """Reads the adapter's own fields, which are safe to look for in any agent's frames."""

    def parent_call(self, meta: Json) -> str:
        return text_at(meta, "claudeCode", "parentToolUseId")

    def ends_own_turn(self, usage: Json) -> bool:
        origin = text_at(usage, "_meta", "_claude/origin", "kind")
        return "cost" in usage and origin not in ("", "human")


class ClaudeAcpQuirks(ClaudeAcpMarkers):
    agent_name = "@agentclientprotocol/claude-agent-acp"

    def turn_tokens(self, result: PromptResult) -> list[tuple[str, TokenCounts]]:
        # Only these figures include subagents and side calls.
        by_model = []
        for entry in result.meta.quota.by_model:
            cached = {"cachedReadTokens": entry.token_count.get("cachedInputTokens")}
            by_model.append((entry.model, TokenCounts.parse(entry.token_count | cached)))
        return by_model or super().turn_tokens(result)

    def escape(self, text: str) -> str:
        # Claude Code puts the file that `@path` names into the prompt, and asks nobody.
        return re.sub(r"(?<![A-Za-z0-9\\])@", r"\\@", text)
