"""An ACP agent's command line and environment."""

from acpmuxd.agents import codex_hook
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.translator import Launch, Setup


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    if harness.runs_codex and setup.asks_every_command:
        config = codex_hook.with_hook(env.get(codex_hook.VARIABLE, ""), setup.client_argv)
        return Launch(harness.argv, env | {codex_hook.VARIABLE: config})
    return Launch(harness.argv, env, lacks_gate=harness.runs_codex)
