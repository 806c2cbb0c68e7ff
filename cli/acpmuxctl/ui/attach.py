"""`acpmuxctl attach`: the terminal UI."""

import asyncio
import gc
import os
from argparse import Namespace

from acpmuxctl.failure import usage_error
from acpmuxctl.output.console import console
from acpmuxctl.rpc.async_client import AsyncClient
from acpmuxctl.ui.app import AttachApp


async def _attach(host: str | None, name: str | None) -> int:
    # Before the screen is taken: ssh may have to ask something, and a wrong name is a plain error.
    async with AsyncClient(host) as client:
        first = await client.call("_acpmux/info", sessionId=name, queueLimit=0) if name else None
        app = AttachApp(client, first)
        await app.run_async()
    for text in app.actions.unconfirmed.values():
        console.note(f"acpmuxctl: the hub was away, so this prompt may not have arrived:\n{text}")
    return app.return_code or int(bool(app.actions.unconfirmed))


def run(args: Namespace) -> int:
    if args.json or not (os.isatty(0) and os.isatty(1)):
        raise usage_error(
            "attach needs a terminal, and prints no JSON",
            "Over ssh, add -t. In a script, use `acpmuxctl session tail NAME -f`.",
        )
    gc.freeze()  # Or each full collection would walk all the modules, and hold up a key.
    gc.set_threshold(2000)  # Unlike a short command, drawing leaves cycles behind.
    return asyncio.run(_attach(args.host, args.name))
