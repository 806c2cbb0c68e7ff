"""A real hub whose chat `a` has a real agent on the mock model."""

import json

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


def script(*lines):
    return "\n".join(lines)
