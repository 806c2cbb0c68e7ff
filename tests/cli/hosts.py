"""Hosts for -H: one real sshd on loopback, where each key logs in to the home of another hub."""

import os
import shutil
import signal
import socket
import subprocess

from tests.support.hub import eventually


def _make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Hosts:
    def __init__(self, local):
        """`local` is the hub whose commands get an `ssh` that knows only these hosts."""
        self._folder = folder = local.root / "ssh"
        folder.mkdir()
        self._port = _free_port()
        (folder / "known_hosts").write_text(f"loopback {_make_key(folder / 'host_key')}")
        (folder / "config").write_text(
            "HostName 127.0.0.1\nHostKeyAlias loopback\nBatchMode yes\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {folder}/known_hosts\n"
            "KexAlgorithms curve25519-sha256\n"
        )
        # ssh finds its config through the password file, not through HOME.
        (folder / "ssh").write_text(
            f"#!/bin/sh\necho $$ > {folder}/pid\n"
            f'exec {shutil.which("ssh")} -F {folder}/config "$@"\n'
        )
        (folder / "ssh").chmod(0o755)
        local.env = local.env | {"PATH": f"{folder}:{local.env['PATH']}"}
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self._port}\nHostKey {folder}/host_key\n"
            f"PidFile {folder}/sshd.pid\nAuthorizedKeysFile {folder}/authorized_keys\n"
            "StrictModes no\nPermitUserEnvironment yes\nPermitUserRC no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        )
        assert os.environ.get("ACPMUX_TEST_PRIVATE_SYSTEMD"), "run under with-systemd"
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # In with-systemd's own /run.
        self._sshd = subprocess.Popen(
            ["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config", "-E", folder / "sshd.log"]
        )
        eventually((folder / "sshd.pid").exists, "sshd")

    def _append(self, name, text):
        with open(self._folder / name, "a") as file:
            file.write(text)

    def add(self, name, hub, command=None):
        options = [f'environment="{variable}={value}"' for variable, value in hub.env.items()]
        options += [f'command="{command}"'] if command else []
        self._append("authorized_keys", f"{','.join(options)} {_make_key(self._folder / name)}")
        self._append(
            "config", f"Host {name}\nPort {self._port}\nIdentityFile {self._folder / name}\n"
        )

    def add_at(self, name, listener):
        """A host that is only this socket of the test's."""
        self._append("config", f"Host {name}\nPort {listener.getsockname()[1]}\n")

    def configure(self, text):
        """Adds to the settings of the newest host."""
        self._append("config", f"{text}\n")

    def ssh(self, *args, **options):
        """The person's own ssh."""
        return subprocess.Popen([self._folder / "ssh", *args], **options)

    def logins(self):
        return (self._folder / "sshd.log").read_text().count("Accepted publickey")

    def cut_newest_link(self):
        os.kill(int((self._folder / "pid").read_text()), signal.SIGKILL)

    def close(self):
        self._sshd.terminate()
        self._sshd.wait()
