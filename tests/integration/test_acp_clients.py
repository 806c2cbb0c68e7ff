"""The official ACP client drives `acpmuxctl acp`, and its models judge all that the hub sends."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema

from tests.support.chat_checks import put_to_sleep
from tests.support.hub import CLIENT, SUPPORT
from tests.unit.agents.bench import check_acp_frame

RESULTS = {
    "initialize": schema.InitializeResponse,
    "session/new": schema.NewSessionResponse,
    "session/load": schema.LoadSessionResponse,
    "session/resume": schema.ResumeSessionResponse,
    "session/list": schema.ListSessionsResponse,
    "session/prompt": schema.PromptResponse,
    "session/close": schema.CloseSessionResponse,
    "session/delete": schema.DeleteSessionResponse,
    "session/set_mode": schema.SetSessionModeResponse,
    "session/set_config_option": schema.SetSessionConfigOptionResponse,
}
PARAMS = {
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
    "$/cancel_request": schema.CancelRequestNotification,
}


def text(words):
    return [schema.TextContentBlock(type="text", text=words)]


def frames_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def check(model, value):
    """The models mend some bad values silently, so each must also come back unchanged."""
    dumped = model.model_validate(value).model_dump(mode="json", by_alias=True, exclude_none=True)

    def is_within(part, whole):
        if isinstance(part, dict):
            return all(v is None or is_within(v, whole.get(k)) for k, v in part.items())
        if isinstance(part, list):
            return len(part) == len(whole) and all(map(is_within, part, whole))
        return part == whole

    assert is_within(value, dumped), (value, dumped)


class Editor:
    def __init__(self):
        self.updates = []
        self.requests, self.choices = asyncio.Queue(), asyncio.Queue()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.requests.put_nowait(tool_call.title)
        kind = await self.choices.get()
        (chosen,) = (option.option_id for option in options if option.kind == kind)
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def ext_notification(self, method, params):
        pass

    def said(self, kind="agent_message_chunk"):
        return [update.content.text for update in self.updates if update.session_update == kind]


@asynccontextmanager
async def editing(hub):
    editor, sent, got = Editor(), hub.root / "sent", hub.root / "got"
    tapped = ["-c", f'tee {sent} | "$@" | tee {got}', "sh", *CLIENT, "acp"]
    async with acp.spawn_agent_process(editor, "sh", *tapped, env=hub.env) as (agent, _):
        await agent.initialize(protocol_version=1)
        yield editor, agent
    methods = {
        frame["id"]: frame["method"] for frame in frames_in(sent) if {"id", "method"} <= {*frame}
    }
    for frame in frames_in(got):
        if "error" in frame:
            check(schema.Error, frame["error"])
        elif "result" in frame:
            check(RESULTS[methods[frame["id"]]], frame["result"])
        elif not frame["method"].startswith("_"):
            check(PARAMS[frame["method"]], frame["params"])


async def test_an_editor_runs_a_chat_from_new_to_delete(hub):
    async with editing(hub) as (editor, agent):
        made = await agent.new_session(cwd=str(hub.work), mcp_servers=[])
        chat = made.session_id
        assert made.modes.current_mode_id == "ask"
        editor.choices.put_nowait("reject_once")
        await agent.prompt(chat, text("demo:think Hm.\ndemo:run touch a"))
        await agent.set_session_mode(chat, "approve-all")
        await agent.set_config_option("model", chat, "large")
        assert (await agent.prompt(chat, text("demo:run echo hi"))).stop_reason == "end_turn"
        assert editor.said() == ["denied", "hi\nexit 0"]
        with pytest.raises(acp.RequestError, match="broken"):
            await agent.prompt(chat, text("demo:fail broken"))
        assert [listed.session_id for listed in (await agent.list_sessions()).sessions] == [chat]
        await agent.close_session(chat)
        editor.updates.clear()
        await agent.load_session(str(hub.work), chat, mcp_servers=[])
        assert (len(editor.said("user_message_chunk")), len(editor.said())) == (3, 2)
        await agent.resume_session(chat, str(hub.work), mcp_servers=[])
        await agent.delete_session(chat)
        assert (await agent.list_sessions()).sessions == []


async def test_a_request_is_put_to_the_editor_once_across_a_restart(hub):
    async with editing(hub) as (editor, agent):
        chat = (await agent.new_session(cwd=str(hub.work), mcp_servers=[])).session_id
        script = 'demo:mcp bg_start {"command": "true", "notify": false}'
        turn = asyncio.create_task(agent.prompt(chat, text(script)))
        assert await editor.requests.get() == "true"
        hub.kill()  # The bridge starts the next one.
        editor.choices.put_nowait("allow_once")
        assert (await turn).stop_reason == "end_turn"
        assert editor.said()[0].startswith("Background command")
        assert editor.requests.empty()


async def test_an_editor_cancels_a_turn_that_waits_for_it(hub):
    async with editing(hub) as (editor, agent):
        chat = (await agent.new_session(cwd=str(hub.work), mcp_servers=[])).session_id
        turn = asyncio.create_task(agent.prompt(chat, text("demo:run touch a")))
        await editor.requests.get()
        await agent.cancel(chat)
        assert (await turn).stop_reason == "cancelled"
        editor.choices.put_nowait("allow_once")
        await agent.prompt(chat, text("next"))
        assert not (hub.work / "a").exists()


def test_all_that_an_agent_is_sent_is_valid(hub):
    got = hub.root / "got"
    agent = [sys.executable, "-IS", str(SUPPORT / "faulty_agent.py")]
    argv = ["sh", "-c", f'tee -a {got} | "$@"', "sh", *agent]
    hub.configure(f"[harness.tapped]\nargv = {json.dumps(argv)}")
    options = {"name": "a", "harness": "tapped", "policy": "approve-all", "model": "large"}
    servers = [{"name": "other", "command": "true"}]
    hub.call("session/new", cwd=str(hub.work), mcpServers=servers, _meta={"acpmux": options})
    hub.call("session/set_mode", sessionId="a", modeId="plan")
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    hub.wire.prompt("a", [image, {"type": "text", "text": "demo:ask read it\ndemo:request x/y"}])
    for fault in ("no-steering", "no-resume"):
        hub.busy("a")
        hub.wire.post("a", "turn left", steer=True)
        hub.call("session/cancel", sessionId="a")
        hub.idle("a")
        put_to_sleep(hub, "a")
        hub.fault(fault)
    hub.wire.prompt("a", "report", fromAgent="w")
    for frame in frames_in(got):
        check_acp_frame(frame)
    assert {frame.get("method") for frame in frames_in(got)} == {
        *(None, "initialize", "_session/steering", "session/prompt", "session/cancel"),
        *("session/new", "session/load", "session/resume"),
        *("session/set_mode", "session/set_config_option"),
    }
