"""A chat's state in words: what reads `failed`, and why it is blocked."""

import time

import pytest

from acpmuxctl.output.chat_state import cut_note, state_line
from acpmuxd.common.wire import shown_state

FAILED_TURN = {"status": "failed", "error": {"message": "out of tea"}}


@pytest.mark.parametrize(
    ("status", "problem", "last_turn", "shown"),
    [
        ("idle", None, None, "idle"),
        ("idle", None, {"status": "cancelled"}, "idle"),
        ("idle", None, FAILED_TURN, "failed"),
        ("idle", None, {"status": "failed"}, "failed"),
        ("idle", "it cannot start", None, "failed"),
        ("idle", "it cannot start", {"status": "completed"}, "failed"),
        ("running", "it cannot start", FAILED_TURN, "running"),
        ("closed", None, FAILED_TURN, "closed"),
    ],
)
def test_only_an_idle_chat_with_an_error_reads_failed(status, problem, last_turn, shown):
    assert shown_state({"status": status, "problem": problem, "lastTurn": last_turn}) == shown


THEN = int(time.mktime((2020, 5, 17, 22, 0, 0, 0, 0, -1))) * 1000
OUTAGE = {"status": "blocked", "blockedBy": "outage", "blockedReason": "See: acpmuxctl resume"}


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ({}, "running"),
        (OUTAGE, "blocked: outage, reset time unknown: See: acpmuxctl -H far resume"),
        (
            OUTAGE | {"blockedUntil": THEN, "blockedReason": None},
            "blocked: outage until 2020-05-17 22:00",
        ),
        ({"status": "blocked", "blockedBy": "of_a_newer_hub"}, "blocked: of_a_newer_hub"),
        ({"paused": True}, "running: paused after this turn"),
        ({"paused": True, "status": "closed"}, "closed"),
        (
            {"stalled": True, "turnStartedAt": THEN, "lastActivityAt": 1},
            "stalled: silent since 2020-05-17 22:00",
        ),
    ],
)
def test_a_brake_is_named_with_its_end_in_local_time(fields, line):
    chat = {"name": "a", "status": "running", "lastTurn": None} | fields
    assert state_line(chat, "far") == f"a {line}"


@pytest.mark.parametrize(
    ("now", "fate"),
    [
        ({}, ", and will continue"),
        ({"status": "closed"}, ", and will continue once the chat is open"),
        ({"turnId": "next"}, ", and another runs now"),
        ({"queued": 0}, ""),
    ],
)
def test_a_cut_turn_is_said_to_continue_only_while_its_prompt_waits(now, fate):
    chat = {"lastTurn": {"cutBy": "paused"}, "status": "blocked", "turnId": None, "queued": 1}
    assert cut_note(chat | now) == f"cut by a pause{fate}"
