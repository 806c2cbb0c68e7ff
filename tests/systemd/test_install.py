import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.systemd.host import ROOT

SOURCES = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "acpmuxd", "cli", "units")


def run(*argv, **options):
    subprocess.run(argv, check=True, **options)


def venv_with(requirement, folder, *options):
    run(sys.executable, "-m", "venv", "--without-pip", *options, folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*pip, "install", "--quiet", "--no-compile", requirement)
    return folder / "bin/acpmuxctl"


def assert_demo_runs(host, program):
    seen = json.loads(host.run(program, "demo", "--json").stdout)
    assert (seen["notices"], seen["messages"], seen["turns"]) == (1, 285, 1)


@pytest.fixture
def source(tmp_path):
    """The work tree as it is, committed or not."""
    (tmp_path / "source").mkdir()
    # Files come and go in __pycache__ while other tests run.
    run("tar", "-cf", tmp_path / "source.tar", "--exclude=__pycache__", *SOURCES, cwd=ROOT)
    run("tar", "-xf", tmp_path / "source.tar", "-C", tmp_path / "source")
    return tmp_path / "source"


@pytest.mark.timeout(600)
def test_a_plain_venv_from_git_runs_the_demo_and_install_names_what_it_lacks(
    bare, source, tmp_path
):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All", "--no-gpg-sign"]):
        run(*git, *words)
    program = venv_with(f"git+file://{source}", tmp_path / "venv")
    shutil.rmtree(source)
    assert_demo_runs(bare, program)

    refusal = bare.refusal("install", program=program)
    assert refusal["reason"] == "launcher.unavailable"
    assert "python3-gi" in refusal["hint"]
    assert bare.show("LoadState") == "not-found"


@pytest.mark.timeout(600)
def test_a_wheel_runs_the_demo_and_installs_its_units_from_an_awkward_path(bare, source, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, source)  # By way of the sdist.
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    plain = tmp_path / "venv"
    assert_demo_runs(bare, venv_with(wheel, plain))

    venv = plain.rename(tmp_path / "my 100%h ${HOME} venv")
    run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", venv)
    bare.run(venv / "bin/python", "-m", "acpmuxctl", "install")
    bare.new_chat()
    task = bare.json("bg", "start", "-s", "chat", "true")
    assert len(bare.notices(task)) == 1
    hub = bare.run("cat", f"/proc/{bare.show('MainPID')}/cmdline").stdout
    assert hub.startswith(f"{venv}/bin/python\0")


@pytest.mark.parametrize("runtime_folder", [True, False], ids=["login", "cron"])
def test_install_takes_over_from_a_detached_hub_in_mid_turn(bare, runtime_folder):
    bare.ctl("ls", env={} if runtime_folder else {"XDG_RUNTIME_DIR": "/nonexistent"})
    bare.new_chat()
    detached = bare.json("daemon", "status")
    assert detached["launcher"] == ("systemd" if runtime_folder else "direct")
    task, release = bare.gated_task("-s", "chat")
    end_turn = bare.begin_turn()

    bare.ctl("install")
    assert end_turn() == "before,after\n"
    release()
    assert len(bare.notices(task)) == 1
    assert len(bare.agent_log("start")) == 1
    for env in ({}, {"ACPMUX_SOCKET": detached["socket"]}):
        assert bare.json("daemon", "status", env=env)["pid"] == int(bare.show("MainPID"))
    assert bare.run("kill", "-0", detached["pid"], check=False).returncode


def test_the_service_uses_the_folders_of_the_login_that_installed_it(bare):
    places = bare.home / 'a "b" %h'
    bare.env |= {"XDG_STATE_HOME": f"{places}/state", "XDG_CONFIG_HOME": f"{places}/config"}
    bare.systemctl("set-environment", "ACPMUX_HOME=/nonexistent")
    bare.ctl("install")
    status = bare.json("daemon", "status")
    assert status["runBySystemd"]
    assert status["stateDir"] == f"{places}/state/acpmux"
    assert status["configFile"] == f"{places}/config/acpmux/config.toml"

    bare.ctl("uninstall")
    assert not list(bare.home.glob(".config/systemd/**/acpmux*"))


def test_uninstall_keeps_the_state_and_what_runs(host):
    host.new_chat()
    task, release = host.gated_task("-s", "chat")
    assert host.json("uninstall")["removed"]
    assert host.show("LoadState") == host.show("LoadState", "acpmux.socket") == "not-found"
    assert not host.json("uninstall")["removed"]

    assert host.json("bg", "list")["tasks"][0]["state"] == "running"
    assert not host.json("daemon", "status")["runBySystemd"]
    release()
    assert len(host.notices(task)) == 1


def test_install_says_how_to_enable_linger_where_it_cannot(bare):
    # A private manager has no logind, but the developer's account may linger already.
    user = bare.run("id", "-un").stdout.strip()
    lingers = os.path.exists(f"/var/lib/systemd/linger/{user}")
    assert (f"sudo loginctl enable-linger {user}" in bare.ctl("install")) != lingers


def test_install_refuses_with_a_remedy_and_writes_nothing(bare):
    cases = [
        ({"XDG_RUNTIME_DIR": "/nonexistent"}, "host.no_manager", "enable-linger"),
        ({"ACPMUX_HOME": str(bare.home)}, "host.other_home", "unset ACPMUX_HOME"),
        ({"ACPMUX_SESSION_ID": "some-chat"}, "caller.not_allowed", "Ask the person"),
        ({}, "host.no_bus", "dbus-user-session"),
    ]
    bare.systemctl("mask", "--now", "dbus.socket", "dbus.service")
    for env, reason, remedy in cases:
        refusal = bare.refusal("install", env=env)
        assert refusal["reason"] == reason
        assert remedy in refusal["hint"]
    assert not list(bare.home.glob(".config/systemd/**/acpmux*"))
