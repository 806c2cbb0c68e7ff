"""What Gemini CLI does differently from plain ACP."""

import re

from acpmuxd.agents.acp.frames import PromptResult, TokenCounts
from acpmuxd.agents.acp.quirks import Quirks
from acpmuxd.agents.translator import OWN_MCP_SERVER
from acpmuxd.common.json_access import text_at
from acpmuxd.common.types import Json

_SESSION_IS_GONE = re.compile(r'Invalid session identifier "|No previous sessions found', re.I)


class GeminiMarkers(Quirks):
    """Reads Gemini's own fields and wording, which are safe to look for in any agent's frames."""

    def says_session_is_gone(self, message: str) -> bool:
        return bool(_SESSION_IS_GONE.search(message)) or super().says_session_is_gone(message)

    def names_own_tool(self, call: Json) -> bool:
        server = text_at(call, "_meta", "gemini-cli", "mcp", "server_name")
        return server == OWN_MCP_SERVER or super().names_own_tool(call)


class GeminiQuirks(GeminiMarkers):
    agent_name = "gemini-cli"
    program = "gemini"
    reports_each_call = True

    def turn_tokens(self, result: PromptResult) -> list[tuple[str, TokenCounts]]:
        # Its thoughts are in neither its output nor its total.
        ((model, counts),) = super().turn_tokens(result)
        if thoughts := counts.thought_tokens:
            names = ("output_tokens", "total_tokens")
            sums = {name: (getattr(counts, name) or 0) + thoughts for name in names}
            counts = counts.model_copy(update=sums)
        return [(model, counts)]
