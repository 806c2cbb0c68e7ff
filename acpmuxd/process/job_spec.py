"""A job, the spec of its command, and the command line that starts its runner."""

import os
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from typing import Literal, Self

from acpmuxd.common.paths import is_utf8
from acpmuxd.process.runner.layout import HEX_FOLDER, decode_fields, encode_fields

_RUN_JOB = os.path.join(os.path.dirname(os.path.abspath(__file__)), "run_job.py")


@dataclass(frozen=True, slots=True)
class Job:
    """One agent or task: a command under a runner, with a folder of its own."""

    id: str
    kind: Literal["task", "agent"]
    folder: str
    boot_id: str
    description: str
    """May become a unit's Description, so it holds nothing secret."""


@dataclass(frozen=True, slots=True)
class Spec:
    """The command and its settings: the part of a job that may hold secrets.

    Surrogate escapes stand for raw bytes.
    """

    argv: list[str]
    cwd: str
    env: dict[str, str]
    wake_socket: str
    timeout_secs: float | None = None
    memory_max: int | None = None
    umask: int | None = None

    def to_bytes(self) -> bytes:
        fields = {
            b"arg": self.argv,
            b"cwd": [self.cwd],
            b"env_name": list(self.env),
            b"env_value": list(self.env.values()),
            b"wake_socket": [self.wake_socket],
            b"timeout_secs": [] if self.timeout_secs is None else [str(self.timeout_secs)],
            b"memory_max": [] if self.memory_max is None else [str(self.memory_max)],
            b"umask": [] if self.umask is None else [str(self.umask)],
        }
        return encode_fields(
            {
                key: [value.encode(errors="surrogateescape") for value in values]
                for key, values in fields.items()
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        fields = decode_fields(data)

        def texts(key: bytes) -> list[str]:
            return [value.decode(errors="surrogateescape") for value in fields.get(key, [])]

        return cls(
            argv=texts(b"arg"),
            cwd=texts(b"cwd")[0],
            env=dict(zip(texts(b"env_name"), texts(b"env_value"), strict=True)),
            wake_socket=texts(b"wake_socket")[0],
            timeout_secs=next(map(float, texts(b"timeout_secs")), None),
            memory_max=next(map(int, texts(b"memory_max")), None),
            umask=next(map(int, texts(b"umask")), None),
        )


class LaunchFailed(Exception):
    """A launcher could not start a job's runner, and trying again would not help."""


@cache
def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def shell_argv(line: str, env: dict[str, str]) -> list[str]:
    """Returns the argv that runs a shell line in bash, or else sh, even if PATH has neither."""
    bash = shutil.which("bash", path=f"{env.get('PATH', os.defpath)}:{os.defpath}")
    return [bash or "/bin/sh", "-c", line]


def runner_argv(job: Job) -> list[str]:
    folder = os.path.abspath(job.folder)
    if not is_utf8(folder):
        folder = HEX_FOLDER + os.fsencode(folder).hex()
    return [sys.executable, "-I", "-S", _RUN_JOB, job.kind, folder]


def runner_stamp() -> tuple[int, int] | None:
    """Returns the inode and ctime of run_job.py, which an upgrade changes.

    None if it is missing.
    """
    try:
        script = os.stat(_RUN_JOB)
    except OSError:
        return None
    return script.st_ino, script.st_ctime_ns
