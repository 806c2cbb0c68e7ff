"""`last` and `pending`, on each kind of answer from the hub."""

import pytest

from acpmuxctl.commands import chats
from acpmuxctl.failure import Failure
from acpmuxctl.grammar.parser import parse
from acpmuxctl.output import listing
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


def pending(monkeypatch, capsys, **fields):
    client = FakeClient({"pending": [{"since": 0, "title": "Trouble", **fields}]})
    client.host = "far"
    monkeypatch.setattr(listing, "Client", lambda *_: client)
    chats.pending(parse(["pending"]))
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[1:]]


def test_a_pending_row_of_thirty_chats_is_a_few_lines(monkeypatch, capsys):
    names = [f"w{number}" for number in range(30)]
    remedies = [f"acpmuxctl resume {name}" for name in names]
    row = {"kind": "outage", "name": "w0", "names": names, "remedies": remedies, "probeAt": 1}
    first, *rest = pending(monkeypatch, capsys, **row)
    assert first.startswith("w0 +29 outage ")
    assert rest == [
        "chats: w0, w1, w2, w3, w4 and 25 more",
        "reset time unknown; next try in 0s",
        *(f"acpmuxctl -H far resume w{number}" for number in range(3)),
        "and 27 more, which --json lists",
    ]


def test_a_pending_row_may_have_no_chat_or_come_from_an_older_hub(monkeypatch, capsys):
    row = {"kind": "budget", "name": "acpmux", "names": [], "remedies": ["acpmuxctl usage"]}
    assert pending(monkeypatch, capsys, **row)[0].startswith("acpmux budget ")
    old = pending(monkeypatch, capsys, kind="failed", name="a", hint="acpmuxctl last a")
    assert old[1:] == ["acpmuxctl -H far last a"]
