"""The other tools, found on the PATH. Each has its files in the benchmark's scratch folder."""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager

from acpmuxd.agents.harnesses import BUILT_IN
from tests.bench.rig import command
from tests.support.hub import eventually


class Peer:
    def __init__(self, program, env, *fixed):
        self.argv, self.env = [shutil.which(program), *fixed], env

    def command(self, *args):
        return command([*self.argv, *args], self.env)

    def output(self, *args):
        done = subprocess.run([*self.argv, *args], env=self.env, capture_output=True, check=True)
        return done.stdout.decode()


def _environment(hub, name):
    home = hub.root / name
    home.mkdir()
    return {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}


@contextmanager
def pueue(hub, callback=None):
    if not shutil.which("pueued"):
        yield None
        return
    env = _environment(hub, "pueue")
    config, sock = hub.root / "pueue.yml", hub.root / "pueue" / "s"
    shared = {"pueue_directory": env["HOME"], "runtime_directory": env["HOME"]}
    shared["unix_socket_path"] = str(sock)
    config.write_text(json.dumps({"shared": shared, "daemon": {"callback": callback}}))
    argv = [shutil.which("pueued"), "-c", config]
    with subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL) as daemon:
        try:
            eventually(sock.exists)
            peer = Peer("pueue", env, "-c", str(config))
            peer.output("parallel", "0")
            yield peer
        finally:
            daemon.kill()


@contextmanager
def task_spooler(hub):
    if not shutil.which("tsp"):
        yield None
        return
    env = _environment(hub, "tsp") | {"TS_MAXFINISHED": "20000"}
    peer = Peer("tsp", env | {"TS_SOCKET": f"{env['HOME']}/s"})
    try:
        yield peer
    finally:
        peer.output("-K")


@contextmanager
def acpx(hub):
    """With a warm session of the demo agent, which ends with the hub's other processes."""
    if not shutil.which("acpx"):
        yield None
        return
    agent = shlex.join(BUILT_IN["demo"].argv)
    options = ("--agent", agent, "--cwd", str(hub.work), "--format", "quiet")
    peer = Peer("acpx", _environment(hub, "acpx"), *options)
    peer.output("sessions", "new")
    peer.output("prompt", "warm up")
    yield peer
