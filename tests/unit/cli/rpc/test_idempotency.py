"""The table of what may be repeated."""

import pytest

from acpmuxctl.rpc.idempotency import REPEAT_RULES, add_key, is_repeatable
from acpmuxd.protocol.methods import METHODS


def test_every_method_of_the_hubs_has_a_rule():
    assert set(REPEAT_RULES) == set(METHODS)


@pytest.mark.parametrize("method", ["_acpmux/shutdown", "_acpmux/resume", "_acpmux/of_a_newer_hub"])
def test_some_requests_are_never_repeated(method):
    assert not is_repeatable(method, {"idempotencyKey": "k"})


@pytest.mark.parametrize(
    ("method", "safe"),
    [
        ("session/cancel", {"_meta": {"acpmux": {"promptId": "p"}}}),
        ("_acpmux/permission_respond", {"requestId": "r"}),
        ("_acpmux/inbox_digest", {"dryRun": True}),
    ],
)
def test_no_made_up_key_makes_a_request_safe_that_must_name_its_target(method, safe):
    add_key(method, params := {})
    assert (is_repeatable(method, params), is_repeatable(method, safe)) == (False, True)


@pytest.mark.parametrize(
    "method", ["session/new", "session/prompt", "_acpmux/bg/start", "_acpmux/mcp"]
)
def test_a_request_that_makes_something_is_safe_with_a_key_which_it_keeps(method):
    params = {}
    assert not is_repeatable(method, params)
    add_key(method, params)
    keyed = repr(params)
    add_key(method, params)
    assert (is_repeatable(method, params), repr(params)) == (True, keyed)
