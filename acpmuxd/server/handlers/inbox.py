"""Reading, editing and draining a chat's queue."""

from acpmuxd.common.types import Json
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles

LISTED_AFTER_EDIT = 1000


@handles("_acpmux/message")
async def message(call: Call, params: requests.OnePrompt) -> Json:
    return call.services.inbox.message(call.ref, params.prompt_id)


@handles("_acpmux/queue_remove")
async def remove(call: Call, params: requests.OnePrompt) -> Json:
    await call.services.inbox.remove(call.caller, call.ref, params.prompt_id)
    return call.services.queries.info(call.ref.id, LISTED_AFTER_EDIT)


@handles("_acpmux/queue_edit")
async def edit(call: Call, params: requests.QueueEdit) -> Json:
    await call.services.inbox.edit(call.caller, call.ref, params)
    return call.services.queries.info(call.ref.id, LISTED_AFTER_EDIT)


@handles("_acpmux/inbox_digest")
async def inbox_digest(call: Call, params: requests.InboxDigest) -> Json:
    return await call.services.inbox.digest(call.caller, call.ref, params.dry_run)
