import pytest

from tests.systemd.host import Host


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
