"""`acpmuxctl attach` as a whole process."""

import re
import subprocess
import sys
from contextlib import closing

from tests.cli.hosts import Hosts
from tests.support.hub import eventually
from tests.ui.driver import turn, viewers
from tests.ui.terminal import Terminal

LEAVE, BACKSPACE, LEFT, FOCUS_OUT = "\x11", "\x7f", "\x1b[D", "\x1b[O"


def test_inside_a_task_it_waits_for_the_hub_as_other_commands_do(hub):
    hub.kill()
    in_task = {"ACPMUX_TASK_ID": "0123456789ab", "ACPMUX_SOCKET": str(hub.socket)}
    hub.env = hub.env | in_task
    with closing(Terminal(hub, "attach", "a")) as terminal:
        terminal.until("hub is not running")
        assert terminal.process.poll() is None
        hub.start()
        terminal.until("idle")
        terminal.type(LEAVE)
        assert terminal.finish() == 0


def test_it_works_over_ssh_and_reconnects(hub, make_hub):
    local = make_hub()
    with closing(Hosts(local)) as hosts:
        hosts.add("far", hub)
        with closing(Terminal(local, "-H", "far", "attach", "a")) as terminal:
            terminal.until("far:a")
            terminal.type("one\r")
            terminal.until("echo: one")
            hosts.cut_newest_link()
            terminal.type("two\r")
            terminal.until("echo: two")
            terminal.type(LEAVE)
            assert terminal.finish() == 0
    assert hub.heard("a") == ["one", "two"]
    assert not local.socket.exists()


def test_it_starts_a_hub_that_crashed(hub):
    with closing(Terminal(hub, "attach", "a")) as terminal:
        terminal.until("Nothing has been said")
        hub.kill()
        terminal.type("still there\r")
        terminal.until("echo: still there")


def test_keys_that_come_in_a_burst_keep_their_order_and_a_paste_is_not_sent(hub):
    with closing(Terminal(hub, "attach", "a")) as terminal:
        terminal.until("Nothing has been said")
        terminal.type(f"abx{BACKSPACE}d{LEFT}c\nnext\r")
        terminal.until("echo: ab")
        terminal.type("\x1b[200~one\rtwo\x07\x1b[201~")
        terminal.until("two")
        terminal.type("\r")
        terminal.until("echo: one two")
    assert hub.heard("a") == ["abc\nnextd", "one\ntwo"]


def test_an_agents_escape_codes_never_reach_the_terminal(hub):
    turn(hub, "a", "go", "say \x1b]52;c;c3RvbGVu\x07\x1b[6n\x1bc[link](http://x) the end")
    with closing(Terminal(hub, "attach", "a")) as terminal:
        terminal.until("http://x")
        terminal.type(LEAVE)
        assert terminal.finish() == 0
    for code in (b"\x1b]52", b"\x1b[6n", b"\x1bc", b"\x1b]8"):
        assert code not in terminal.output


def test_a_chat_in_a_window_that_lost_the_focus_is_not_seen(hub):
    with closing(Terminal(hub, "attach", "a")) as terminal:
        terminal.until("Nothing has been said")
        terminal.type(FOCUS_OUT)
        eventually(lambda: not viewers(hub, "a"))
        hub.wire.post("a", "hello")
        hub.until_summary("a", lambda chat: chat["unread"])
        terminal.type("\x1b[I")
        hub.until_summary("a", lambda chat: not chat["unread"])


def test_a_prompt_that_the_hub_never_got_is_printed_on_leaving(hub):
    with closing(Terminal(hub, "attach", "a")) as terminal:
        terminal.until("Nothing has been said")
        hub.stop()
        terminal.until("Reconnecting")
        terminal.type("precious words\r")
        terminal.until("will be sent")
        terminal.type(LEAVE)
        terminal.until("may not have arrived:\r\nprecious words")
        assert terminal.finish() == 1


def test_no_color_is_honoured(hub):
    turn(hub, "a", "hello")
    with closing(Terminal(hub, "attach", "a", NO_COLOR="1")) as terminal:
        terminal.until("echo: hello")
        terminal.type(LEAVE)
        assert terminal.finish() == 0
    assert not re.search(rb"\x1b\[([0-9]+;)*(3[0-8]|9[0-7])[;m]", terminal.output)


def test_a_wrong_name_or_no_terminal_is_a_plain_error(hub):
    with closing(Terminal(hub, "attach", "nobody")) as terminal:
        assert terminal.finish() == 4
    assert b"nobody" in terminal.output
    assert b"\x1b[?1049h" not in terminal.output
    piped = hub.cli("attach", check=False)
    assert (piped.returncode, "needs a terminal" in piped.stderr) == (2, True)


def test_other_commands_do_not_import_the_ui(hub):
    argv = [sys.executable, "-X", "importtime", "-m", "acpmuxctl", "ls"]
    imported = subprocess.run(argv, env=hub.env, capture_output=True, text=True, check=True).stderr
    assert "acpmuxctl.rpc.client" in imported
    assert not any(name in imported for name in ("textual", "rich", "acpmuxctl.ui"))
