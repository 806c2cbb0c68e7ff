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


def start_child(hub, harness, model, trusted, folder=None):
    """Chat `a`, under `approve-reads`, as the child of a chat that has `--trust` for `trusted`."""
    trusted.mkdir(exist_ok=True)
    hub.configure(harness_config(harness, hub.root / "agent-home", model.url))
    work, hub.work = hub.work, trusted
    hub.start().new("parent", policy="approve-all", trust=True)
    hub.work = work
    options = {"name": "a", "harness": harness, "policy": "approve-reads", "follow": False}
    parent = hub.connect(as_chat="parent")
    parent.call("session/new", cwd=str(folder or work), _meta={"acpmux": options})
