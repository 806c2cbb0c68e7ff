"""What reads `failed`."""

import pytest

from acpmuxctl.output.chat_state import shown_state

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
