"""The official MCP client drives `acpmuxctl mcp` as the agent of the chat `a`."""

import json
import time
from contextlib import asynccontextmanager

import mcp
import pytest

from acpmuxd.agents.translator import OWN_TOOLS
from acpmuxd.common.wire import ASKED_AT
from acpmuxd.server.mcp.server import list_tools
from tests.support.chat_checks import reply_to
from tests.support.hub import CLIENT, eventually


@asynccontextmanager
async def tools_of(hub, **options):
    chat_id = hub.new("a", **options)
    env = hub.env | {"ACPMUX_SESSION_ID": chat_id, "ACPMUX_SESSION_TOKEN": hub.token("a")}
    server = mcp.StdioServerParameters(command=CLIENT[0], args=[*CLIENT[1:], "mcp"], env=env)
    async with mcp.Client(server) as client:

        async def use(tool, /, **arguments):
            """Checks the condensed form, in which the text and the structure say the same."""
            result = await client.call_tool(tool, {"description": "A test", **arguments})
            structured = result.structured_content
            summary, facts, text = [*result.content[0].text.split("\n", 2), "", ""][:3]
            assert structured["status"] in ("ok", "failed", "running")
            assert {"text": ""} | structured == json.loads(facts or "{}") | {
                "summary": summary,
                "status": structured["status"],
                "text": text,
            }
            assert result.is_error == ("hint" in structured)
            return structured

        use.client = client
        yield use


async def test_the_tools_listed_are_those_that_harnesses_pre_allow(hub):
    async with tools_of(hub) as use:
        listed = (await use.client.list_tools()).tools
        assert {tool.name for tool in listed} == OWN_TOOLS
        assert all("description" in tool.input_schema["properties"] for tool in listed)
        for tool in OWN_TOOLS:
            assert (await use(tool, misspelt=1))["reason"] == "request.invalid_params"
        with pytest.raises(mcp.MCPError, match="no tool"):
            await use("nothing")


async def test_tasks_are_started_listed_paged_and_stopped(hub):
    async with tools_of(hub, policy="approve-all") as use:
        counting = await use("bg_start", command="seq 20000; exit 2", description="Count")
        sleeping = await use("bg_start", command="sleep 300", description="Nap", notify=False)
        assert sleeping["summary"] == "Background command running: Nap"
        hub.until("a", "turn_result")
        hub.restart()
        listed = await use("bg_list")
        assert listed["summary"] == "2 background tasks: 1 running, 1 failed"
        assert [task["status"] for task in listed["tasks"]] == ["running", "failed"]
        pages = [await use("bg_output", id=counting["id"], maxBytes=10**9)]
        while pages[-1]["nextByte"] < pages[-1]["totalBytes"]:
            pages.append(await use("bg_output", id=counting["id"], fromByte=pages[-1]["nextByte"]))
        assert len(pages) > 1
        assert "".join(page["text"] for page in pages).split() == [str(n + 1) for n in range(20000)]
        assert (await use("bg_stop", id=sleeping["id"]))["state"] == "stopped"
        others = hub.start_task("sleep 300")
        assert (await use("bg_stop", id=others["id"]))["reason"] == "caller.not_allowed"
        assert len(hub.heard("a")) == 1


async def test_send_needs_no_consent_and_only_a_block_steers(hub):
    hub.new("b")
    release = hub.busy("b")
    async with tools_of(hub) as use:
        await use("send", to="b", text="half", supersede="progress")
        kept = await use("send", to="b", text="all", supersede="progress")
        await use("send", to="b", text="stuck", **{"class": "block"})
        assert hub.queue("b") == [kept["promptId"]]
        eventually(lambda: hub.agent_log("b", "steer"), "the steer")
        release()
        hub.idle("b")
        assert [entry["event"] for entry in hub.agent_log("b")[-2:]] == ["steer", "prompt"]
        assert hub.heard("b")[-1] == f"[message from a: result, promptId {kept['promptId']}]\nall"
        assert "Did you mean b?" in (await use("send", to="bb", text="hello"))["hint"]


async def test_a_child_is_started_listed_and_its_reply_read_in_pages(hub):
    async with tools_of(hub, policy="approve-all") as use:
        await use("new", name="kid", prompt="demo:chunks 6000")
        hub.until("kid", "turn_result")
        assert {chat["name"] for chat in (await use("ls"))["sessions"]} == {"a", "kid"}
        first = await use("last", name="kid")
        rest = await use("last", name="kid", fromChar=first["nextChar"])
        assert (first["text"] + rest["text"]).split() == [str(n) for n in range(6000)]
        assert "nextChar" not in rest


async def test_an_agent_drains_its_inbox_and_reads_a_message_whole(hub):
    async with tools_of(hub) as use:
        assert (await use("inbox_digest"))["summary"] == "No messages wait"
        release = hub.busy("a")
        hub.wire.post("a", "short\nand the rest", fromAgent="w", promptId="m", **{"class": "fyi"})
        assert "short" in (await use("inbox_digest", dryRun=True))["text"]
        assert (await use("inbox_digest"))["delivery"] == "steer"
        assert (await use("message_read", promptId="m"))["text"] == "short\nand the rest"
        eventually(lambda: hub.agent_log("a", "steer"), "the steer")
        release()
        reply_to(hub, "a", "done")
        assert len(hub.agent_log("a", "steer")) == 1


