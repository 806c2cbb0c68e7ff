"""Hosts on which the hub is not as it was built: other Pythons, names, streams and files."""

import ast
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from acpmuxd.instance_lock import is_listening
from tests.faults.watching import runner_of
from tests.support.hub import eventually, wait_until_gone
from tests.support.preload import preloaded
from tests.support.wire import PATIENCE

ROOT = Path(__file__).parents[3]

OLD_C_LIBRARY = f"""
import sys
sys.path.append({str(ROOT)!r})
from acpmuxd.instance_lock import is_listening
from tests.support.failpoints.python import old_c_library
old_c_library()
"""
RUN_SCRIPT = """
import runpy, sys
sys.argv = sys.argv[3:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def runners_run(hub, code):
    """From now on, the hub's runners run `code` first."""
    python = hub.root / "python"
    python.write_text(f"#!{sys.executable} -IS\n{code}\n{RUN_SCRIPT}")
    python.chmod(0o755)
    hub.arm("python.use_executable", path=str(python))


def ended(hub, task):
    return hub.call("_acpmux/bg/wait", id=task["id"], timeoutMs=PATIENCE * 500)


@pytest.mark.parametrize("launcher", ["direct", "systemd"])
def test_a_python_with_no_pidfd_calls_and_no_setsid_for_posix_spawn_works(make_hub, launcher):
    hub = make_hub(launcher).start("python.old_c_library")
    runners_run(hub, OLD_C_LIBRARY)
    assert ended(hub, hub.start_task("exit 3", waitForPid=False))["exitCode"] == 3
    assert hub.call("_acpmux/bg/stop", id=hub.start_task("sleep 300")["id"])["state"] == "stopped"
    client = f"{OLD_C_LIBRARY}\nfrom acpmuxctl.main import main\nraise SystemExit(main())"
    subprocess.run([sys.executable, "-c", client, "daemon", "stop"], env=hub.env, check=True)


def test_a_kernel_with_no_pidfds_is_refused_at_once(make_hub):
    hub = make_hub().start("jobs.kernel_without_pidfds", wait=False)
    assert hub.reap() == 1
    assert "cannot follow processes: pidfd_open" in hub.stderr()


def test_a_bug_in_a_launch_fails_the_task_and_is_logged(make_hub):
    hub = make_hub().start("jobs.divide_by_zero_in_launch")
    hub.faults_expected = True
    task = ended(hub, hub.start_task("true", waitForPid=False))
    assert (task["reason"], "ZeroDivisionError" in task["detail"]) == ("start_failed", True)
    assert "while launching" in hub.stderr()


@pytest.mark.parametrize(
    ("broken", "reason"), [("fcntl.flock", "start_failed"), ("select.select", "runner_died")]
)
def test_a_runner_that_crashes_is_quoted(hub, broken, reason):
    runners_run(hub, f"import fcntl, select; {broken} = lambda *_: 1 / 0")
    task = ended(hub, hub.start_task("true", waitForPid=False))
    assert (task["reason"], "ZeroDivisionError" in task["detail"]) == (reason, True)


def test_a_hub_that_has_started_imports_nothing_more(make_hub):
    hub = make_hub()
    (hub.home / "config.toml").unlink()
    preloaded(hub.start()).arm("python.record_imports")
    hub.configure()
    hub.new("a", policy="approve-all")
    hub.wire.prompt("a", 'demo:mcp bg_start {"command": "sleep 300"}\ndemo:mcp bg_list')
    hub.call("_acpmux/schema")
    for words in (["bg", "list"], ["session", "export", "a"], ["send", "b", "hi"], ["pending"]):
        hub.cli(*words, check=False)
    hub.configure(polcy="ask")
    hub.cli("daemon", "reload", check=False)
    hub.pings()
    assert hub.probe("python.late_imports") == []


