"""Backing up the database."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

from acpmuxd import journal
from acpmuxd.core.frames import Json
from acpmuxd.protocol import requests as ask
from acpmuxd.server.calls import Call, handles
from acpmuxd.store.backup import Backup

_one_at_a_time = ThreadPoolExecutor(max_workers=1)


@handles("_acpmux/backup")
async def backup(call: Call, params: ask.Backup) -> Json:
    call.hub.writer.flush()
    path = os.path.join(os.path.expanduser("~"), os.path.expanduser(params.path))
    job = Backup(call.hub.database.path, path)
    try:
        size = await asyncio.wrap_future(_one_at_a_time.submit(job.write))
    except asyncio.CancelledError:
        job.cancel()
        raise
    shown = os.fsencode(job.path).decode(errors="replace")
    journal.event("storage", f"the database was backed up to {shown}", state="backed_up")
    return {"path": shown, "bytes": size}
