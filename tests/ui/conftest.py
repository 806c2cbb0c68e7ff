import pytest

from tests.ui.driver import SCRIPTED_DEMO


@pytest.fixture
def hub(make_hub):
    """With one chat, "a"."""
    hub = make_hub()
    hub.configure(SCRIPTED_DEMO)
    hub.start().new("a")
    return hub
