"""Keeps the `SSH_AUTH_SOCK` of agents and tasks alive from one login to the next.

A job gets the path of a symbolic link, which the hub moves. The links are all the state there is:

    login        to the socket of the newest live login; for jobs whose own was forwarded
    ID           to any other ssh-agent, until that is dead and a login is not; then to `login`
    ID.login     to the socket of each live login, for when a newer one ends
"""

import errno
import os
import socket
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass

from asyncinotify import Mask, Watch

from acpmuxd import journal
from acpmuxd.process.file_watcher import FileWatcher
from acpmuxd.process.job_processes import environment_of
from acpmuxd.process.runner.process_tree import read_file

VARIABLE = "SSH_AUTH_SOCK"
NEWEST = "login"
LOGIN_SUFFIX = ".login"
LONGEST_SOCKET_PATH = 107
_FORWARDERS = (b"sshd", b"dropbear", b"tailscaled")


@dataclass(frozen=True, slots=True, order=True)
class _Login:
    """A login's ssh-agent socket. The `login` link points to the greatest.

    Forwarded agents sort higher, since a local one may have been started for a single command.
    """

    is_forwarded: bool
    began_at: int
    socket: str


def link_folder(state_dir: str, hub_socket: str) -> str:
    """Returns the folder for the links: in the state folder, unless a socket path would not fit."""
    folder = f"{state_dir}/ssh"
    return folder if _fits(f"{folder}/{_link_name('')}") else f"{hub_socket}.ssh"


class SshAgentLinks:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._logins: dict[str, _Login] = {}
        self._private: set[str] = set()
        self._files = FileWatcher(Mask.ATTRIB | Mask.DELETE_SELF | Mask.MOVE_SELF)
        self._watches: set[Watch] = set()

    def recover(self, in_use: bool) -> None:
        """Reads the links of earlier hubs. `in_use` says that their jobs may still run."""
        with suppress(OSError):
            self._require_own_folder()
            for name in os.listdir(self._folder):
                target = os.readlink(f"{self._folder}/{name}")
                if name.endswith(LOGIN_SUFFIX) and (login := _find_login(target)):
                    self._logins[target] = login
                elif name == _link_name(target):
                    self._private.add(target)
                elif name.endswith(LOGIN_SUFFIX) or not in_use:
                    os.unlink(f"{self._folder}/{name}")
            self._refresh()

    def close(self) -> None:
        self._files.close()

    def person_connected(self, pid: int) -> None:
        """Registers the `SSH_AUTH_SOCK` of the person's process as a login's socket."""
        with suppress(OSError):
            if self._is_real_socket(path := environment_of(pid).get(VARIABLE, "")):
                self._note_login(path)
                self._refresh()

    def with_link(self, env: dict[str, str]) -> dict[str, str]:
        """Returns a job's environment with a link in place of its ssh-agent's socket."""
        path = env.get(VARIABLE, "")
        try:
            return env | {VARIABLE: self._link_for(path)} if os.path.isabs(path) else env
        except OSError as error:
            message = f"{VARIABLE} will not follow new logins: {self._folder}: {error.strerror}"
            journal.event("hub", message, warning=True)
            return env

    def _is_real_socket(self, path: str) -> bool:
        return os.path.isabs(path) and os.path.dirname(path) != self._folder

    def _link_for(self, path: str) -> str:
        name = NEWEST
        if not self._is_real_socket(path):
            name = os.path.basename(path) if os.path.islink(path) else NEWEST
        elif (login := self._logins.get(path) or _find_login(path)) and login.is_forwarded:
            self._note_login(path)
        else:
            name = _link_name(path)
            self._set_link(name, path)
            self._private.add(path)
        self._make_folder()
        self._refresh()
        return f"{self._folder}/{name}"

    def _note_login(self, path: str) -> None:
        known = self._logins.get(path)
        if known and known.began_at == os.stat(path).st_mtime_ns:
            return
        if login := _find_login(path):
            name = _link_name(path)
            self._set_link(name + LOGIN_SUFFIX, path)
            self._logins[path] = login
            if os.path.islink(f"{self._folder}/{name}"):
                # A private agent has come back at its old path.
                self._set_link(name, path)
                self._private.add(path)

    def _refresh(self) -> None:
        """Moves each link off a socket that has died, and watches for the next to go."""
        for path in [path for path in self._logins if _is_dead(path)]:
            del self._logins[path]
            with suppress(FileNotFoundError):
                os.unlink(f"{self._folder}/{_link_name(path)}{LOGIN_SUFFIX}")
        for path in [path for path in self._private if self._logins and _is_dead(path)]:
            self._set_link(_link_name(path), NEWEST)
            self._private.remove(path)
        targets = set(self._private)
        if self._logins:
            targets.add(newest := max(self._logins.values()).socket)
            self._set_link(NEWEST, newest)
        earlier, self._watches = self._watches, set()
        for target in targets:
            # Without its watch, a link moves at the next connection or launch.
            with suppress(OSError):
                self._watches.add(self._files.add(target, self._socket_changed))
        for watch in earlier - self._watches:
            self._files.remove(watch)

    def _socket_changed(self) -> None:
        with suppress(OSError):
            self._refresh()

    def _set_link(self, name: str, target: str) -> None:
        link, temporary = f"{self._folder}/{name}", f"{self._folder}/new"
        with suppress(FileNotFoundError):
            if os.readlink(link) == target:
                return
        self._make_folder()
        with suppress(FileNotFoundError):
            os.unlink(temporary)
        os.symlink(target, temporary)
        os.replace(temporary, link)

    def _make_folder(self) -> None:
        if not _fits(f"{self._folder}/{_link_name('')}"):
            raise OSError(0, "the path is too long for a socket")
        with suppress(FileExistsError):
            os.mkdir(self._folder, 0o700)
        self._require_own_folder()

    def _require_own_folder(self) -> None:
        """Raises if the folder is another user's. It may be in /tmp, beside the hub's socket."""
        if os.lstat(self._folder).st_uid != os.getuid():
            raise PermissionError(0, "it is another user's")


def _link_name(path: str) -> str:
    """Returns a hash of seven characters, so that a link fits wherever `acpmux.sock` does."""
    return f"{zlib.crc32(os.fsencode(path)) >> 4:07x}"


def _fits(path: str) -> bool:
    return len(os.fsencode(path)) <= LONGEST_SOCKET_PATH


def _is_dead(path: str) -> bool:
    """True if nothing listens at `path`.

    The probe has the wrong socket type, so that a live ssh-agent never sees a connection.
    """
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(path)
        except OSError as error:
            return error.errno != errno.EPROTOTYPE
    return True


def _find_login(path: str) -> _Login | None:
    """Returns the login whose ssh-agent listens at `path`, or None if nothing does."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as agent:
        try:
            agent.connect(path)
            began_at = os.stat(path).st_mtime_ns
        except OSError:
            return None
        (pid,) = struct.unpack("i", agent.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
    try:
        program = read_file(f"/proc/{pid}/comm")
    except OSError:
        # ssh-agent listens and then forks, so that pid is gone.
        program = b""
    return _Login(program.startswith(_FORWARDERS), began_at, path)
