import pytest

from tests.faults.watching import cap


@pytest.fixture
def capped_hub(make_hub):
    """Short of memory and processor time, with a chat `bystander` that must come to no harm."""
    hub = make_hub().start()
    cap(hub)
    hub.new("bystander")
    yield hub
    wire = hub.connect()
    wire.prompt("bystander", "still there?")
    assert wire.reply() == "echo: still there?"
