"""The ACP agents that the hub knows: picks a launch by the harness, and quirks by the handshake."""

from acpmuxd.agents.acp.quirks import Quirks
from acpmuxd.agents.claude_acp import ClaudeAcpMarkers, ClaudeAcpQuirks
from acpmuxd.agents.codex import launch as codex
from acpmuxd.agents.codex.quirks import CodexMarkers, CodexQuirks
from acpmuxd.agents.gemini import launch as gemini
from acpmuxd.agents.gemini.quirks import GeminiMarkers, GeminiQuirks
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.opencode import launch as opencode
from acpmuxd.agents.opencode.quirks import OpencodeQuirks
from acpmuxd.agents.translator import Launch, Setup


class UnknownAgentQuirks(ClaudeAcpMarkers, CodexMarkers, GeminiMarkers):
    """For an agent of any other name, which may be a fork or an older release of a known agent."""


class DemoQuirks(UnknownAgentQuirks):
    agent_name = "acpmux-demo"
    restores_cost = False


_LAUNCHES = {"codex": codex.launch, "gemini": gemini.launch, "opencode": opencode.launch}
_QUIRKS = {
    quirks.agent_name: quirks
    for quirks in (ClaudeAcpQuirks(), CodexQuirks(), DemoQuirks(), GeminiQuirks(), OpencodeQuirks())
}


def quirks_of(agent_name: str) -> Quirks:
    return _QUIRKS.get(agent_name) or UnknownAgentQuirks()


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    if program := harness.program:
        return _LAUNCHES[program](harness, setup, env)
    return Launch(harness.argv, opencode.guard_against_wrapped(setup, env), lacks_gate=True)
