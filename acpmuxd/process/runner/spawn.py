"""Starting the command as a login shell would, whatever state the runner inherited."""

import _ctypes
import _signal  # type: ignore[import-not-found]
import posix

from .family import read_file
from .layout import Fields

DEFAULT_PATH = b"/usr/local/bin:/usr/bin:/bin"
ORDINARY_UMASK = 0o022
ORDINARY_OPEN_FILES = 1024
PR_SET_CHILD_SUBREAPER = 36
OOM_SCORE = "/proc/self/oom_score_adj"


def spawn(spec: Fields, fds: tuple[int, int, int]) -> int:
    """Returns the pid of the command, which leads a new session. Closes `fds`."""
    argv = spec.get(b"arg")
    if not argv:
        raise ValueError("the command is empty")
    env = dict(zip(spec.get(b"env_name", []), spec.get(b"env_value", []), strict=True))
    _adopt_orphans()
    _lower_open_file_limit()
    posix.umask(int(spec[b"umask"][0]) if b"umask" in spec else ORDINARY_UMASK)
    # At a memory limit the kernel must pick the command, or nobody is left to say what happened.
    own_score = _swap_oom_score(b"1000") if b"memory_max" in spec else None
    folder = posix.open(".", posix.O_PATH)
    try:
        posix.chdir(spec[b"cwd"][0])
        return posix.posix_spawn(
            _find_program(argv[0], env.get(b"PATH", DEFAULT_PATH)),
            argv,
            env,
            file_actions=[(posix.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(fds)],
            setsid=True,
            setsigdef=_signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP},
        )
    finally:
        posix.fchdir(folder)
        for fd in {folder, *fds}:
            posix.close(fd)
        if own_score is not None:
            _swap_oom_score(own_score)


def _find_program(name: bytes, search_path: bytes) -> bytes:
    if b"/" in name:
        return name
    for folder in search_path.split(b":"):
        path = (folder or b".") + b"/" + name
        is_folder = posix.access(path + b"/", posix.F_OK)
        if not is_folder and posix.access(path, posix.X_OK):
            return path
    raise FileNotFoundError(2, "command not found", name)


def _adopt_orphans() -> None:
    """Whatever the command starts then stays our descendant, to be identified and killed."""
    # `ctypes` proper takes five times as long to import.
    prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[arg-type]
    _ctypes.call_function(prctl, (PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def _lower_open_file_limit() -> None:
    """Programs that use select() break under the limit that the hub raised for itself."""
    if posix.sysconf("SC_OPEN_MAX") > ORDINARY_OPEN_FILES:
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (ORDINARY_OPEN_FILES, hard))


def _swap_oom_score(score: bytes) -> bytes:
    previous = read_file(OOM_SCORE)
    with open(OOM_SCORE, "wb", buffering=0) as file:
        file.write(score)
    return previous
