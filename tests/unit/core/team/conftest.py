import pytest

from tests.unit.core.swarm import Swarm


@pytest.fixture
def swarm():
    return Swarm()


@pytest.fixture
def lead(swarm):
    return swarm.add("lead")


@pytest.fixture
def worker(swarm, lead):
    return swarm.add("worker", parent="lead")
