import shutil
import signal
import tempfile

import pytest

from tests.support.hub import Hub

pytest_plugins = ["tests.support.leaks"]

# A shell starts a background job with SIGINT ignored, and the clients would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def make_hub():
    """Makes hubs that are not started yet."""
    hubs = []

    def make(launcher="direct"):
        # pytest's own folders have names too long for a socket's path.
        hubs.append(Hub(tempfile.mkdtemp(prefix="acpmux-"), launcher))
        return hubs[-1]

    yield make
    for hub in hubs:
        try:
            hub.close()
        finally:
            shutil.rmtree(hub.root, ignore_errors=True)


@pytest.fixture
def hub(make_hub):
    return make_hub().start()


@pytest.fixture(params=["direct", "systemd"])
def either_hub(make_hub, request):
    """The test runs once on each launcher."""
    return make_hub(request.param).start()
