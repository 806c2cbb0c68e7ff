"""Connects to another host's hub, through the system's ssh and that host's `acpmuxctl acp`."""

import contextlib
import socket
import subprocess
import tempfile

from acpmuxctl.failure import Failure
from acpmuxd.common.text import one_line

# These win over the person's ssh_config, which is written for logins.
_OPTIONS = (
    "-xT",
    "-oClearAllForwardings=yes",
    # A master that runs is still used. Were this the master, its end would cut other sessions.
    "-oControlMaster=no",
    # Our command runs, with stdin and stdout to itself, in the process that `close` ends.
    "-oRemoteCommand=none",
    "-oSessionType=default",
    "-oStdinNull=no",
    "-oPermitLocalCommand=no",
    "-oForkAfterAuthentication=no",
    # The last line of stderr is to be the cause of a failure.
    "-oLogLevel=INFO",
    "-oConnectTimeout=10",
    "-oServerAliveInterval=15",
    "-oServerAliveCountMax=3",
)
_COMMAND_NOT_FOUND = 127


class SshSocket(socket.socket):
    """One end of a socket pair; the other is the stdin and stdout of ssh. Closing it ends ssh."""

    def __init__(self, host: str, may_prompt: bool) -> None:
        """With `may_prompt`, ssh may use the terminal, to ask for a password say."""
        options = _OPTIONS if may_prompt else (*_OPTIONS, "-oBatchMode=yes")
        ours, theirs = socket.socketpair()
        self._host = host
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        with ours, theirs:
            try:
                self._ssh = subprocess.Popen(
                    ["ssh", *options, "--", host, "acpmuxctl", "acp"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=self._stderr,
                )
            except OSError as error:
                self._stderr.close()
                raise Failure(
                    "host.no_ssh", f"cannot run ssh: {error.strerror}", "Install openssh-client."
                ) from None
            super().__init__(fileno=ours.detach())

    def why_closed(self) -> Failure:
        """Returns ssh's last complaint. Call it after the end of the stream, and before `close`."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._ssh.wait(1)
        self._stderr.seek(0)
        lines = self._stderr.read().decode(errors="replace").strip().splitlines()
        return Failure(
            "host.unreachable",
            f"{self._host}: {one_line(lines[-1], 300) if lines else 'the connection closed'}",
            "Install acpmux there, on the PATH that ssh commands get."
            if self._ssh.returncode == _COMMAND_NOT_FOUND
            else f"Check that `ssh {self._host} acpmuxctl --version` works.",
        )

    def close(self) -> None:
        super().close()
        self._ssh.terminate()
        self._ssh.wait()
        self._stderr.close()
