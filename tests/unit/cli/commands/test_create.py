"""`run`, interrupted before it knows whether its chat was made."""

import pytest

from acpmuxctl.commands import create
from acpmuxctl.grammar.parser import parse
from tests.unit.cli.fake_client import FakeClient


def test_an_interrupted_run_finds_its_chat_by_the_same_key_and_closes_it(monkeypatch):
    client = FakeClient(KeyboardInterrupt(), {"sessionId": "made"}, {})
    monkeypatch.setattr(create, "Client", lambda *_: client)
    monkeypatch.setattr(create, "_interrupt_on_other_signals", lambda: None)
    with pytest.raises(KeyboardInterrupt):
        create.run(parse(["run", "hello"]))
    first = client.calls[0]
    assert first[1]["_meta"]["acpmux"]["idempotencyKey"]
    assert client.calls == [first, first, ("_acpmux/kill", {"sessionId": "made"})]
