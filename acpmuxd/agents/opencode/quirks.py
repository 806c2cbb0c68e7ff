"""What opencode does differently from plain ACP."""

import re

from acpmuxd.agents.acp.frames import PromptResult, Session, TokenCounts
from acpmuxd.agents.acp.quirks import Quirks, lacks_launch_settings, needs_launch_settings
from acpmuxd.agents.acp.state import AcpState
from acpmuxd.agents.opencode.launch import LOOKALIKE_SERVERS
from acpmuxd.agents.opencode.plugin import MODE_MARK
from acpmuxd.agents.translator import OWN_MCP_SERVER, Translator, is_own_tool
from acpmuxd.common.types import Json


class OpencodeQuirks(Quirks):
    agent_name = "OpenCode"
    program = "opencode"
    # It gives the same error whatever kept it from opening a session.
    session_list_limit = 100

    def check_session(self, agent: Translator[AcpState], session: Session) -> str | None:
        modes = [mode for option in session.config_options for mode in option.options]
        agent.state.lacks_hook = all(mode.description != MODE_MARK for mode in modes)
        if not (agent.state.lacks_hook and needs_launch_settings(agent.setup)):
            return None
        reason = lacks_launch_settings("opencode", self.program)
        return f"{reason}. It must not run with --pure or OPENCODE_PURE"

    def check_server_name(self, name: str) -> str | None:
        is_lookalike = re.sub(r"[^\w-]", "_", name) in LOOKALIKE_SERVERS
        return "its tools would pass for the hub's" if is_lookalike else None

    def turn_tokens(self, result: PromptResult) -> list[tuple[str, TokenCounts]]:
        return []  # It gives those of the turn's last model call only.

    def starts_own_tool(self, call: Json) -> bool:
        # Until it has read the model's arguments, opencode titles a call with the tool's name.
        return super().starts_own_tool(call) or (
            call.get("kind") == "other"
            and not call.get("rawInput")
            and is_own_tool(call["title"], prefix=f"{OWN_MCP_SERVER}_")
        )
