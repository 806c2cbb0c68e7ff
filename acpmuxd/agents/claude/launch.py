"""Claude Code's command line and environment."""

from acpmuxd.agents.claude import opening
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.translator import Launch, Setup


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    return Launch(opening.argv(harness.argv, setup), env)


def keep_context(setup: Setup, env: dict[str, str]) -> None:
    """Called while the agent of an open chat is not running."""
