"""The imports that the hub makes just after its start."""

import gc
from types import SimpleNamespace

import pytest

from acpmuxd.server import preload


@pytest.fixture
def run(monkeypatch):
    """Runs the preload on a loop with no waits. Returns the delays asked for, and the faults."""

    def run(errors):
        delays, faults = [], []

        def call_later(delay, function, *args):
            delays.append(delay)
            function(*args)

        def import_module(name):
            if errors:
                raise errors.pop()

        loop = SimpleNamespace(call_later=call_later)
        monkeypatch.setattr(preload, "asyncio", SimpleNamespace(get_running_loop=lambda: loop))
        monkeypatch.setattr(preload, "import_module", import_module)
        monkeypatch.setattr(preload.journal, "fault", lambda doing, error: faults.append(error))
        preload.schedule()
        return delays, faults

    return run


def test_an_error_that_passes_is_retried_and_not_logged(run):
    assert run([OSError(), ImportError()]) == ([0.5, 1, 2], [])


def test_an_error_that_lasts_is_logged_once_and_wakes_the_hub_no_more(run):
    error = ImportError()
    assert run([error] * 100) == ([0.5, 1, 2, 4, 8, 16, 32, 64], [error])


def test_the_clients_of_that_moment_can_still_be_collected(run):
    client = [gc]
    run([])
    assert any(each is client for each in gc.get_objects())
