"""The exit status of a `send` that fails before its prompt is accepted, and one that waits."""

import pytest

from acpmuxctl.commands import send
from acpmuxctl.failure import Failure
from acpmuxctl.grammar.parser import parse
from tests.unit.cli.fake_client import FakeClient


class RepeatingClient(FakeClient):
    def call(self, *args):
        self.lost_calls += 1
        return super().call(*args)


@pytest.fixture
def status_of(monkeypatch):
    def status_of(client, *options):
        monkeypatch.setattr(send, "Client", lambda *_: client)
        with pytest.raises(Failure) as raised:
            send.send(parse(["send", "a", "hi", *options]))
        assert ("promptId" in raised.value.details) == (raised.value.status == 3)
        return raised.value.status

    return status_of


def test_a_refusal_is_final_only_if_no_earlier_try_may_have_arrived(status_of):
    assert status_of(FakeClient(Failure("storage.full", ""))) == 1
    assert status_of(RepeatingClient(Failure("storage.full", ""))) == 3
    assert status_of(FakeClient(Failure("storage.full", "")), "--prompt-id", "p1") == 3


@pytest.mark.parametrize("reason", ["hub.start_failed", "host.unreachable"])
@pytest.mark.parametrize(("has_met_hub", "status"), [(True, 3), (False, 1)])
def test_a_hub_that_was_lost_may_have_the_prompt(status_of, reason, has_met_hub, status):
    client = FakeClient(Failure(reason, ""))
    client.has_met_hub = has_met_hub
    assert status_of(client) == status


@pytest.mark.parametrize("reason", ["session.closed", "prompt.id_conflict", "limit.queue_full"])
def test_a_refusal_that_follows_the_look_up_of_the_id_is_final(status_of, reason):
    assert status_of(RepeatingClient(Failure(reason, "")), "--prompt-id", "p1") == 1


def test_a_wait_is_said_once_for_each_change_and_skips_no_update(capsys):
    def blocked(brake):
        params = {"seq": 99, "text": "why", "blockedBy": brake, "blockedUntil": None}
        return {"method": "_acpmux/warning", "params": params}

    def chunk(seq, text):
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
        params = {"update": update, "_meta": {"acpmux": {"seq": seq}}}
        return {"method": "session/update", "params": params}

    class WaitingClient(FakeClient):
        def call(self, method, params, listener):
            for message in chunk(1, "a"), *map(blocked, ("outage", "outage", "paused")):
                listener(message)
            assert params["_meta"]["acpmux"]["afterSeq"] == 1
            listener(chunk(100, "b"))
            listener(blocked("paused"))
            return {"stopReason": "end_turn"}

    send.PromptSender(WaitingClient(), "x", {}).print_reply([])
    out, err = capsys.readouterr()
    assert out == "a\n\nb\n"
    assert [line.removeprefix("acpmuxctl: the prompt waits: ") for line in err.splitlines()] == [
        "outage, reset time unknown: why",
        *["paused: why. To go on: acpmuxctl resume x"] * 2,
    ]
