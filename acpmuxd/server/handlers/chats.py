"""Making, opening and closing chats."""

import asyncio
import secrets
from contextlib import suppress
from functools import partial

from acpmuxd.core import lifecycle, policy
from acpmuxd.core.chat import Chat, Stopping
from acpmuxd.core.errors import Refusal
from acpmuxd.core.frames import Json
from acpmuxd.core.rights import Right, not_allowed, person_required
from acpmuxd.hub import clock, environment
from acpmuxd.hub.jobs import KnownJob
from acpmuxd.protocol import requests as ask
from acpmuxd.server.calls import Call, handles
from acpmuxd.server.handlers.permissions import pass_gate
from acpmuxd.server.handlers.settings import modes_of
from acpmuxd.server.mcp.other_servers import checked_server
from acpmuxd.store.chats import ChatRef, Secrets

END_WAIT_SECS = 10
"""Processes get SIGKILL after 5 s; only one that is stuck in the kernel takes longer."""


def _opened(call: Call, chat_id: str, created: bool = False) -> Json:
    about = {"session": call.summary(chat_id), "created": created}
    return {"modes": modes_of(call.hub.chats.get(chat_id).chat), "_meta": {"acpmux": about}}


def _existing(call: Call, options: ask.NewOptions) -> ChatRef | None:
    table = call.hub.database.chats
    named = table.named(options.name) if options.ensure and options.name else None
    return table.made_with(options.idempotency_key) or named


def _plan(call: Call, params: ask.NewSession, options: ask.NewOptions) -> tuple[Chat, Secrets]:
    """Raises whatever would keep this chat from being made or started."""
    hub = call.hub
    hub.config.require_good()
    values = hub.config.values
    env = environment.inheritable(options.env)
    harness, chosen = values.default_harness, values.policy
    trusted_folder = params.cwd if options.trust else None
    if call.caller.chat_id:
        parent = hub.chats.get(call.caller.chat_id)
        if options.env is not None or params.mcp_servers:
            raise not_allowed("a child chat has its parent's environment, and takes no mcpServers")
        if options.policy and policy.is_wider(options.policy, parent.chat.effective_policy):
            raise person_required("give a child chat a wider policy than its parent's")
        if options.trust:
            raise person_required("trust a folder")
        trusted_folder = parent.chat.trusted_folder
        env = hub.database.chats.secrets(parent.key).env
        harness, chosen = parent.chat.harness, parent.chat.effective_policy
    servers = [checked_server(server) for server in params.mcp_servers]
    harness = options.harness or harness
    environment.check_chat_folder(params.cwd)
    environment.check_program(harness, hub.config.harness(harness), env, params.cwd)
    chat_id, now = clock.new_id(), clock.now()
    name = options.name or hub.directory.free_name(harness, chat_id)
    hub.directory.check_name_is_free(name)
    chat = Chat(chat_id, name, harness, params.cwd, options.policy or chosen, now, now)
    chat.parent, chat.model = call.caller.chat_id, options.model
    chat.trusted_folder = trusted_folder
    chat.asking_mode = hub.config.harness(harness).asking_mode
    return chat, Secrets(secrets.token_hex(24), env, servers)


@handles("session/new")
async def new(call: Call, params: ask.NewSession) -> Json:
    hub = call.hub
    options = (params.meta and params.meta.acpmux) or ask.NewOptions.model_construct()
    key = options.idempotency_key or clock.new_id()
    if _existing(call, options) is None:
        chat, _ = _plan(call, params, options)
        await hub.jobs.supervisor.check()
        wish = {"name": options.name, "harness": chat.harness, "model": chat.model, "cwd": chat.cwd}
        wish |= {"policy": chat.policy, "purpose": options.purpose and options.purpose[:4000]}
        named = f" {options.name}" if options.name else ""
        title = f"Start a child chat{named} ({chat.harness}) in {chat.cwd}"
        await pass_gate(call, key, {"kind": "other", "title": title, "rawInput": wish})
    # Anything may have changed during those waits.
    if (ref := _existing(call, options)) is None:
        chat, kept = _plan(call, params, options)
        hub.directory.create(chat, kept, key)
        ref, created = hub.directory.resolve(chat.id), True
    else:
        created = hub.database.chats.made_with(key) is not None
        call.target = ref
        _reopen_if_allowed(call)
    await hub.writer.stored()
    if options.follow:
        call.peer.subscriptions.follow(ref, None)
    return {"sessionId": ref.id, **_opened(call, ref.id, created)}


def _reopen_if_allowed(call: Call) -> None:
    if call.hub.chats.get(call.ref.id).chat.closed:
        try:
            call.require(Right.CHILD)
        except Refusal:
            return
        call.hub.directory.reopen(call.ref.id)


@handles("session/load")
async def load(call: Call, params: ask.AcpInChat) -> Json:
    _reopen_if_allowed(call)
    await call.hub.writer.stored()
    await call.peer.subscriptions.follow(call.ref, 0).reach()
    return _opened(call, call.ref.id)


@handles("session/resume")
async def resume(call: Call, params: ask.ResumeSession) -> Json:
    options = params.meta and params.meta.acpmux
    call.peer.subscriptions.follow(call.ref, options.after_seq if options else None)
    return _opened(call, call.ref.id)


@handles("_acpmux/start")
async def start(call: Call, params: ask.Start) -> object:
    hub = call.hub
    if params.env is not None and not call.caller.is_person:
        raise person_required("change a chat's environment")
    environment.check_chat_folder(hub.chats.get(call.ref.id).chat.cwd)
    await hub.jobs.supervisor.check()
    hub.config.refresh()
    with hub.chats.step(call.ref.id) as step:
        step.chat.asking_mode = hub.config.harness(step.chat.harness).asking_mode
    if params.env is not None:
        hub.directory.replace_environment(call.ref, environment.inheritable(params.env))
        await hub.writer.stored()
    agent = hub.chats.get(call.ref.id).chat.agent
    if isinstance(agent, Stopping):
        await _wait_for_ends([hub.jobs.known[agent.job_id]])
    hub.directory.reopen(call.ref.id)
    return await call.summary_once_stored()


async def _end(call: Call, purge: bool) -> Json:
    hub = call.hub
    prompts = hub.chats.get(call.ref.id).queue.live.values()
    if not call.caller.is_person and any(prompt.from_person for prompt in prompts):
        raise person_required("stop a chat in which a prompt of theirs runs or waits")
    ending = [
        known for known in hub.jobs.of_chat(call.ref.id) if purge or known.job.kind == "agent"
    ]
    if purge:
        await hub.purger.purge(call.ref.key, partial(hub.directory.purge, call.ref))
    else:
        with hub.chats.step(call.ref.id) as step:
            lifecycle.close(step)
    await hub.writer.stored()
    await _wait_for_ends(ending)
    return {}


async def _wait_for_ends(ending: list[KnownJob]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(END_WAIT_SECS):
            for known in ending:
                await known.settled.wait()


@handles("session/close")
async def close(call: Call, params: ask.AcpInChat) -> Json:
    return await _end(call, purge=False)


@handles("session/delete")
async def delete(call: Call, params: ask.AcpInChat) -> Json:
    return await _end(call, purge=True)


@handles("_acpmux/kill")
async def kill(call: Call, params: ask.Kill) -> Json:
    return await _end(call, params.purge)
