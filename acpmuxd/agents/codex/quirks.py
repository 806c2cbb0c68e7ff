"""What codex-acp does differently from plain ACP."""

import shlex
from contextlib import suppress

from acpmuxd.agents.acp.quirks import Quirks, lacks_launch_settings, needs_launch_settings
from acpmuxd.agents.acp.state import AcpState, AcpTurn
from acpmuxd.agents.codex import hook
from acpmuxd.agents.content import tool_text
from acpmuxd.agents.failures import MAX_MESSAGE_CHARACTERS
from acpmuxd.agents.translator import OWN_MCP_SERVER, Setup, Translator
from acpmuxd.common.json_access import at, object_at, objects_at, text_at
from acpmuxd.common.text import mcp_call_line
from acpmuxd.common.types import Json
from acpmuxd.core.access.gate_decisions import command_input
from acpmuxd.core.agent.events import Failure, Remark

MCP_CLIENT_NAME = "codex-mcp-client"
MCP_INSTRUCTIONS = (
    "Chats and background tasks. A command, `bg_start` or `new` may wait for the person's "
    "approval, and its script is then still running. Do not repeat the call: `wait`, or end your "
    "turn and you are told the outcome."
)
"""The MCP instructions for Codex, which shows 250 characters. Its briefing is in a prompt."""


class CodexMarkers(Quirks):
    """Reads Codex's own fields and wording, which are safe to look for in any agent's frames."""

    def says_session_is_gone(self, message: str) -> bool:
        is_gone = "no rollout found for thread id" in message.lower()
        return is_gone or super().says_session_is_gone(message)

    def starts_own_tool(self, call: Json) -> bool:
        if at(call, "_meta", "is_mcp_tool_call") is True:
            return text_at(call, "rawInput", "server") == OWN_MCP_SERVER
        return super().starts_own_tool(call)

    def unwrap_result(self, call: Json) -> None:
        if result := object_at(call, "rawOutput", "result"):
            blocks = objects_at(result, "content")
            call["content"] = [tool_text(text_at(block, "text")) for block in blocks]
            call["rawOutput"] = result.get("structuredContent")

    def gate_inputs(self, setup: Setup, call: Json) -> tuple[Json, ...]:
        match call:
            case {"rawInput": {"server": str(server), "tool": str(tool), "arguments": arguments}}:
                line = mcp_call_line(f"mcp__{server}__{tool}", arguments)
                return (command_input(line, setup.cwd, leaves_sandbox=False),)
            case {"kind": "execute", "rawInput": {"command": str(line), "cwd": cwd}}:
                lines = [line]
                # Codex leaves a line that has both kinds of quote as one quoted word.
                with suppress(ValueError):
                    if len(words := shlex.split(line)) == 1:
                        lines += words
                return tuple(command_input(each, cwd, leaves_sandbox=True) for each in lines)
        return ()


class CodexQuirks(CodexMarkers):
    agent_name = "@agentclientprotocol/codex-acp"
    program = "codex"
    leaves_calls_running = True
    sends_status_as_chunks = True
    reports_each_call = True
    cuts_instructions = True

    def launch_probe(self, setup: Setup) -> tuple[str, Json]:
        return hook.LIST_METHOD, {"cwd": hook.probe_folder(setup)}

    def check_probe(
        self, agent: Translator[AcpState], result: object, failure: Failure | None
    ) -> str | None:
        state, setup = agent.state, agent.setup
        ours = hook.find(result, setup)
        state.has_own_server = ours is not None
        state.lacks_hook = ours is None or not ours.gates_commands
        if ours is None and needs_launch_settings(setup) and not failure:
            return lacks_launch_settings("Codex", self.program)
        if (state.lacks_hook and setup.must_ask) or (failure and needs_launch_settings(setup)):
            said = failure.message if failure else f"it lists it as {ours and ours.trust_status}"
            return (
                f"Codex does not confirm the hook that makes it ask about commands ({said}). "
                "Install a version that does: npm install -g @agentclientprotocol/codex-acp@2.14.1"
            )
        return None

    def intercept(self, agent: Translator[AcpState], kind: str, update: Json) -> bool:
        """Follows the steers, and takes out the warnings and errors that pose as the reply."""
        turn = agent.state.turn
        if kind == "agent_message_chunk" and "messageId" not in update:
            text = text_at(update, "content", "text")
            if turn is not None and turn.model_error is not None:
                turn.model_error = (turn.model_error + text)[:MAX_MESSAGE_CHARACTERS]
                return True
            if text.startswith("Warning: "):
                agent.events.append(Remark(text.strip()))
                return True
        elif kind == "session_info_update":
            codex = object_at(update, "_meta", "codex")
            if turn is not None and at(codex, "threadStatus", "type") == "systemError":
                turn.model_error = turn.model_error or ""
            if retry := text_at(codex, "error", "message"):
                agent.events.append(Remark(retry))
            return bool(codex) and "title" not in update
        elif turn is not None:
            _drop_read_steers(turn, kind)
        return False

    def is_housekeeping(self, call: Json) -> bool:
        return self.starts_compaction(call) or call["toolCallId"].startswith("mcp_startup")

    def starts_compaction(self, call: Json) -> bool:
        return (call.get("kind"), call.get("title")) == ("think", "Compact conversation")

    def keeps_prompt(self, turn: AcpTurn) -> bool:
        # A failure with no error from its thread is a refusal, before Codex began a turn.
        return (turn.cancelled or turn.model_error is not None) and not turn.is_slash_command

    def amend_request(self, call: Json) -> Json:
        # Codex itself asks about a command only when the command is to leave its sandbox.
        if text_at(call, "rawInput", "command"):
            return call | {"rawInput": call["rawInput"] | {"leavesSandbox": True}}
        return call


def _drop_read_steers(turn: AcpTurn, kind: str) -> None:
    """Forgets the steers that the model has read.

    Codex reports its usage just before it gives the model the steers that have arrived. A denial
    ends the turn with such a report too, so only a tool call after the report shows them read.
    """
    if kind == "usage_update":
        turn.steers_due = len(turn.steers)
    elif kind == "tool_call":
        del turn.steers[: turn.steers_due]
        turn.steers_due = 0
