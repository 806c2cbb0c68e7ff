"""Making, opening and closing chats."""

import asyncio
import secrets
from contextlib import suppress
from functools import partial

from acpmuxd.core import settings
from acpmuxd.core.chat import Chat, Stopping
from acpmuxd.core.errors import Refusal
from acpmuxd.core.frames import Json
from acpmuxd.core.idempotency import RequestKey, request_key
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


def _existing(call: Call, options: ask.NewOptions, key: RequestKey) -> ChatRef | None:
    table = call.hub.database.chats
    named = table.named(options.name) if options.ensure and options.name else None
    return table.made_with(key) or named


def _environment_for(call: Call, given: dict[str, str] | None) -> tuple[dict[str, str], int | None]:
    """The variables and umask of a chat that the caller starts. An agent passes on its own."""
    if call.caller.chat_id is None:
        return environment.inheritable(given), call.peer.umask()
    kept = call.hub.database.chats.secrets(call.hub.chats.get(call.caller.chat_id).key)
    return kept.env, kept.umask


def _plan(call: Call, params: ask.NewSession, options: ask.NewOptions) -> tuple[Chat, Secrets]:
    """Raises whatever would keep this chat from being made or started."""
    hub = call.hub
    hub.config.require_good()
    values = hub.config.values
    env, umask = _environment_for(call, options.env)
    harness, chosen = values.default_harness, options.policy or values.policy
    trusted_folder = params.cwd if options.trust else None
    if call.caller.chat_id:
        parent = hub.chats.get(call.caller.chat_id)
        if options.env is not None or params.mcp_servers:
            raise not_allowed("a child chat has its parent's environment, and takes no mcpServers")
        harness = parent.chat.harness
        chosen, trusted_folder = settings.inherit(parent.chat, options.policy, options.trust)
    servers = [checked_server(server) for server in params.mcp_servers]
    harness = options.harness or harness
    environment.check_chat_folder(params.cwd)
    environment.check_program(harness, hub.config.harness(harness), env, params.cwd)
    chat_id, now = clock.new_id(), clock.now()
    name = options.name or hub.directory.free_name(harness, chat_id)
    hub.directory.check_name_is_free(name, or_of_a_run=True)
    chat = Chat(chat_id, name, harness, params.cwd, chosen, now, now)
    chat.parent, chat.model = call.caller.chat_id, options.model
    chat.trusted_folder, chat.is_run = trusted_folder, bool(params.meta and params.meta.run)
    chat.asking_mode = hub.config.harness(harness).asking_mode
    return chat, Secrets(secrets.token_hex(24), env, servers, umask)


@handles("session/new")
async def new(call: Call, params: ask.NewSession) -> Json:
    hub = call.hub
    options = (params.meta and params.meta.acpmux) or ask.NewOptions.model_construct()
    asked_for = options.model_dump(exclude={"env", "follow"})
    key = request_key(
        options.idempotency_key or clock.new_id(), call.caller.chat_id, params.cwd, asked_for
    )
    if _existing(call, options, key) is None:
        chat, _ = _plan(call, params, options)
        await hub.jobs.supervisor.check()
        wish = {"name": options.name, "harness": chat.harness, "model": chat.model, "cwd": chat.cwd}
        wish |= {"policy": chat.policy, "purpose": options.purpose and options.purpose[:4000]}
        named = f" {options.name}" if options.name else ""
        title = f"Start a child chat{named} ({chat.harness}) in {chat.cwd}"
        await pass_gate(call, key.key, {"kind": "other", "title": title, "rawInput": wish})
    # Anything may have changed during those waits.
    if (ref := _existing(call, options, key)) is None:
        chat, kept = _plan(call, params, options)
        hub.directory.create(chat, kept, key)
        ref, created = hub.directory.resolve(chat.id), True
    else:
        created = hub.database.chats.made_with(key) is not None
        call.target = ref
        if not created and _may_reopen(call):
            _lend_environment(call, options.env)
            hub.directory.reopen(ref.id)
    await hub.writer.stored()
    if options.follow:
        call.peer.subscriptions.follow(ref, None, is_maker=created)
    return {"sessionId": ref.id, **_opened(call, ref.id, created)}


