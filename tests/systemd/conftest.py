import pytest

from tests.systemd.host import Host
from tests.systemd.mounts import Mounts


@pytest.fixture
def make_host():
    hosts = []

    def make(**options):
        hosts.append(Host(**options))
        return hosts[-1]

    yield make
    for host in hosts:
        host.power_off()


@pytest.fixture
def bare(make_host):
    return make_host()


@pytest.fixture
def host(bare):
    """With the units installed, and no hub running yet."""
    bare.ctl("install")
    return bare


@pytest.fixture
def make_mounts(tmp_path):
    made = []

    def make(script):
        made.append(Mounts(script, tmp_path))
        return made[-1]

    yield make
    for mounts in made:
        mounts.close()
