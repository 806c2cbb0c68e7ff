"""An ACP agent's command line and environment."""

from acpmuxd.agents.codex import launch as codex
from acpmuxd.agents.gemini import launch as gemini
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.opencode import launch as opencode
from acpmuxd.agents.translator import Launch, Setup

_PLANS = {"codex": codex.launch, "gemini": gemini.launch, "opencode": opencode.launch}


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    if program := harness.program:
        return _PLANS[program](harness, setup, env)
    # A wrapped opencode is refused in the handshake. This keeps its plugins out until then.
    if opencode.untrusted_settings(setup, env):
        env = env | {opencode.NO_PROJECT: "1"}
    return Launch(harness.argv, env, lacks_gate=True)
