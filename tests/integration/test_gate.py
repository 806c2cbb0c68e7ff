"""What agents ask of the hub itself, and what the person is shown of it."""

import json

from tests.support.chat_checks import decide, mcp

NEWLINE = b"\n"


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


def test_consent_at_the_gate_covers_only_that_command_and_only_once(hub):
    hub.new("a", harness="faulty")
    agent = hub.connect(as_chat="a")
    passing = agent.request(
        "_acpmux/gate", toolCallId="call", command="ls", cwd="/here", leavesSandbox=True
    )
    decide(hub, "a")
    agent.result(passing)

    def ask(number, command, cwd):
        call = {"toolCallId": "call", "kind": "execute"}
        call["rawInput"] = {"command": command, "cwd": cwd}
        options = [{"optionId": "yes", "kind": "allow_once", "name": "Yes"}]
        params = {"toolCall": call, "options": options}
        frame = {"id": number, "method": "session/request_permission", "params": params}
        return f"demo:raw {json.dumps(frame).encode() + NEWLINE!r}"

    wishes = [("rm x", "/here"), ("ls", "/there"), ("ls", "/here"), ("ls", "/here")]
    hub.wire.prompt("a", "\n".join(ask(number, *wish) for number, wish in enumerate(wishes)))
    shown = [record["msg"]["toolCall"] for record in hub.records("a", "permission_request")[1:]]
    assert [tuple(call["rawInput"].values()) for call in shown] == wishes[:3]


def test_the_gate_command_says_what_it_reads(hub):
    done = hub.cli("gate", input="{}", check=False)
    assert (done.returncode, "tool_use_id" in done.stderr) == (2, True)
