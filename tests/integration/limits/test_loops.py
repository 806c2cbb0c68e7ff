"""Real agents in loops are stopped under the default settings, and healthy work is not."""

import json

import pytest

from tests.support.hub import eventually
from tests.support.wire import Refused


def call(tool, **arguments):
    return f"demo:mcp {tool} {json.dumps(arguments)}"


def rows(hub):
    return hub.call("_acpmux/pending")["pending"]


@pytest.mark.parametrize("names", ["ab", "abc"])
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_pair_and_a_ring_stop_with_one_row_and_one_ping(hub, names, is_killed):
    for name, following in zip(names, names[1:] + names[0], strict=True):
        hub.new(name)
        hub.wire.prompt(name, f"demo:reply {following}")
    if is_killed:
        hub.arm("crashes.die_at", point="commit", side="after", spared=15)
    hub.wire.post("a", call("send", to="b", text="Thanks!"))
    if is_killed:
        hub.reap()
        hub.start()
    (row,) = eventually(lambda: rows(hub), "the loop's row")
    for name in names:
        hub.idle(name)
    assert (row["kind"], hub.info(row["name"])["blockedBy"]) == ("loop", "loop")
    assert sum(len(hub.heard(name)) - 1 for name in names) == 21
    assert [ping.split("|")[0] for ping in hub.pings() if not ping.startswith("turn")] == ["loop"]

    assert hub.call("_acpmux/resume")["freed"] == 1
    eventually(lambda: sum(len(hub.heard(name)) - 1 for name in names) == 42 and rows(hub))


def test_children_that_make_children_stop_at_the_depth_and_the_size(hub):
    hub.configure(max_family_chats=5, policy="approve-all")
    hub.new("g0")
    for depth in (1, 2, 3, 4):
        hub.wire.prompt(f"g{depth - 1}", call("new", name=f"g{depth}"))
    assert "at most 3 generations" in hub.wire.reply()
    for name in ("fifth", "sixth"):
        hub.wire.prompt("g1", call("new", name=name))
    assert "agents may have at most 5" in hub.wire.reply()
    names = {chat["name"] for chat in hub.call("_acpmux/sessions")["sessions"]}
    assert names == {"g0", "g1", "g2", "g3", "fifth"}

    hub.call("_acpmux/kill", sessionId="fifth")
    hub.wire.prompt("g1", call("new", name="sixth"))
    with pytest.raises(Refused, match="family_too_large"):
        hub.connect(as_chat="g1").call("_acpmux/start", sessionId="fifth")
    assert hub.call("_acpmux/start", sessionId="fifth")["status"] == "idle"
