"""Fixtures that fail a test which leaves a child process or an asyncio task behind."""

import asyncio
import inspect
from contextlib import suppress

import psutil
import pytest

from tests.support.hub import OPEN_HUBS, describe
from tests.support.wire import PATIENCE


@pytest.fixture(autouse=True)
def no_leaks(request):
    """As an autouse fixture it ends last. A child that was killed but not waited for counts."""
    before = set(psutil.Process().children())
    if inspect.iscoroutinefunction(request.function):
        request.getfixturevalue("no_leaked_tasks")
    yield
    shared_hubs = {hub.process.pid for hub in OPEN_HUBS if hub.process}
    children = set(psutil.Process().children()) - before
    leaked = {child: describe(child.pid) for child in children if child.pid not in shared_hubs}
    for child in leaked:
        with suppress(psutil.NoSuchProcess):
            child.kill()
            child.wait(PATIENCE)
    assert not leaked, f"the test left child processes: {list(leaked.values())}"


@pytest.fixture
async def no_leaked_tasks():
    yield
    if cancelled := [task for task in asyncio.all_tasks() if task.cancelling()]:
        await asyncio.wait(cancelled, timeout=PATIENCE)
    leaked = asyncio.all_tasks() - {asyncio.current_task()}
    assert not leaked, f"the test left asyncio tasks: {leaked}"
