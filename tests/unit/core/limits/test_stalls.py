"""A silent turn is shown and pinged once, and is left running."""

import pytest

from acpmuxd.core.agent import events
from acpmuxd.core.limits import stalls
from tests.unit.core.limits.test_admission import ASK
from tests.unit.core.swarm import Swarm


@pytest.fixture
def chat():
    chat = Swarm().add("a")
    chat.submit("mine")
    return chat


def call(chat, call_id, kind="tool_call", **fields):
    chat.hear(events.Update(kind, {"toolCallId": call_id, **fields}))


def test_the_row_names_the_open_call_and_leaves_at_the_next_output(chat):
    call(chat, "1", title="make test")
    call(chat, "2", title="ls")
    call(chat, "2", "tool_call_update", status="completed")
    assert chat.fire("stall") == 900
    assert [row["title"] for row in chat.swarm.rows] == [
        "No output for 15 min, in the tool call: make test"
    ]
    assert (chat.pings, chat.running, chat.chat.timers) == (["stalled"], ["mine"], {})
    chat.run(stalls.note_activity)
    assert (chat.swarm.pending, "stall" in chat.chat.timers) == ([], True)


def test_the_silence_counts_from_the_last_output_and_mail_does_not_end_it(chat):
    chat.now += 600_000
    chat.run(stalls.note_activity)
    assert (chat.fire("stall"), chat.pings) == (300, [])
    chat.submit("message", "script", steer=True)
    assert (chat.fire("stall"), chat.pings) == (600, ["stalled"])


def test_a_turn_that_waits_for_the_person_or_has_ended_is_not_watched(chat):
    chat.hear(ASK)
    assert "stall" not in chat.chat.timers
    chat.hear(events.PermissionWithdrawn("key"))
    chat.fire("stall")
    chat.end_turn()
    assert (chat.swarm.pending, "stall" in chat.chat.timers) == ([], False)
