import pytest

from tests.cli.running import Running


@pytest.fixture
def spawn():
    """Starts `acpmuxctl` in a hub's surroundings, and does not wait for it."""
    started = []

    def start(hub, *args, **options):
        started.append(Running(hub, args, **options))
        return started[-1]

    yield start
    for running in started:
        running.close()


@pytest.fixture
def chat(hub):
    hub.new("a")
    return "a"
