"""`SSH_AUTH_SOCK` of agents and tasks, as logins come and go."""

import os
import subprocess

import pytest

from tests.cli.hosts import Hosts
from tests.support.hub import eventually

LIST_KEYS = "ssh-add -l"


class SshAgent:
    """Holds one key, whose comment is its name."""

    def __init__(self, hub, name):
        self.env = {"SSH_AUTH_SOCK": str(hub.root / f"{name}.sock")}
        argv = ["ssh-agent", "-D", "-a", self.env["SSH_AUTH_SOCK"]]
        self.process = subprocess.Popen(argv, stdout=subprocess.PIPE)
        self.process.stdout.readline()
        key = hub.root / f"{name}.key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", key])
        subprocess.run(["ssh-add", "-q", key], env=hub.env | self.env, check=True)

    def end(self):
        self.process.terminate()
        self.process.wait()
        self.process.stdout.close()


@pytest.fixture
def ssh_agent(hub):
    agents = []
    yield lambda name: agents.append(SshAgent(hub, name)) or agents[-1]
    for agent in agents:
        agent.end()


@pytest.fixture
def log_in(hub, make_hub, ssh_agent):
    """Runs a command through a real sshd with a forwarded agent. Returns what logs out."""
    local = make_hub()
    hosts = Hosts(local)
    hosts.add("box", hub)

    def log_in(name, command="acpmuxctl ls"):
        agent = ssh_agent(name).env["SSH_AUTH_SOCK"]
        script = f"{command} >&2 && echo $SSH_AUTH_SOCK && cat"
        ssh = subprocess.Popen(
            ["ssh", f"-oIdentityAgent={agent}", "-A", "box", script],
            env=local.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        forwarded = ssh.stdout.readline().strip()
        assert forwarded

        def log_out():
            ssh.communicate()
            eventually(lambda: not os.path.exists(forwarded), "the end of the login")

        return log_out

    yield log_in
    hosts.close()


def keys(hub, chat):
    """As the chat's running agent finds them."""
    wire = hub.connect()
    wire.prompt(chat, f"demo:run {LIST_KEYS}")
    return wire.reply()


def new_chat(hub, name, env=None):
    hub.cli("new", "-n", name, "--policy", "approve-all", env=env)


def test_an_agent_follows_the_newest_login_and_comes_back_to_an_earlier_one(hub, log_in):
    end_first = log_in("first", f"acpmuxctl new -n a --policy approve-all --cwd {hub.work}")
    assert "first" in keys(hub, "a")
    end_first()
    end_second = log_in("second")
    assert "second" in keys(hub, "a")
    end_short = log_in("short")
    assert "short" in keys(hub, "a")
    hub.restart()
    end_short()
    assert "second" in keys(hub, "a")
    end_second()
    assert len(hub.agent_log("a", "start")) == 1


def test_a_running_task_follows_too_and_a_dead_socket_is_not_followed(hub, ssh_agent):
    old, new = ssh_agent("old"), ssh_agent("new")
    os.mkfifo(hub.work / "gate")
    task = hub.cli("bg", "start", f"read < gate; {LIST_KEYS}", env=old.env).stdout.strip()
    old.process.kill()
    old.process.wait()
    hub.cli("ls", env=new.env)
    hub.cli("ls", env=old.env)
    (hub.work / "gate").write_text("\n")
    hub.cli("bg", "wait", task)
    assert "new" in hub.cli("bg", "output", task).stdout


def test_a_private_agent_is_kept_and_not_shared_and_a_chat_with_none_gets_none(
    hub, log_in, ssh_agent
):
    log_out = log_in("person", f"acpmuxctl new -n a --policy approve-all --cwd {hub.work}")
    new_chat(hub, "private", ssh_agent("deploy").env)
    new_chat(hub, "none")
    assert "person" in keys(hub, "a")
    log_out()
    log_out = log_in("later")
    assert "later" in keys(hub, "a")
    assert "deploy" in keys(hub, "private")
    assert "Could not open a connection" in keys(hub, "none")
    log_out()


def test_neither_an_agent_nor_a_peer_moves_the_link(hub, ssh_agent):
    old, theirs = ssh_agent("old"), ssh_agent("theirs")
    new_chat(hub, "a", old.env)
    assert "old" in keys(hub, "a")
    old.end()
    hub.wire.prompt("a", f"demo:run SSH_AUTH_SOCK={theirs.env['SSH_AUTH_SOCK']} acpmuxctl ls")
    greeting = '{"id": 1, "method": "initialize", "params": {"protocolVersion": 1}}\n'
    hub.cli("acp", "--origin", "peer", "--peer-name", "ci", env=theirs.env, input=greeting)
    assert "Error connecting" in keys(hub, "a")


def test_a_state_folder_too_long_for_a_socket_still_gets_links(make_hub, ssh_agent):
    hub = make_hub()
    hub.home = hub.home.rename(hub.root / ("long" * 30))
    hub.socket = hub.root / "hub.sock"
    hub.env |= {"ACPMUX_HOME": str(hub.home), "ACPMUX_SOCKET": str(hub.socket)}
    old, new = ssh_agent("old"), ssh_agent("new")
    new_chat(hub.start(), "a", old.env)
    old.end()
    hub.cli("ls", env=new.env)
    assert "new" in keys(hub, "a")


def test_an_ssh_agent_that_is_restarted_at_its_old_path_is_found_with_no_command(hub, ssh_agent):
    keyring = ssh_agent("keyring")
    new_chat(hub, "a", keyring.env)
    keyring.end()
    assert "Error connecting" in keys(hub, "a")
    (hub.root / "keyring.key").unlink()
    ssh_agent("keyring")
    assert "keyring" in keys(hub, "a")
