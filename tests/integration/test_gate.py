"""What agents ask of the hub itself, and what the person is shown of it."""

from tests.support.chat_checks import mcp


def test_a_request_whose_asker_died_with_the_hub_down_is_withdrawn(hub):
    hub.new("a")
    for key in ("gone", "back"):
        hub.connect(as_chat="a").request("_acpmux/bg/start", command=key, idempotencyKey=key)
        hub.until("a", "permission_request", title=key)
    agent = hub.restart().connect(as_chat="a")
    agent.request("_acpmux/bg/start", command="back", idempotencyKey="back")
    agent.call("_acpmux/status")
    hub.fire("a", "unclaimed")
    assert [request["title"] for request in hub.info("a")["pendingPermissions"]] == ["back"]


def test_the_request_for_a_child_shows_its_policy_and_first_message(hub):
    hub.new("a")
    hub.wire.post("a", mcp("new", name="w", policy="deny-all", prompt="Review the diff."))
    wish = hub.until("a", "permission_request")["msg"]["toolCall"]["rawInput"]
    assert (wish["policy"], wish["purpose"]) == ("deny-all", "Review the diff.")


def test_a_model_outside_any_chat_runs_no_slash_command(hub):
    hub.new("a")
    call = {"name": "send", "arguments": {"to": "a", "text": "/clear"}}
    hub.call("_acpmux/mcp", method="tools/call", params=call)
    hub.idle("a")
    assert hub.heard("a")[0].startswith("[message from mcp")
