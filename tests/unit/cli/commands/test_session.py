"""The order in which `session set` makes its changes."""

import pytest

from acpmuxctl.commands import session
from acpmuxctl.grammar.parser import parse
from tests.unit.cli.fake_client import FakeClient


@pytest.mark.parametrize(
    ("options", "order"),
    [
        ("--policy deny-all --no-trust --mode m --model m", "policy trusted model mode"),
        ("--policy approve-all --trust --model m --turn-cap 1", "turnCapMs model policy trusted"),
        ("--policy approve-edits --mode acceptEdits", "mode policy mode"),
        ("--policy approve-all --mode m --budget 9usd", "budget mode policy mode"),
    ],
)
def test_narrowing_comes_first_and_a_mode_is_judged_by_the_new_policy(monkeypatch, options, order):
    client = FakeClient(*[{}] * 4)
    monkeypatch.setattr(session, "Client", lambda *_: client)
    session.configure(parse(["session", "set", "a", *options.split()]))
    made = [params.get("configId") or list(params)[-1] for _, params in client.calls]
    assert made == order.split()
