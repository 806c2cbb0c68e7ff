import pytest

INTERRUPT_AT_LINE = """
mkfifo said
acpmuxctl demo > said &
while read -r line; do [[ $line != *"$2"* ]] || kill "-$1" $!; done < said
wait $!
"""


def assert_nothing_is_left(host):
    assert not list((host.home / "tmp").iterdir())
    assert not host.state.exists()
    names = host.run("ps", "-e", "-o", "args=").stdout
    assert not [word for word in ("acpmuxd", "read < go") if word in names]


@pytest.fixture
def host(bare):
    (bare.home / "tmp").mkdir()
    bare.env["TMPDIR"] = str(bare.home / "tmp")
    return bare


def test_the_demo_shows_one_notice_one_turn_and_a_held_loop_and_uses_no_other_hub(host):
    other = {"ACPMUX_SOCKET": str(host.home / "other.sock"), "ACPMUX_SESSION_ID": "some-chat"}
    said = host.ctl("demo", env=other)
    assert "Background command finished: run the tests (exit 0)" in said
    assert "Notices that the agent read: 1." in said
    assert "Inbox digest: 285 messages from 30 senders" in said
    assert "Turns that they cost: 1." in said
    assert "After 20 answers" in said
    assert "acpmuxctl resume" in said
    assert_nothing_is_left(host)


@pytest.mark.parametrize(
    ("signal", "line"), [("INT", "1. A task"), ("INT", "running task"), ("TERM", "2. 30 senders")]
)
def test_an_interrupted_demo_leaves_nothing_behind(host, signal, line):
    done = host.run("bash", "-c", INTERRUPT_AT_LINE, "bash", signal, line, check=False)
    assert done.returncode == 130
    assert_nothing_is_left(host)
