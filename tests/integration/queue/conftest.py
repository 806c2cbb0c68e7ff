import shutil
import tempfile

import pytest

from tests.support.hub import Hub
from tests.support.inbox import Inbox


@pytest.fixture(scope="module")
def module_hub():
    """Starting a hub takes longer than most of these tests."""
    hub = Hub(tempfile.mkdtemp(prefix="acpmux-"))
    hub.held_timers = ("retry", "restart", "cancel")
    try:
        yield hub.start()
    finally:
        hub.close()
        shutil.rmtree(hub.root)


@pytest.fixture
def hub(module_hub):
    """The module's hub, which each test leaves with no chat, fault or setting."""
    hub = module_hub
    yield hub
    if hub.process.poll() is not None:
        hub.start()
    for chat in hub.call("_acpmux/sessions")["sessions"]:
        hub.call("session/delete", sessionId=chat["sessionId"])
    hub.pings()
    for path in (*hub.faults.iterdir(), hub.log, hub.pings_file):
        path.unlink(missing_ok=True)
    hub.work.mkdir(exist_ok=True)
    hub.configure()
    hub.check_stderr()


@pytest.fixture
def chat(hub):
    return Inbox(hub)
