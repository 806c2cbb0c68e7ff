"""The client with a standard stream that is closed, or that cannot be written."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.hub import CLIENT, eventually
from tests.support.wire import PATIENCE

EXPECTED_STATUS = {
    ("ls",): 0,
    ("--help",): 0,
    ("send", "a", "hi"): 0,
    ("send", "a", "-"): 2,
    ("session", "export", "a"): 0,
    ("last", "nobody"): 4,
    ("acp",): 0,
    ("mcp",): 0,
    ("gate",): 2,
    ("attach",): 2,
}


def redirected(redirection, *args):
    return ["sh", "-c", f'exec "$@" {redirection}', "sh", *CLIENT, *args]


def run(hub, redirection, *args, stdout=subprocess.PIPE):
    return subprocess.run(
        redirected(redirection, *args),
        env=hub.env,
        input="",
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        timeout=PATIENCE,
    )


@pytest.mark.parametrize("redirection", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-", "2>/dev/full"])
def test_a_closed_stream_changes_no_exit_status(hub, chat, redirection):
    for args, status in EXPECTED_STATUS.items():
        done = run(hub, redirection, *args)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), args


def test_the_socket_takes_no_standard_streams_number(hub, chat):
    command = redirected("<&- >&- 2>&-", "send", chat, f"demo:wait {hub.root}/gate")
    with subprocess.Popen(command, env=hub.env) as client:
        try:
            eventually(lambda: hub.heard(chat) or client.poll() is not None)
            streams = [Path(f"/proc/{client.pid}/fd/{fd}").readlink() for fd in range(3)]
        finally:
            (hub.root / "gate").touch()
    assert (streams, client.returncode) == ([Path(os.devnull)] * 3, 0)


def test_a_hub_is_started_with_all_three_closed(make_hub):
    hub = make_hub()
    assert run(hub, "<&- >&- 2>&-", "new", "-n", "a").returncode == 0
    assert hub.cli("send", "a", "hi").stdout == "echo: hi\n"


@pytest.mark.parametrize("args", [["--help"], ["ls"]])
def test_output_that_cannot_be_written_is_no_traceback(hub, chat, args):
    full = run(hub, ">/dev/full", *args)
    assert (full.returncode, full.stderr.startswith("acpmuxctl: ")) == (1, True)
    reader, writer = os.pipe()
    os.close(reader)
    left = run(hub, "", *args, stdout=writer)
    os.close(writer)
    assert (left.returncode, left.stderr) == (141, "")
