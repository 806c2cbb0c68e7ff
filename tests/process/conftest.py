import asyncio
from unittest import mock

import pytest

from acpmuxd.process.direct_launcher import DirectLauncher
from tests.process.rig import Rig
from tests.support.wire import PATIENCE


@pytest.fixture(params=["direct", "systemd"])
def launcher(request):
    return request.param


@pytest.fixture
def reap_runners():
    """Waits for the runners that a closed supervisor leaves as children of the test."""
    runners, real = [], DirectLauncher._await_exit

    def remember(launcher, job_id, runner):
        runners.append(runner)
        real(launcher, job_id, runner)

    with mock.patch.object(DirectLauncher, "_await_exit", remember):
        yield
    for runner in runners:
        runner.wait(PATIENCE)


@pytest.fixture
async def rig(launcher, tmp_path, reap_runners):
    errors = []
    asyncio.get_running_loop().set_exception_handler(lambda _, error: errors.append(error))
    rig = Rig(launcher, tmp_path)
    await rig.open()
    yield rig
    await rig.clean_up()
    assert errors == []
    rig.check_for_orphans()
