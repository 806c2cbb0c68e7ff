"""`last`, on each kind of answer from the hub."""

import pytest

from acpmuxctl.commands import chats
from acpmuxctl.failure import Failure
from acpmuxctl.grammar.parser import parse
from tests.unit.cli.fake_client import FakeClient

REPLIED = {"text": "the earlier reply", "lastTurn": {"status": "completed"}}


def last(monkeypatch, result):
    monkeypatch.setattr(chats, "Client", lambda *_: FakeClient(result))
    chats.last(parse(["last", "a"]))


@pytest.mark.parametrize("result", [REPLIED, {"text": "", "lastTurn": None}])
def test_last_fails_while_the_agent_cannot_start(monkeypatch, result):
    with pytest.raises(Failure, match="no such program") as raised:
        last(monkeypatch, result | {"problem": "no such program"})
    assert raised.value.status == 1


@pytest.mark.parametrize("problem", [{"problem": None}, {}], ids=["none", "older hub"])
def test_last_prints_the_reply_of_a_chat_with_no_problem(monkeypatch, capsys, problem):
    last(monkeypatch, REPLIED | problem)
    assert capsys.readouterr().out == "the earlier reply\n"
