from dataclasses import replace

import pytest

from tests.agents.driver import Driver, setup_for
from tests.support import real_agents
from tests.support.mock_model import MockModel
from tests.support.real_agents import ARGV, KINDS, agent_environment


@pytest.fixture
def model():
    with MockModel() as model:
        yield model


@pytest.fixture(params=real_agents.CODEX_MODELS)
def either_codex_model(request, monkeypatch):
    monkeypatch.setattr(real_agents, "codex_model", real_agents.CODEX_MODELS[request.param])


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def start_real(tmp_path, project, model):
    """Starts "claude" or "codex" in `project`. An `env` value of None unsets that variable."""
    drivers = []

    def start(harness, env=None, **setup):
        env = agent_environment(harness, tmp_path / "home", model.url) | (env or {})
        env = {name: value for name, value in env.items() if value is not None}
        setup = replace(setup_for(project, **setup), context_folder=str(tmp_path / "context"))
        if harness == "codex":  # With no hub behind it, the hook lets every command through.
            setup = replace(setup, client_argv=["/bin/true"])
        drivers.append(Driver(KINDS[harness], ARGV[harness], env, setup))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.kill()
