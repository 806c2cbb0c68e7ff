"""Reading a chat with large tool outputs costs what is shown. The hub's bytes are counted."""

import json
import re
from pathlib import Path

import pytest

from tests.faults.watching import MIB, alter_database

CALLS = 60


def large_call(number, status):
    output = {"type": "text", "text": "\nline one\n" + "x" * MIB}
    call = {"sessionUpdate": "tool_call", "toolCallId": f"c{number}", "title": f"call {number}"}
    end = {"sessionUpdate": "tool_call_update", "toolCallId": f"c{number}", "status": status}
    return [call, end | {"content": [{"type": "content", "content": output}]}]


@pytest.fixture
def hub(hub):
    hub.new("a")
    hub.wire.prompt("a", "hello")
    for number in range(CALLS):
        updates = large_call(number, "failed" if number == 7 else "completed")
        hub.probe("chats.add_records", chat="a", updates=updates)
    hub.call("_acpmux/status")  # It answers once all that is stored.
    return hub


def cost(hub, action):
    """What `action` returns, and how many MiB the hub read and wrote meanwhile."""

    def counters():
        io = Path(f"/proc/{hub.process.pid}/io").read_text()
        return [int(number) for number in re.findall(r"[rw]char: (\d+)", io)]

    before, result = counters(), action()
    return result, *((end - start) / MIB for start, end in zip(before, counters(), strict=True))


def tail(hub, *options):
    return hub.cli("session", "tail", "a", *options).stdout


def test_a_transcript_costs_what_it_prints_and_is_the_same_from_an_older_hub(hub):
    printed, read, written = cost(hub, lambda: tail(hub))
    assert max(read, written) < 2
    assert printed.count(" tool: call ") == CALLS
    assert "tool failed: call 7: line one\n" in printed
    assert tail(hub.restart("server.remove_method", method="_acpmux/transcript")) == printed


def test_records_of_the_first_release_are_read_once_and_not_sent_whole(hub):
    expected = tail(hub)
    alter_database(hub, "DELETE FROM abridged")
    printed, read, written = cost(hub, lambda: tail(hub))
    assert (printed, read < 1.1 * CALLS, written < 1) == (expected, True, True)


def test_whole_records_are_read_once_and_only_if_they_are_sent(hub):
    printed, read, _ = cost(hub, lambda: tail(hub, "--json"))
    assert (len(json.loads(printed)["events"]) > 2 * CALLS, read < 1.1 * CALLS) == (True, True)
    for action in (
        lambda: tail(hub, "--kind", "tool_call"),
        lambda: tail(hub, "--kind", "tool_call_update", "-n", "1"),
        lambda: hub.cli("last", "a").stdout,
        lambda: hub.call("_acpmux/attach", sessionId="a", limit=2)["events"],
        lambda: hub.call("_acpmux/events", sessionId="a", beforeSeq=9)["events"],
    ):
        result, read, _ = cost(hub, action)
        assert (bool(result), read < 2) == (True, True)
