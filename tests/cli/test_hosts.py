"""-H, through a real sshd."""

import json
import socket
import subprocess

import pytest

from tests.cli.hosts import Hosts


@pytest.fixture
def here(make_hub):
    return make_hub()


@pytest.fixture
def hosts(here, hub):
    """`far` leads to `hub`."""
    hosts = Hosts(here)
    hosts.add("far", hub)
    yield hosts
    hosts.close()
    assert not here.socket.exists()


def test_three_hubs_make_one_table_and_a_dead_host_one_line(here, hosts, hub, make_hub):
    hubs = {"far": hub, "two": make_hub().start(), "three": make_hub().start()}
    for name in ("two", "three"):
        hosts.add(name, hubs[name])
    tasks = {name: each.start_task("sleep 600")["id"] for name, each in hubs.items()}
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        hosts.add_at("dead", refusing)
        done = here.cli("-H", "far,dead,two,three", "bg", "list", check=False)
        as_json = here.cli("-H", "far,dead", "daemon", "status", "--json", check=False)
    heading, *rows = (line.split() for line in done.stdout.splitlines())
    assert (done.returncode, heading[0]) == (1, "HOST")
    assert {row[0]: row[1] for row in rows} == tasks
    [complaint] = done.stderr.splitlines()
    assert complaint.startswith("acpmuxctl: dead: ")
    assert "refused" in complaint
    answers = json.loads(as_json.stdout)
    assert answers["hosts"]["far"]["pid"] == hub.process.pid
    assert answers["errors"]["dead"]["data"]["reason"] == "host.unreachable"


def test_a_silent_host_holds_back_no_other(here, hosts, chat, spawn):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts.add_at("silent", silent)
        ls = spawn(here, "-H", "silent,far", "ls").until("idle")
        assert ls.err == ""
    assert ls.finish() == 1


def test_remote_work_gets_that_logins_surroundings_and_none_of_ours(here, hosts, hub):
    secret = {"API_KEY": "made-up"}
    script = 'echo "[$API_KEY] $HOME $PWD"'
    task = here.cli("-H", "far", "bg", "start", "--wait", script, env=secret).stdout.strip()
    of_task = hub.call("_acpmux/bg/output", id=task)["text"]
    options = ["--policy", "approve-all", "--cwd", "~/work"]
    of_agent = here.cli("-H", "far", "run", *options, f"demo:run {script}", env=secret).stdout
    assert of_task.startswith(f"[] {hub.root} ")
    assert str(here.work) not in of_task
    assert of_agent == f"[] {hub.root} {hub.work}\nexit 0\n"


def test_a_new_environment_is_the_remote_logins(here, hosts, hub):
    hub.new("a", policy="approve-all", env=hub.env | {"API_KEY": "wrong"})
    here.cli("-H", "far", "session", "start", "a", "--new-env", env={"API_KEY": "ours"})
    said = hub.cli("send", "a", 'demo:run echo "[$API_KEY] $HOME"').stdout
    assert said == f"[] {hub.root}\nexit 0\n"


def test_what_a_login_prints_first_is_passed_over(here, hosts, hub, chat, spawn):
    hosts.add("chatty", hub, "echo Welcome; exec acpmuxctl acp")
    assert here.cli("-H", "chatty", "send", chat, "hi").stdout == "echo: hi\n"
    assert "result" in spawn(here, "-H", "chatty", "acp").call("_acpmux/status")


def test_a_send_over_a_cut_link_arrives_and_prints_once(here, hosts, hub, chat, spawn):
    gate = hub.root / "gate"
    script = f"demo:say one\ndemo:wait {gate}\ndemo:say two"
    send = spawn(here, "-H", "far", "send", chat, script).until("one")
    hosts.cut_newest_link()
    gate.touch()
    assert (send.finish(), send.out) == (0, "onetwo\n")
    assert hub.heard(chat) == [script]


def test_a_remote_pause_is_explained_and_its_remedy_names_the_host(here, hosts, chat, spawn):
    assert "acpmuxctl -H far resume a" in here.cli("-H", "far", "pause", chat).stdout
    send = spawn(here, "-H", "far", "send", chat, "hi").until("the prompt waits: paused")
    here.cli("-H", "far", "resume", chat)
    assert (send.finish(), send.out) == (0, "echo: hi\n")


def test_a_peers_key_sends_messages_and_is_refused_the_rest(here, hosts, hub, chat):
    hosts.add("peer", hub, "acpmuxctl acp --origin peer --peer-name builder")
    here.cli("-H", "peer", "send", chat, "built", "--from", "the boss", "--no-wait")
    assert hub.until(chat, "user_message")["msg"]["fromAgent"] == "builder"
    for args in (
        ["session", "inbox", chat, "--digest"],
        ["bg", "start", "true"],
        ["session", "tail", chat],
        ["daemon", "stop"],
    ):
        done = here.cli("-H", "peer", "--json", *args, check=False)
        assert json.loads(done.stderr)["data"]["reason"].endswith(".origin_refused"), args


def test_a_remote_hub_is_stopped(here, hosts, hub):
    here.cli("-H", "far", "daemon", "stop")
    assert hub.reap() == 0


def share_connections(here, hosts):
    hosts.configure(f"ControlMaster auto\nControlPath {here.root}/master")


def own_session(hosts):
    """An ssh session of the person's, which echoes what it is sent."""
    session = hosts.ssh("far", "echo; cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert session.stdout.readline() == b"\n"
    return session


def test_its_end_cuts_none_of_the_persons_sessions(here, hosts, hub, chat, spawn):
    share_connections(here, hosts)
    gate = hub.root / "gate"
    send = spawn(here, "-H", "far", "send", chat, f"demo:say one\ndemo:wait {gate}").until("one")
    with own_session(hosts) as session:
        gate.touch()
        assert send.finish() == 0
        assert session.communicate(b"still here")[0] == b"still here"


def test_the_persons_master_is_used_and_left_running(here, hosts, chat):
    share_connections(here, hosts)
    with own_session(hosts) as session:
        assert chat in here.cli("-H", "far", "ls").stdout
        assert session.communicate(b"still here")[0] == b"still here"
    assert hosts.logins() == 1


@pytest.mark.parametrize(
    "setting",
    [
        "SessionType none",
        "StdinNull yes",
        "ForkAfterAuthentication yes",
        "PermitLocalCommand yes\nLocalCommand printf Welcome",
        "RequestTTY force\nRemoteCommand tmux attach",
    ],
)
def test_settings_for_logins_do_no_harm(here, hosts, chat, setting):
    hosts.configure(setting)
    assert here.cli("-H", "far", "send", chat, "hi").stdout == "echo: hi\n"


def test_a_failures_cause_is_shown_however_quiet_ssh_is_told_to_be(here, hosts):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        hosts.add_at("dead", refusing)
        hosts.configure("LogLevel QUIET")
        assert "refused" in here.cli("-H", "dead", "ls", check=False).stderr
