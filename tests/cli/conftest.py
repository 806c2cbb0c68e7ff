from contextlib import ExitStack

import pytest

from tests.cli.running import Running


@pytest.fixture
def spawn(make_hub):
    """Starts `acpmuxctl` in a hub's surroundings, and does not wait for it.

    A client that the end of its input does not end fails the test. `make_hub` is named so that
    the hubs are still there at that time.
    """
    started = []

    def start(hub, *args, **options):
        started.append(Running(hub, args, **options))
        return started[-1]

    yield start
    with ExitStack() as stack:
        for running in started:
            stack.callback(running.close)
        for running in started:
            running.finish()


@pytest.fixture
def chat(hub):
    hub.new("a")
    return "a"
