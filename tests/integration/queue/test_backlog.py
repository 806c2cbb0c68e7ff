"""A large backlog costs one turn, with a command or without."""

import pytest

from tests.support.inbox import ids_in


@pytest.mark.parametrize("by_command", [True, False], ids=["by_command", "by_itself"])
def test_285_messages_from_30_senders_cost_one_turn(hub, chat, by_command):
    release = chat.busy()
    senders, sent, waiters = [hub.connect() for _ in range(30)], {}, {}
    for number in range(285):
        prompt_id, wire = f"m{number}", senders[number % 30]
        kind = {17: "block", 18: "question", 19: "fyi"}.get(number % 20)
        sent[prompt_id] = kind, f"report {number}\n" + "detail " * 100
        send = chat.ask if number % 7 == 0 else chat.tell
        waiters[prompt_id] = send(
            prompt_id, sent[prompt_id][1], wire, sender=f"w{number % 30}", kind=kind
        )
        if number % 140 == 100:
            chat.tell(f"p{number}", f"the person, {number}", sender=None)
    if by_command:
        hub.cli("session", "inbox", "a", "--digest")
        assert len(chat.queue()) == 3
    release()
    answers = [waiters[id].answer() for id in list(sent)[::7]]
    last_turn = chat.idle()["lastTurn"]
    *persons, digest = chat.heard()
    assert persons == ["the person, 100", "the person, 240"]
    assert digest.startswith("Inbox digest: 285 messages from 30 senders")
    assert sorted(ids_in(digest)) == sorted(sent)
    kinds = [sent[id][0] for id in ids_in(digest)]
    assert kinds == ["block"] * 14 + ["question"] * 14 + [None] * 243 + ["fyi"] * 14
    assert {(a["stopReason"], a["joinedPromptId"], a["turnId"]) for a in answers} == {
        ("end_turn", last_turn["promptId"], last_turn["turnId"])
    }
    assert all(chat.message(id)["text"] == text for id, (_, text) in sent.items())
    assert sent["m259"][1].strip() in hub.cli("session", "message", "a", "m259").stdout


def test_after_300_fyis_a_block_leads_the_next_turn_and_the_fyis_stay_whole(chat):
    release = chat.busy()
    for number in range(300):
        chat.tell(f"f{number}", f"note {number}\nsecond line", kind="fyi")
    chat.tell("block", kind="block")
    assert "second line" not in chat.drain(dryRun=True)["text"]
    release()
    chat.idle()
    (digest,) = chat.heard()
    assert ids_in(digest)[0] == "block"
    assert digest.count("> second line") == 300


@pytest.mark.parametrize(
    ("setting", "waiting", "drains"),
    [
        ({}, 19, False),
        ({}, 20, True),
        ({"auto_digest_at": 2}, 2, True),
        ({"auto_digest_at": 0}, 30, False),
    ],
)
def test_the_hub_drains_by_itself_at_auto_digest_at(hub, chat, setting, waiting, drains):
    hub.configure(**setting)
    hub.call("_acpmux/reload")
    release = chat.busy()
    chat.tell_all(f"m{number}" for number in range(waiting))
    chat.tell("slash", "/compact")
    release()
    chat.idle()
    batch, slash = chat.heard()
    assert (batch.startswith("Inbox digest"), len(ids_in(batch))) == (drains, waiting)
    assert slash == "/compact"
