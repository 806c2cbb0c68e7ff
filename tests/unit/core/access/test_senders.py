"""A message always shows its real sender, and only some senders may run a slash command."""

import pytest

from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.access.senders import sender_of
from tests.unit.core.builders import PERSON, agent_of, make_chat, refused

RECEIVER = make_chat("receiver", parent="boss")


def from_chat(name, claimed=None, **fields):
    return sender_of(agent_of(name), make_chat(name, **fields), RECEIVER, claimed)


def test_the_persons_prompt_has_no_sender_unless_they_name_one():
    own, named = (sender_of(PERSON, None, RECEIVER, claimed) for claimed in (None, "cron"))
    assert (own.address, own.name, own.may_command) == (None, None, True)
    assert (named.address, named.name, named.may_command) == ("cron", "cron", True)


@pytest.mark.parametrize(("claimed", "shown"), [(None, "w"), ("w", "w"), ("boss", "w (as boss)")])
def test_an_agent_is_shown_by_its_own_name_first(claimed, shown):
    sender = from_chat("w", claimed)
    assert (sender.address, sender.name) == ("w", shown)


@pytest.mark.parametrize(
    ("name", "fields", "may_command"),
    [
        ("boss", {"policy": "approve-all"}, True),
        ("boss", {"policy": "approve-edits"}, False),
        ("boss", {"policy": "approve-all", "mode": "plan"}, False),
        ("stranger", {"policy": "approve-all"}, False),
    ],
)
def test_an_agent_commands_only_its_child_and_only_under_approve_all(name, fields, may_command):
    assert from_chat(name, **fields).may_command is may_command


def test_the_mcp_tool_outside_any_chat_runs_no_command():
    assert not sender_of(PERSON, None, RECEIVER, "mcp").may_command


@pytest.mark.parametrize("claimed", [None, "boss", "acpmux"])
def test_a_peer_sends_agent_messages_under_its_own_name(claimed):
    sender = sender_of(Caller("person", None, "peer", "laptop"), None, RECEIVER, claimed)
    assert (sender.address, sender.name, sender.may_command) == ("laptop", "laptop", False)


@pytest.mark.parametrize("origin", ["web", "localApp"])
def test_a_relay_shows_its_origin_before_a_claimed_name_and_runs_no_command(origin):
    relay = Caller("person", origin=origin)
    own, named = (sender_of(relay, None, RECEIVER, claimed) for claimed in (None, "boss"))
    assert (own.address, own.may_command) == (None, False)
    assert (named.name, named.may_command) == (f"{origin} (as boss)", False)


@pytest.mark.parametrize("claimed", ["acpmux", "ACPMUX", " acpmux: result", "\uff41cpmux"])
def test_nobody_may_claim_the_hubs_name(claimed):
    with refused("prompt.reserved"):
        sender_of(PERSON, None, RECEIVER, claimed)
    with refused("prompt.reserved"):
        from_chat("w", claimed)


@pytest.mark.parametrize("name", ["acpmux", "person", "User", "you"])
def test_a_chat_named_like_the_hub_or_the_person_is_shown_as_a_chat(name):
    assert from_chat(name).name == f"the chat named {name}"


@pytest.mark.parametrize("name", ["acpmux-docs", "users"])
def test_a_name_that_only_begins_like_theirs_is_left_alone(name):
    assert from_chat(name).name == sender_of(PERSON, None, RECEIVER, name).name == name
