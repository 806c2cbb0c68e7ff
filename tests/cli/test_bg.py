"""`acpmuxctl bg`."""

import json
import subprocess

import pytest

from tests.support.hub import CLIENT


def start(hub, *args, **options):
    return hub.cli("bg", "start", *args, **options).stdout.strip()


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["true"], 0),
        (["exit 7"], 7),
        (["kill -TERM $$"], 143),
        (["--timeout", "0.1", "sleep 600"], 124),
        (["--", "no-such-program", "x"], 127),
    ],
)
def test_wait_exits_as_the_task_did(hub, args, status):
    done = hub.cli("bg", "start", "--wait", *args, check=False)
    assert done.returncode == status
    assert hub.cli("bg", "wait", done.stdout.strip(), check=False).returncode == status


def test_a_stopped_task_gives_125_and_an_unknown_one_4(hub):
    task = start(hub, "sleep 600")
    assert hub.cli("bg", "stop", task[:6]).stdout == "Background command stopped: sleep 600\n"
    assert hub.cli("bg", "wait", task, check=False).returncode == 125
    assert hub.cli("bg", "output", "nothing", check=False).returncode == 4


def test_arguments_variables_and_output_pass_byte_for_byte(hub):
    script = 'printf "%s|" "$@" "$ODD"'
    words = ["$HOME", "a b", "--", "", "\udcff\x1b[31m"]
    task = start(hub, "--wait", "--", "sh", "-c", script, "sh", *words, env={"ODD": "\udcfe"})
    command = [*CLIENT, "bg", "output", task]
    assert subprocess.check_output(command, env=hub.env) == b"$HOME|a b|--||\xff\x1b[31m|\xfe|"
    assert subprocess.check_output([*command, "--from-byte", "20"], env=hub.env) == b"|\xfe|"


def test_output_longer_than_a_page_is_whole(hub):
    task = start(hub, "--wait", "seq 400000")
    assert hub.cli("bg", "output", task).stdout == "".join(f"{n}\n" for n in range(1, 400001))


def test_a_reader_that_leaves_early_causes_no_traceback(hub):
    task = start(hub, "--wait", "seq 400000")
    line = f"acpmuxctl bg output {task} | head -1"
    done = subprocess.run(line, shell=True, env=hub.env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_the_chat_is_told_unless_an_option_says_not_to(hub, chat):
    for options in (["--no-notify", "false"], ["--notify-failure", "true"]):
        hub.cli("bg", "start", "-s", chat, "--wait", *options, check=False)
    task = start(hub, "-s", chat, "true")
    hub.until(chat, "turn_result")
    [notice] = hub.heard(chat)
    assert task in notice


def test_list_shows_running_tasks_first_and_filters(hub, chat):
    running = start(hub, "-s", chat, "-d", "the long one", "sleep 600")
    failed = start(hub, "--wait", "exit 3", check=False)
    _, first, second = hub.cli("bg", "list").stdout.splitlines()
    assert first.split()[:3] == [running, chat, "running"]
    assert first.endswith("the long one")
    assert second.split()[:4] == [failed, "-", "exited", "3"]
    for options, wanted in ((["-s", chat], running), (["--all", "--state", "exited"], failed)):
        listed = json.loads(hub.cli("bg", "list", "--json", *options).stdout)["tasks"]
        assert [task["id"] for task in listed] == [wanted]
