"""A temporary home for a hub, which is removed afterwards with all of that hub's processes."""

import contextlib
import ctypes
import os
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt_once(*_: object) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _end_descendants() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            os.wait()


@contextlib.contextmanager
def scratch_home(config: str) -> Iterator[Path]:
    """Makes this process and its children use a temporary home, and know of no other hub."""
    # The hub and its runners detach themselves, but so they remain our descendants.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for name in [name for name in os.environ if name.startswith("ACPMUX_")]:
        del os.environ[name]
    for number in _ENDING_SIGNALS:
        signal.signal(number, _interrupt_once)
    with tempfile.TemporaryDirectory(prefix="acpmux-demo-") as home:
        try:
            os.environ["ACPMUX_HOME"] = home
            Path(home, "config.toml").write_text(config)
            yield Path(home)
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
            _end_descendants()