def test_each_import_inside_a_function_of_the_hub_is_also_made_at_start_up(make_hub):
    own_programs = ("main.py", "demo.py", "run_job.py")
    lazy = set()
    for path in (ROOT / "acpmuxd").rglob("*.py"):
        if path.name not in own_programs and path.parent.name != "runner":
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import) and node.col_offset:
                    lazy |= {alias.name for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and node.col_offset:
                    lazy.add(node.module)
    assert lazy
    assert lazy <= set(preloaded(make_hub("systemd").start()).probe("python.loaded_modules"))


@pytest.mark.parametrize("launcher", ["direct", "systemd"])
def test_a_task_started_in_the_middle_of_an_upgrade_runs_once_it_is_over(make_hub, launcher):
    hub = make_hub(launcher)
    install, away = hub.root / "lib/acpmuxd", hub.root / "away"
    shutil.copytree(ROOT / "acpmuxd", install, ignore=shutil.ignore_patterns("__pycache__"))
    hub.env["PYTHONPATH"] = str(install.parent)
    hub.start()
    install.rename(away)
    task = hub.start_task("echo ran >> runs", waitForPid=False)
    eventually(lambda: hub.probe("jobs.is_every_launch_retried"))
    away.rename(install)
    assert ended(hub, task)["status"] == "ok"
    assert (hub.work / "runs").read_text() == "ran\n"


@pytest.mark.parametrize("launcher", ["direct", "systemd"])
@pytest.mark.parametrize("name", ["дом", os.fsdecode(b"\xff%41")], ids=["cyrillic", "not utf-8"])
def test_a_home_with_any_name_serves_agents_tasks_status_and_doctor(make_hub, launcher, name):
    hub = make_hub(launcher)
    hub.home = hub.home.rename(hub.root / name)
    hub.env["ACPMUX_HOME"] = str(hub.home)
    hub.cli("new", "-n", "a", "--policy", "approve-all")
    assert "0 background tasks" in hub.cli("send", "a", "demo:mcp bg_list").stdout
    task = hub.cli("bg", "start", "-s", "a", "--wait", "acpmuxctl ls").stdout.strip()
    assert "a" in hub.cli("bg", "output", task).stdout.split()
    assert f"{hub.root}/" in json.loads(hub.cli("--json", "daemon", "status").stdout)["stateDir"]
    checks = json.loads(hub.cli("--json", "doctor", check=False).stdout)["checks"]
    assert {"socket", "config"} <= {check["name"] for check in checks if check["status"] == "ok"}
    hub.configure(polcy="ask")
    assert "unknown key polcy" in hub.cli("daemon", "reload", check=False).stderr
    hub.cli("daemon", "stop")


@pytest.mark.parametrize("daemon", ["", "--daemon"])
@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_hub_with_closed_streams_serves_and_keeps_its_lock(make_hub, closed, daemon):
    hub = make_hub()
    script = f'exec "$0" -m acpmuxd {daemon} {closed}'
    hub.process = subprocess.Popen(["sh", "-c", script, sys.executable], env=hub.env)
    eventually(lambda: is_listening(str(hub.socket)), "the socket")
    assert ended(hub, hub.start_task("true"))["status"] == "ok"
    assert (hub.home / "hub.lock").read_text().split() == [str(hub.call("_acpmux/status")["pid"])]
    assert subprocess.run(["flock", "-n", hub.home / "hub.lock", "true"]).returncode == 1
    hub.call("_acpmux/shutdown")
    assert hub.reap() == 0


def test_a_starting_hub_hands_no_prompt_to_a_dead_agent_however_slow_its_first_look(hub):
    hub.new("a")
    release = hub.busy("a")
    hub.wire.post("a", "next", promptId="next")
    pid = hub.info("a")["pid"]
    hub.kill()
    release()
    (spool,) = hub.home.glob("agents/*/stdout")
    eventually(lambda: b"end_turn" in spool.read_bytes(), "the end of the turn")
    runner = runner_of(pid)
    os.kill(pid, signal.SIGKILL)
    wait_until_gone(runner)
    hub.start("jobs.slow_state_checks")
    assert hub.wire.prompt("a", "next", promptId="next")["stopReason"] == "end_turn"
