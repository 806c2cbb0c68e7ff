import asyncio

import pytest

from tests.process.rig import Rig


@pytest.fixture(params=["direct", "systemd"])
def launcher(request):
    return request.param


@pytest.fixture
async def rig(launcher, tmp_path):
    errors = []
    asyncio.get_running_loop().set_exception_handler(lambda _, error: errors.append(error))
    rig = Rig(launcher, tmp_path)
    await rig.open()
    yield rig
    await rig.clean_up()
    assert errors == []
