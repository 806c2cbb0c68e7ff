"""What agents and tasks print. Each test ends with another chat still answering."""

import base64
import json

from tests.faults.watching import MIB, disk_use, peak_memory, refusal_of, text_said


def remarks(hub, chat):
    return [record["msg"]["text"] for record in hub.records(chat, "remark")]


def print_as_the_agent(hub, chat, command):
    """A shell line whose output goes where the agent's own does."""
    pid = hub.info(chat)["pid"]
    task = hub.start_task(f"({command}) > /proc/{pid}/fd/1")
    assert hub.call("_acpmux/bg/wait", id=task["id"])["exitCode"] == 0


def test_an_agents_bad_lines_are_skipped_with_a_remark_and_its_turn_goes_on(capped_hub):
    hub = capped_hub
    hub.new("a", harness="faulty")
    lines = [b"not json \x1b[2J", b"\xff\xfe\x00", b"[1]", b'{"cut": ', b"[" * 999 + b"]" * 999]
    harmless = [b"", b"\r", b"{}", b'{"method": 7}', b'{"id": 999, "result": null}']
    raw = b"\n".join(lines + harmless) + b"\n"
    hub.wire.prompt("a", f"demo:say before-\ndemo:raw {raw!r}\ndemo:say after")
    assert hub.wire.reply() == "before-after"
    assert len(remarks(hub, "a")) == len(lines)
    assert all(remark.isprintable() for remark in remarks(hub, "a"))


def test_broken_characters_in_an_agents_text_are_replaced_and_the_rest_is_kept(capped_hub):
    hub = capped_hub
    hub.new("a", harness="faulty")
    content = {"type": "text", "text": "a\ud83d b@ c\0"}
    update = {"sessionUpdate": "agent_message_chunk", "content": content}
    params = {"sessionId": hub.agent_log("a", "new")[0]["session"], "update": update}
    line = json.dumps({"method": "session/update", "params": params}).encode() + b"\n"
    raw = line.replace(b"@", b"\xff")
    hub.wire.prompt("a", f"demo:raw {raw!r}")
    assert text_said(hub, "a") == "a\ufffd b\ufffd c\0"


def test_an_endless_line_and_a_flood_of_junk_cost_little_memory_disk_or_log(capped_hub):
    hub = capped_hub
    hub.new("a")
    print_as_the_agent(hub, "a", "head -c 100M /dev/zero; echo; yes | head -n 50000")
    hub.wire.prompt("a", "hello")
    assert hub.wire.reply() == "echo: hello"
    first, *_, last = said = remarks(hub, "a")
    assert ("32 MiB" in first, len(said), "unmentioned" in last) == (True, 20, True)
    assert peak_memory(hub) < 150 * MIB
    assert disk_use(hub.home / "agents") < 2 * MIB


def test_a_flood_on_stderr_blocks_nothing_and_only_its_end_explains_a_death(capped_hub):
    hub = capped_hub
    hub.new("a", harness="faulty")
    hub.wire.prompt("a", f"demo:stderr {50 * MIB}\ndemo:say done")
    assert disk_use(hub.home / "agents") < MIB
    with open(f"/proc/{hub.info('a')['pid']}/fd/2", "wb") as stderr:
        stderr.write(b"\n\x1b[31m\xff\x00last words\x1b]0;title\x07\n")
    refused = refusal_of(hub.wire.prompt, "a", "demo:exit 3")
    assert refused.message.endswith("\ufffdlast words")
    assert len(refused.message) < 500


def test_a_tasks_bytes_are_kept_exactly_and_reach_its_agent_only_as_clean_text(capped_hub):
    hub = capped_hub
    hub.new("a")
    printed = bytes(range(256)) * 400 + b"\n\x1b]0;title\x07\xed\xa0\x80\x1b[1mthe end\x1b[0m"
    (hub.work / "bytes").write_bytes(printed)
    task = hub.start_task("cat bytes", "a", description="\x1b[2J\nodd")
    hub.until("a", "turn_result")
    output = hub.call("_acpmux/bg/output", id=task["id"], maxBytes=MIB)
    assert base64.b64decode(output["data"]) == printed
    (notice,) = hub.heard("a")
    for text in (notice, output["text"]):
        assert text.endswith("the end")
        assert text.replace("\n", "").replace("\t", "").isprintable()
