"""A real hub whose chat `a` has a real agent on the mock model."""

import json

from tests.support.hub import eventually
from tests.support.real_agents import harness_config


def start_hub(hub, harness, model, settings=None, **options):
    """`settings` are Claude Code's own."""
    home = hub.root / "agent-home"
    hub.configure(harness_config(harness, home, model.url))
    if settings:
        (home / ".claude").mkdir()
        (home / ".claude/settings.json").write_text(json.dumps(settings))
    hub.start().new("a", harness=harness, **options)
    return hub


def until_printed(hub, text):
    """Waits for it in the agent's raw output, which has more than the chat's records."""
    (spool,) = hub.home.glob("agents/*/stdout")
    eventually(lambda: text.encode() in spool.read_bytes(), f"the agent to print {text}")


def script(*lines):
    return "\n".join(lines)