def _may_reopen(call: Call) -> bool:
    try:
        call.require(Right.CHILD)
    except Refusal:
        return False
    return call.hub.chats.get(call.ref.id).chat.closed


def _lend_environment(call: Call, given: dict[str, str] | None) -> None:
    """A finished run has none of its own, and gets that of whoever opens it."""
    is_known = given is not None or call.caller.chat_id is not None
    if is_known and call.hub.chats.get(call.ref.id).chat.is_finished_run:
        call.hub.directory.replace_environment(call.ref, *_environment_for(call, given))


async def _open_for_editor(call: Call) -> None:
    """A finished run is only shown."""
    if _may_reopen(call) and not call.hub.chats.get(call.ref.id).chat.is_finished_run:
        call.hub.directory.reopen(call.ref.id)
        await call.hub.writer.stored()


@handles("session/load")
async def load(call: Call, params: ask.AcpInChat) -> Json:
    await _open_for_editor(call)
    await call.peer.subscriptions.follow(call.ref, 0).reach()
    return _opened(call, call.ref.id)


@handles("session/resume")
async def resume(call: Call, params: ask.ResumeSession) -> Json:
    options = params.meta and params.meta.acpmux
    after = options.after_seq if options else None
    if after is None:  # With a seq, a client only goes on after a lost connection.
        await _open_for_editor(call)
    call.peer.subscriptions.follow(call.ref, after)
    return _opened(call, call.ref.id)


@handles("_acpmux/start")
async def start(call: Call, params: ask.Start) -> object:
    hub = call.hub
    if params.env is not None and not call.caller.is_person:
        raise person_required("change a chat's environment")
    environment.check_chat_folder(hub.chats.get(call.ref.id).chat.cwd)
    await hub.jobs.supervisor.check()
    if params.env is not None:
        hub.directory.replace_environment(call.ref, *_environment_for(call, params.env))
        await hub.writer.stored()
    agent = hub.chats.get(call.ref.id).chat.agent
    if isinstance(agent, Stopping):
        await _wait_for_ends([hub.jobs.known[agent.job_id]])
    _lend_environment(call, None)
    hub.directory.reopen(call.ref.id)
    return await call.summary_once_stored()


async def _end(call: Call, name: str, purge: bool) -> Json:
    hub = call.hub
    if purge:
        hub.directory.require_whole_name(name, call.ref)
    prompts = hub.chats.get(call.ref.id).queue.live.values()
    if not call.caller.is_person and any(prompt.from_person for prompt in prompts):
        raise person_required("stop a chat in which a prompt of theirs runs or waits")
    ending = [
        known for known in hub.jobs.of_chat(call.ref.id) if purge or known.job.kind == "agent"
    ]
    if purge:
        await hub.purger.purge(call.ref.key, partial(hub.directory.purge, call.ref))
    else:
        hub.directory.close(call.ref)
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
    """Editors send this whenever they let a thread go, so it ends only what is theirs alone."""
    subscriptions, opened = call.peer.subscriptions, call.hub.chats.get(call.ref.id)
    chat, own = opened.chat, subscriptions.own_prompts
    is_shared = (
        any((chat.id, prompt_id) not in own for prompt_id in opened.queue.live)
        or chat.running_tasks
        or call.hub.database.chats.children(chat.id)
    )
    role = subscriptions.unfollow(chat.id)
    if role == "reader" or (role == "maker" and is_shared):
        return {}
    return await _end(call, params.session_id, purge=False)


@handles("session/delete")
async def delete(call: Call, params: ask.AcpInChat) -> Json:
    return await _end(call, params.session_id, purge=True)


@handles("_acpmux/kill")
async def kill(call: Call, params: ask.Kill) -> Json:
    return await _end(call, params.session_id, params.purge)
