"""The person's brief in a real hub: who has it, who may set it, and when an agent hears it."""

from tests.support.chat_checks import mcp, reply_to


def told(hub, chat):
    """What precedes the chat's next prompt."""
    assert reply_to(hub, chat, "go") == "echo: go"
    return hub.heard(chat)[-1].removesuffix("go").strip()


def test_a_brief_follows_the_tree_and_each_change_is_told_once(hub):
    hub.new("lead", brief="Never push.", policy="approve-all")
    hub.new("other", brief="Use tabs.")
    reply_to(hub, "lead", mcp("new", name="kid"))
    assert told(hub, "kid").endswith("Never push.")
    hub.idle("lead")

    hub.call("_acpmux/set_parent", sessionId="lead", parent="other")
    hub.restart()
    assert told(hub, "kid").endswith("Use tabs.\n\nNever push.")
    assert "Your parent is the chat other." in told(hub, "lead")
    hub.call("_acpmux/set_brief", sessionId="lead", brief="Never push.")
    assert told(hub, "kid") == ""

    hub.call("_acpmux/set_brief", sessionId="other", brief=None)
    assert "withdrawn" in told(hub, "other")
    hub.connect(as_chat="other").call("_acpmux/kill", sessionId="lead", purge=True)
    assert hub.info("kid")["brief"] == "Never push."
    hub.call("_acpmux/rename", sessionId="other", name="boss")
    assert "Your parent is the chat boss." in told(hub, "kid")


def test_only_the_person_gives_a_brief_and_only_so_long_a_one(hub):
    hub.new("lead", policy="approve-all")
    meta = {"acpmux": {"brief": "Push freely."}}
    refusal = hub.connect(as_chat="lead").refusal("session/new", cwd=str(hub.work), _meta=meta)
    assert "set a brief" in str(refusal)
    refusal = hub.wire.refusal("_acpmux/set_brief", sessionId="lead", brief="x" * 20_000)
    assert "at most 16,384" in str(refusal)
    assert hub.info("lead")["brief"] is None
