import pytest

from tests.agents.driver import Driver, setup_for
from tests.support.mock_model import MockModel
from tests.support.real_agents import ARGV, KINDS, agent_environment


@pytest.fixture
def model():
    with MockModel() as model:
        yield model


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
        drivers.append(Driver(KINDS[harness], ARGV[harness], env, setup_for(project, **setup)))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.kill()
