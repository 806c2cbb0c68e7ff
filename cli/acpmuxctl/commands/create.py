"""The commands that make a chat: `new`, `ensure` and `run`."""

import os
from argparse import Namespace

from acpmuxctl.client import Client
from acpmuxctl.console import console
from acpmuxctl.content import text_block
from acpmuxctl.failure import Failure
from acpmuxctl.prompting import Prompting, command_prefix
from acpmuxctl.surroundings import environment, folder
from acpmuxctl.wire import Json, given, meta, new_key

_CLOSE_TIMEOUT_SECS = 15


def _create(client: Client, args: Namespace, *, ensure: bool = False) -> Json:
    harness, _, model = (args.harness or "").partition("/")
    options = given(
        name=args.name,
        harness=harness or None,
        model=model or None,
        policy=args.policy,
        trust=args.trust or None,
        ensure=ensure,
        follow=False,
        idempotencyKey=new_key(),
    )
    # On another host, the bridge there supplies its login's folder and environment.
    cwd = args.cwd if args.host else folder(args.cwd)
    if not args.host and client.caller()["kind"] == "person":
        options["env"] = environment()
    return client.call("session/new", given(cwd=cwd, mcpServers=[], _meta={"acpmux": options}))


def _name(created: Json) -> str:
    name: str = meta(created)["session"]["name"]
    return name


def new(args: Namespace) -> None:
    content = None if args.prompt is None else [text_block(args.prompt)]
    with Client(args.host) as client:
        created = _create(client, args)
        console.result(created, _name(created))
        if content:
            Prompting(client, created["sessionId"], content, {}).submit()
    if content and os.isatty(1):
        console.note(f"Follow it: {command_prefix(args.host)} session tail {_name(created)} -f")


def ensure(args: Namespace) -> None:
    with Client(args.host) as client:
        created = _create(client, args, ensure=True)
    console.result(created, _name(created))


def run(args: Namespace) -> None:
    content = [text_block(args.prompt)]
    with Client(args.host, args.timeout) as client:
        created = _create(client, args)
        try:
            Prompting(client, _name(created), content, {}).print_reply()
        except Failure as failure:
            if failure.reason == "wait.timeout":
                failure.hint = f"The chat {_name(created)} is closed."
            raise
        finally:
            _close(client, created)


def _close(client: Client, created: Json) -> None:
    """Whatever goes wrong here must not hide how the turn ended."""
    client.set_timeout(_CLOSE_TIMEOUT_SECS)
    try:
        client.call("_acpmux/kill", {"sessionId": created["sessionId"]})
    except Failure as failure:
        if failure.reason != "session.not_found":
            console.note(f"acpmuxctl: could not close {_name(created)}: {failure.message}")
