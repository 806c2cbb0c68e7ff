"""Starts the command with default signals, an ordinary file limit, and the spec's umask."""

import _ctypes
import _signal  # type: ignore[import-not-found]
import posix

from .layout import Fields

DEFAULT_PATH = b"/usr/local/bin:/usr/bin:/bin"
ORDINARY_UMASK = 0o022
ORDINARY_OPEN_FILES = 1024
PR_SET_CHILD_SUBREAPER = 36
TASK_OOM_SCORE = b"800"
"""A task's `oom_score_adj`.

Above the 200 of a user's units: when memory runs out, a build dies before a hub or an agent.
"""
LIMITED_OOM_SCORE = b"1000"
"""The highest: at a memory limit the kernel must kill the command, so the runner can record it."""


def spawn(kind: str, spec: Fields, fds: tuple[int, int, int]) -> int:
    """Starts the command as the leader of a new session, and returns its pid. Closes `fds`."""
    _become_subreaper()
    error_pipe, child_end = posix.pipe()
    # Not posix_spawn(): some builds of Python cannot start a session with it.
    pid = posix.fork()
    if pid == 0:
        try:
            _exec_command(kind, spec, fds)
        except Exception as error:
            posix.write(child_end, describe_error(error).encode(errors="replace")[:2048])
        finally:
            posix._exit(127)
    for fd in {child_end, *fds}:
        posix.close(fd)
    message = posix.read(error_pipe, 2048)
    posix.close(error_pipe)
    if message:
        posix.waitpid(pid, 0)
        raise ValueError(message.decode(errors="replace"))
    return pid


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and isinstance(error.filename, bytes):
        return f"{error.filename.decode(errors='replace')[:300]}: {error.strerror}"
    return str(error) or repr(error)


def _exec_command(kind: str, spec: Fields, fds: tuple[int, int, int]) -> None:
    posix.setsid()
    for number in _signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP}:
        if _signal.getsignal(number) != _signal.SIG_DFL:
            _signal.signal(number, _signal.SIG_DFL)
    argv = spec.get(b"arg")
    if not argv:
        raise ValueError("the command is empty")
    env = dict(zip(spec.get(b"env_name", []), spec.get(b"env_value", []), strict=True))
    _lower_open_file_limit()
    posix.umask(int(spec[b"umask"][0]) if b"umask" in spec else ORDINARY_UMASK)
    if kind == "task":
        _set_oom_score(LIMITED_OOM_SCORE if b"memory_max" in spec else TASK_OOM_SCORE)
    for number, fd in enumerate(fds):
        posix.dup2(fd, number)
    posix.chdir(spec[b"cwd"][0])
    posix.execve(_find_program(argv[0], env.get(b"PATH", DEFAULT_PATH)), argv, env)


def _find_program(name: bytes, search_path: bytes) -> bytes:
    if b"/" in name:
        return name
    for folder in search_path.split(b":"):
        path = (folder or b".") + b"/" + name
        is_folder = posix.access(path + b"/", posix.F_OK)
        if not is_folder and posix.access(path, posix.X_OK):
            return path
    raise FileNotFoundError(2, "command not found", name)


def _become_subreaper() -> None:
    """Makes the runner adopt the command's orphans, so that they can be identified and killed."""
    # `ctypes` proper takes five times as long to import.
    prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[arg-type]
    _ctypes.call_function(prctl, (PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def _lower_open_file_limit() -> None:
    """Undoes the hub's raised limit on open files, under which programs that use select() break."""
    if posix.sysconf("SC_OPEN_MAX") > ORDINARY_OPEN_FILES:
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (ORDINARY_OPEN_FILES, hard))


def _set_oom_score(score: bytes) -> None:
    try:
        posix.write(posix.open("/proc/self/oom_score_adj", posix.O_WRONLY), score)
    except OSError:
        # A container may forbid it, which is no reason to fail the command.
        return