async def test_ls_lists_the_open_family_with_each_reason_and_all_lists_the_host(hub):
    hub.configure(stall_secs=1)
    hub.new("top")
    hub.new("stranger", ready=False)
    async with tools_of(hub, policy="approve-all", parent="top") as use:
        for name, prompt in [("ok", "demo:usage 7 3 0.5"), ("stuck", "demo:hang make")]:
            await use("new", name=name, prompt=prompt)
        for name in ("gone", "broken", "held"):
            hub.new(name, parent="top")
        hub.new("orphan", parent="gone", ready=False)
        hub.call("_acpmux/kill", sessionId="gone")
        hub.wire.post("broken", "demo:fail no luck")
        hub.call("_acpmux/pause", sessionIds=["held"])
        hub.wire.post("held", "later", fromAgent="w")
        hub.until("stuck", "tool_call")
        hub.until_summary("stuck", lambda summary: summary["stalled"])
        for name in ("ok", "broken"):
            hub.until(name, "turn_result")
        listed = await use("ls")
        chats = {chat["name"]: chat for chat in listed["sessions"]}
        assert {name: chat["parent"] for name, chat in chats.items()} == {
            "top": None,
            "a": "top",
            "ok": "a",
            "stuck": "a",
            "broken": "top",
            "held": "top",
            "orphan": "gone",
        }
        assert listed["summary"].startswith("7 open chats in your family: ")
        assert (chats["ok"]["usage"]["costUsd"], "reason" in chats["ok"]) == (0.5, False)
        for name, state, reason in [
            ("stuck", "stalled", "make"),
            ("broken", "failed", "no luck"),
            ("held", "blocked", "paused"),
        ]:
            assert chats[name]["state"] == state
            assert reason in chats[name]["reason"]
        everything = {chat["name"] for chat in (await use("ls", all=True))["sessions"]}
        assert everything - chats.keys() == {"stranger", "gone"}
    outside = hub.call("_acpmux/mcp", method="tools/call", params={"name": "ls"})
    assert outside["structuredContent"]["summary"].startswith("9 chats on this host")


async def test_a_large_family_is_listed_in_pages(hub):
    hub.call("_acpmux/pause")  # So that no agent starts.
    async with tools_of(hub, ready=False) as use:
        names = [f"w{number}" for number in range(52)]
        for name in names:
            hub.new(name, parent="a", ready=False)
        first = await use("ls")
        rest = await use("ls", cursor=first["nextCursor"])
        assert [chat["name"] for chat in first["sessions"] + rest["sessions"]][::-1] == [
            "a",
            *names,
        ]
        assert "nextCursor" not in rest


async def test_new_takes_a_budget_and_passes_on_the_warning_of_one_that_cannot_count(hub):
    hub.configure('[harness.free]\nargv = ["sleep", "300"]\nruns = "codex"')
    async with tools_of(hub, policy="approve-all", budget="5usd") as use:
        made = await use("new", name="kid", harness="free", budget="3turns")
        assert "cannot count kid" in made["warning"]
        assert hub.info("kid")["budget"] == "3turns"
        assert "20usd" in str(await use("new", budget="lots"))


async def test_stop_and_cancel_act_only_on_children(hub):
    hub.new("stranger")
    async with tools_of(hub, policy="approve-all") as use:
        for tool in ("stop", "cancel"):
            for name in ("stranger", "a"):
                assert (await use(tool, name=name))["reason"] == "caller.not_allowed"
        await use("new", name="kid", prompt="demo:hang make")
        hub.until("kid", "tool_call")
        assert (await use("cancel", name="kid"))["summary"] == "Cancelled the turn of kid"
        hub.until("kid", "turn_result", status="cancelled")
        assert (await use("cancel", name="kid"))["summary"] == "No turn runs in kid"
        hub.start_task("sleep 300", "kid")
        stopped = await use("stop", name="kid")
        assert stopped["summary"] == "Closed the chat kid, and left 1 task running"
        assert hub.info("kid")["status"] == "closed"


def test_a_repeated_cancel_spares_the_next_turn(hub):
    hub.new("a")
    hub.new("kid", parent="a")
    lead = hub.connect(as_chat="a")
    for title in ("first", "second"):
        lead.post("kid", f"demo:hang {title}")
        hub.until("kid", "tool_call")
    stamp = {ASKED_AT: time.time_ns() // 10**6}
    params = {"name": "cancel", "arguments": {"name": "kid"}, "_meta": stamp}

    def cancel():
        result = hub.connect(as_chat="a").call("_acpmux/mcp", method="tools/call", params=params)
        return result["structuredContent"]["cancelled"]

    assert cancel()
    hub.restart().until("kid", "tool_call", title="second")
    assert not cancel()
    assert len(hub.records("kid", "cancel")) == 1


def test_the_schemas_leave_room_for_the_briefing():
    names = ("name", "description", "inputSchema")  # What a model is shown.
    shown = [{name: tool[name] for name in names} for tool in list_tools()]
    assert len(json.dumps(shown, separators=(",", ":"))) < 6000
