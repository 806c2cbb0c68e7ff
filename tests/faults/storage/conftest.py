import pytest

from tests.faults.storage.disks import own_disk


@pytest.fixture
def down(make_hub):
    """A hub that is not started yet."""
    return make_hub()


@pytest.fixture
def disk(down):
    """The file system of `down`'s state folder."""
    with own_disk(down.home) as disk:
        yield disk
