"""Bad input on the socket and through MCP. Each test ends with another chat still answering."""

import json
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from acpmuxd.protocol.methods import METHODS
from tests.faults.watching import MIB, numbers, peak_memory, refusal_of
from tests.support.hub import CLIENT
from tests.support.wire import PATIENCE, Refused

STATUS = b'{"jsonrpc":"2.0","id":7,"method":"_acpmux/status","params":{"x":%b}}'
BAD_LINES = {
    b"not json": "request.parse_error",
    b'{"id": 7, "method": ': "request.parse_error",
    b"\x00\x01\x02": "request.parse_error",
    STATUS % b'"\xff\xfe"': "request.parse_error",
    STATUS % b'"\\ud800"': "request.parse_error",
    STATUS % b"NaN": "request.parse_error",
    STATUS % b"1e999": "request.parse_error",
    STATUS % (b"[" * 199 + b"]" * 199): "limit.nested_too_deep",
    STATUS % (b"[" * 100_000 + b"]" * 100_000): "limit.nested_too_deep",
    b"[]": "request.invalid",
    b"7": "request.invalid",
    b"{}": "request.invalid",
    b'{"id": [], "method": "initialize"}': "request.invalid",
    b'{"id": 1e30, "method": "initialize"}': "request.invalid",
    b'{"id": 7, "method": 7}': "request.invalid",
    b'{"id": 7, "method": "session/promt"}': "request.method_not_found",
    b'{"id": 7, "method": "session/prompt", "params": []}': "request.invalid_params",
}
JUNK = [None, True, -1, 2**63, 1.5, "", "\0", "../..", "%_'\"", "x" * 300, [], [None], {"": {}}]


def reason_for(wire, line):
    wire.socket.sendall(line + b"\n")
    error = wire.read()["error"]
    assert error["message"]
    assert error["data"]["hint"]
    return error["data"]["reason"]


def test_each_bad_line_is_refused_and_the_connection_goes_on(capped_hub):
    wire = capped_hub.connect()
    assert {line: reason_for(wire, line) for line in BAD_LINES} == BAD_LINES
    wire.socket.sendall(STATUS % (b"[" * 198 + b"]" * 198) + b"\r\n")
    assert "result" in wire.read()


def test_a_line_of_32_mib_is_read_and_a_longer_one_is_refused_by_its_id(capped_hub):
    wire = capped_hub.connect()
    longest = STATUS % (b'"%b"' % (b"," * (32 * MIB - len(STATUS))))
    wire.socket.sendall(longest + b"\n")
    assert (len(longest), "result" in wire.read()) == (32 * MIB, True)
    assert reason_for(wire, longest + b" ") == "limit.line_too_long"
    assert wire.responses[7]["error"]
    assert wire.call("_acpmux/status")


def test_endless_lines_and_millions_of_values_are_refused_in_little_memory(capped_hub):
    wire = capped_hub.connect()
    assert reason_for(wire, bytes(200 * MIB)) == "limit.line_too_long"
    assert reason_for(wire, STATUS % (b"[" + b"[]," * 10**7 + b"0]")) == "limit.line_too_long"
    assert reason_for(wire, b"[" * 30 * MIB) == "limit.line_too_long"
    refused = wire.refusal("_acpmux/wait", sessionIds=[0] * 200_000)
    assert refused.reason == "request.invalid_params"
    assert peak_memory(capped_hub) < 200 * MIB


def test_junk_in_any_field_of_any_method_is_refused_or_harmless(capped_hub):
    hub = capped_hub
    hub.new("a")
    task = hub.start_task("true", "a")
    prompt = [{"type": "text", "text": "hi"}]
    good = {"sessionId": "a", "id": task["id"], "prompt": prompt, "promptId": "p", "op": "move"}
    good |= {"command": "true", "cwd": str(hub.work), "method": "tools/call", "name": "a"}
    good |= {"modeId": "ask", "configId": "policy", "value": "ask", "policy": "ask"}
    good |= {"turnCapMs": 0, "requestId": "r"}
    ending = ("shutdown", "narrow", "kill", "close", "delete", "rename")
    for name, method in METHODS.items():
        fields = {field.alias or key: field for key, field in method.params.model_fields.items()}
        required = {key: good.get(key) for key, field in fields.items() if field.is_required()}
        for key in () if name.endswith(ending) else fields:
            for junk in JUNK:
                with suppress(Refused):
                    hub.call(name, **required | {key: junk})
    assert "internal error" not in hub.stderr()


