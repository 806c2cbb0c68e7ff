"""The official MCP client drives `acpmuxctl mcp` as the agent of the chat `a`."""

import json
from contextlib import asynccontextmanager

import mcp
import pytest

from acpmuxd.agents.translator import OWN_TOOLS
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
