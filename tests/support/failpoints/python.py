"""Failpoints and probes of the interpreter. Runners and clients use this module too."""

import os
import posix
import signal
import sys

from tests.support.failpoints import failpoint, probe, replace

_late_imports = []


@failpoint
def old_c_library():
    """Takes away what conda-forge's builds of 3.13 and 3.14 lack."""

    def posix_spawn(*args, **options):
        if options.get("setsid"):
            raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
        return real(*args, **options)

    def closerange(low, high):
        assert high < 2**20, "with no close_range(), this takes minutes"
        real_closerange(low, high)

    real_closerange = replace(posix, "closerange", closerange)
    real = replace(posix, "posix_spawn", posix_spawn)
    replace(os, "posix_spawn", posix_spawn)
    del os.pidfd_open, posix.pidfd_open, signal.pidfd_send_signal


@failpoint
def use_executable(path):
    replace(sys, "executable", path)


@failpoint
def clear_umask():
    os.umask(0)


@failpoint
def record_imports():
    class Recorder:
        def find_spec(self, name, *_):
            if not name.startswith(f"{__package__}."):
                _late_imports.append(name)

    sys.meta_path.insert(0, Recorder())


@probe
def late_imports(hub):
    """The modules that were looked for since `record_imports`."""
    return _late_imports


@probe
def loaded_modules(hub):
    return list(sys.modules)
