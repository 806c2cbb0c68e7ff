"""Making, opening, renaming and closing chats."""

from acpmuxd.common.types import Json
from acpmuxd.core.access.policy import POLICIES
from acpmuxd.hub.services.chats import NewChat
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles
from acpmuxd.server.mcp.other_servers import checked_server


def _opened(call: Call, chat_id: str, is_created: bool = False, warning: str | None = None) -> Json:
    """Returns the answer to new, load and resume. To an ACP client the policies are the modes."""
    queries = call.services.queries
    available = [{"id": name, "name": name} for name in POLICIES]
    about = {"session": queries.summary(chat_id), "created": is_created}
    return {
        "modes": {"currentModeId": queries.chat(chat_id).policy, "availableModes": available},
        "_meta": {"acpmux": about | ({"warning": warning} if warning else {})},
    }


@handles("session/new")
async def new(call: Call, params: requests.NewSession) -> Json:
    options = (params.meta and params.meta.acpmux) or requests.NewOptions.model_construct()
    servers = [checked_server(server) for server in params.mcp_servers]
    is_run = bool(params.meta and params.meta.run)
    wanted = NewChat(params.cwd, options, servers, is_run, call.peer.umask())
    ref, is_created, warning = await call.services.chats.create(call.caller, wanted)
    if options.follow:
        call.peer.subscriptions.follow(ref, None, is_creator=is_created)
    return {"sessionId": ref.id, **_opened(call, ref.id, is_created, warning)}


@handles("session/load")
async def load(call: Call, params: requests.AcpInChat) -> Json:
    await call.services.chats.reopen_for_editor(call.caller, call.ref)
    await call.peer.subscriptions.follow(call.ref, 0).reach()
    return _opened(call, call.ref.id)


@handles("session/resume")
async def resume(call: Call, params: requests.ResumeSession) -> Json:
    options = params.meta and params.meta.acpmux
    after = options.after_seq if options else None
    if after is None:  # With a seq, a client only goes on after a lost connection.
        await call.services.chats.reopen_for_editor(call.caller, call.ref)
    call.peer.subscriptions.follow(call.ref, after)
    return _opened(call, call.ref.id)


@handles("_acpmux/start")
async def start(call: Call, params: requests.Start) -> object:
    await call.services.chats.start(call.caller, call.ref, params.env, call.peer.umask())
    return call.services.queries.summary(call.ref.id)


@handles("_acpmux/rename")
async def rename(call: Call, params: requests.Rename) -> object:
    await call.services.chats.rename(call.ref, params.name)
    return call.services.queries.summary(call.ref.id)


@handles("_acpmux/set_parent")
async def set_parent(call: Call, params: requests.SetParent) -> object:
    await call.services.chats.set_parent(call.ref, params.parent)
    return call.services.queries.summary(call.ref.id)


@handles("_acpmux/set_brief")
async def set_brief(call: Call, params: requests.SetBrief) -> object:
    await call.services.chats.set_brief(call.ref, params.brief)
    return call.services.queries.summary(call.ref.id)


@handles("session/close")
async def close(call: Call, params: requests.AcpInChat) -> Json:
    """Closes only a chat that is the client's alone. Editors send this as they let a thread go."""
    chats, subscriptions, chat_id = call.services.chats, call.peer.subscriptions, call.ref.id
    role, own_prompt_ids = subscriptions.unfollow(chat_id), subscriptions.own_prompt_ids(chat_id)
    if role is None or (role == "creator" and not chats.is_used_by_others(chat_id, own_prompt_ids)):
        await chats.close(call.caller, call.ref)
    return {}


@handles("session/delete")
async def delete(call: Call, params: requests.AcpInChat) -> Json:
    await call.services.chats.purge(call.caller, params.session_id)
    return {}


@handles("_acpmux/kill")
async def kill(call: Call, params: requests.Kill) -> Json:
    if params.purge:
        await call.services.chats.purge(call.caller, params.session_id)
    else:
        await call.services.chats.close(call.caller, call.ref)
    return {}