def test_path_tricks_in_names_and_ids_reach_no_file(capped_hub):
    hub = capped_hub
    hub.new("a")
    for trick in ("..", "../x", "/etc/passwd", "a/b", ".hidden", "-rf", "a\nb", "%", "a b"):
        assert refusal_of(hub.new, trick).reason == "request.invalid_params"
        assert refusal_of(hub.call, "_acpmux/rename", sessionId="a", name=trick).hint
        refused = hub.wire.refusal("_acpmux/bg/output", id=trick)
        assert refused.reason in ("task.not_found", "request.invalid_params")
    hub.wire.prompt("a", "hi", promptId="../../out", fromAgent="../../out")
    task = hub.start_task("true", "a", idempotencyKey="../../out", description="../../out")
    hub.call("_acpmux/bg/wait", id=task["id"])
    assert list(hub.root.rglob("out")) == []


def test_a_client_that_never_reads_costs_little_and_misses_nothing(capped_hub):
    hub = capped_hub
    hub.new("a")
    deaf = hub.connect()
    deaf.call("_acpmux/watch")
    deaf.call("_acpmux/attach", sessionId="a", kinds=["agent_message_chunk"])
    before = peak_memory(hub)
    hub.wire.post("a", "\n".join(["demo:chunks 10"] + [f"demo:say {'x' * 20_000}"] * 20))
    for _ in range(99):
        hub.wire.post("a", "\n".join([f"demo:say {'x' * 20_000}"] * 20))
        hub.idle("a")
    assert peak_memory(hub) - before < 20 * MIB
    chunks = []
    while len(chunks) < 2010:
        if (frame := deaf.read())["method"] == "_acpmux/event":
            chunks.append(frame["params"])
    assert "".join(chunk["msg"]["content"]["text"] for chunk in chunks[:10]) == numbers(10)
    assert [chunk["seq"] for chunk in chunks] == [
        record["seq"] for record in hub.records("a", "agent_message_chunk")
    ]


@pytest.mark.parametrize(
    "line", [b"x\n", b'{"id":1,"method":"_acpmux/events","params":{"sessionId":"a"}}\n']
)
def test_a_client_that_asks_and_never_reads_is_made_to_wait(capped_hub, line):
    hub = capped_hub
    hub.new("a")
    hub.wire.prompt("a", "x" * 100_000)
    before, flood = peak_memory(hub), hub.connect().socket
    flood.setblocking(False)
    for _ in range(100):
        with suppress(BlockingIOError):
            flood.send(line * (100_000 // len(line)))
        hub.call("_acpmux/status")
    assert peak_memory(hub) - before < 20 * MIB


def test_a_flood_of_lines_is_answered_whole_to_a_client_that_has_shut_its_end(capped_hub):
    wire = capped_hub.connect()

    def ask():
        for number in range(5000):
            wire.write(id=number, method="_acpmux/info", params={"sessionId": "bystander"})
        wire.socket.shutdown(socket.SHUT_WR)

    (asker := threading.Thread(target=ask)).start()
    with pytest.raises(ConnectionResetError):
        wire.result("never")
    asker.join()
    assert list(wire.responses) == list(range(5000))


def test_the_mcp_server_answers_bad_input_and_goes_on(capped_hub):
    def call(params):
        return json.dumps({"id": 1, "method": "tools/call", "params": params}).encode()

    send = {"name": "send", "arguments": {"to": "\ud800", "text": "hello"}}
    bad = [
        *(b"not json", b"\xff\xfe", b"[]", b"[" * 100_000, b"x" * (33 * MIB)),
        *(call(junk) for junk in ([], "x", {"name": []}, {"name": "ls", "arguments": 7}, send)),
        call({"name": "bg_output", "arguments": {"id": "../../acpmux.db"}}),
        call({"name": "bg_start", "arguments": {"command": "true\0"}}),
        call({"name": "ls", "arguments": {"x": json.loads("[" * 300 + "]" * 300)}}),
    ]
    done = subprocess.run(
        [*CLIENT, "mcp"],
        env=capped_hub.env,
        input=b"\n".join([*bad, b'{"id": 2, "method": "tools/list"}']),
        capture_output=True,
        timeout=PATIENCE,
    )
    *refusals, listed = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, done.stderr, len(refusals)) == (0, b"", len(bad))
    assert all("error" in answer or answer["result"]["isError"] for answer in refusals)
    assert listed["result"]["tools"]
