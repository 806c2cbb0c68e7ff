import json

import pytest


@pytest.fixture
def start(start_real, tmp_path):
    def start(settings=None, **options):
        if settings:
            (tmp_path / "home/.claude").mkdir(parents=True)
            (tmp_path / "home/.claude/settings.json").write_text(json.dumps(settings))
        agent = start_real("claude", **options)
        agent.ready()
        return agent

    return start


@pytest.fixture
def agent(start):
    return start()


@pytest.fixture
def gate(tmp_path):
    """The model holds a reply that follows `mock:until {gate}` until this file exists."""
    return tmp_path / "gate"
