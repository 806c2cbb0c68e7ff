"""The commands that make a chat: `new`, `ensure` and `run`."""

import os
from argparse import Namespace

from acpmuxctl.caller_env import environment, folder
from acpmuxctl.commands.prompt_input import (
    prompt_content,
    warn_of_unconfirmed_files,
    warn_of_unread_stdin,
)
from acpmuxctl.commands.send import PromptSender
from acpmuxctl.commands.settle import TreeFollower, note_left_running
from acpmuxctl.failure import Failure, usage_error
from acpmuxctl.output.console import console
from acpmuxctl.remedies import command_prefix, for_host
from acpmuxctl.rpc.client import Client
from acpmuxctl.transcript.messages import ReplyText
from acpmuxctl.wire import Json, given, meta, new_key

_CLOSE_TIMEOUT_SECS = 15


def _request(client: Client, args: Namespace, *, ensure: bool = False) -> Json:
    harness, _, model = (args.harness or "").partition("/")
    options = given(
        name=args.name,
        harness=harness or None,
        model=model or None,
        policy=args.policy,
        trust=args.trust or None,
        budget=args.budget,
        parent=args.parent or None,
        brief=args.brief,
        ensure=ensure,
        follow=False,
        idempotencyKey=new_key(),
    )
    # On another host, the bridge there supplies its login's folder and environment.
    cwd = args.cwd if args.host else folder(args.cwd)
    if not args.host and client.caller()["kind"] == "person":
        options["env"] = environment()
    return given(cwd=cwd, mcpServers=[], _meta={"acpmux": options})


def _create(client: Client, request: Json) -> Json:
    created = client.call("session/new", request)
    if warning := meta(created)["session"].get("warning"):
        console.note(f"acpmuxctl: {for_host(warning, client.host)}")
    if warning := meta(created).get("warning"):
        console.warn(for_host(warning, client.host))
    return created


def _name(created: Json) -> str:
    name: str = meta(created)["session"]["name"]
    return name


def new(args: Namespace) -> None:
    if args.attach and args.prompt is None:
        raise usage_error("--attach needs a prompt", "Add one that says what to do with the file.")
    content = None if args.prompt is None else prompt_content(args.prompt, args.attach)
    with Client(args.host) as client:
        created = _create(client, _request(client, args))
        console.result(created, _name(created))
        if content is None:
            return
        with PromptSender(client, created["sessionId"], {}) as sender:
            sender.submit(content)
    warn_of_unconfirmed_files(content)
    warn_of_unread_stdin()
    if os.isatty(1):
        console.note(f"Follow it: {command_prefix(args.host)} session tail {_name(created)} -f")


def ensure(args: Namespace) -> None:
    with Client(args.host) as client:
        created = _create(client, _request(client, args, ensure=True))
    console.result(created, _name(created))


def run(args: Namespace) -> None:
    content = prompt_content(args.prompt, args.attach)
    _interrupt_on_other_signals()
    with Client(args.host, args.timeout) as client:
        request = _request(client, args)
        request["_meta"]["acpmux/run"] = True
        try:
            created = _create(client, request)
        except KeyboardInterrupt:
            # The chat may have been made. An agent's request may still wait for the person.
            if "env" in meta(request):
                client.set_timeout(_CLOSE_TIMEOUT_SECS)
                _close(client, client.call("session/new", request))
            raise
        _run_and_close(client, created, content, args.settled)
    warn_of_unread_stdin()


def _interrupt_on_other_signals() -> None:
    """Makes SIGTERM and SIGHUP raise KeyboardInterrupt, once, so that closing is not cut off.

    A signal that is ignored, as under nohup, stays ignored.
    """
    import signal

    others = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]

    def interrupt(*_: object) -> None:
        for number in others:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in others:
        signal.signal(number, interrupt)


def _run_and_close(client: Client, created: Json, content: list[Json], settled: bool) -> None:
    chat_id = created["sessionId"]

    def follow_tree(reply: ReplyText, after_seq: int) -> None:
        TreeFollower(client, chat_id, reply, after_seq).until_settled()

    def close() -> bool:
        if is_closed := _close(client, created):
            try:  # noqa: SIM105 (contextlib is slow to import)
                note_left_running(client, chat_id, suggest_settled=not settled)
            except Failure:
                pass  # It must not hide how the turn ended.
        return is_closed

    try:
        if settled:  # An older hub refuses this now, and not after the work is done.
            client.call("_acpmux/wait", {"sessionId": chat_id, "settled": True})
        with PromptSender(client, _name(created), {}) as sender:
            sender.print_reply(content, follow_tree if settled else None)
    except Failure as failure:
        if close() and failure.reason == "wait.timeout":
            failure.hint = f"The chat {_name(created)} is closed."
        raise
    except BaseException:
        close()
        raise
    close()


def _close(client: Client, created: Json) -> bool:
    """Closes the chat, and returns whether it could. An error must not hide how the turn ended."""
    client.set_timeout(_CLOSE_TIMEOUT_SECS)
    try:
        client.call("_acpmux/kill", {"sessionId": created["sessionId"]})
    except Failure as failure:
        if failure.reason != "session.not_found":
            console.note(f"acpmuxctl: could not close {_name(created)}: {failure.message}")
            return False
    return True
