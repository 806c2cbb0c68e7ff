"""The entry point of `acpmuxd`. Slow imports wait until this process has the instance lock."""

import argparse
import gc
import json
import os
import resource
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from acpmuxd import __version__, instance_lock
from acpmuxd.common import paths
from acpmuxd.common.errors import Refusal
from acpmuxd.common.fds import fill_closed_streams

LOG_BYTES = 4 * 2**20


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="acpmuxd",
        description="The acpmux hub. acpmuxctl or systemd starts it when it is needed.",
    )
    parser.add_argument("--version", action="version", version=f"acpmuxd {__version__}")
    parser.add_argument(
        "--daemon", action="store_true", help="detach once listening; for hosts with no systemd"
    )
    return parser


def main() -> int:
    fill_closed_streams()
    daemon = build_parser().parse_args().daemon
    gc.disable()
    os.umask(0o077)
    passed = instance_lock.passed_socket()
    socket_path = passed.getsockname() if passed else paths.socket_path()
    try:
        _run(passed, socket_path, daemon)
    except Refusal as refusal:
        if passed:
            _refuse_clients(passed, refusal)
        if not daemon:
            print(f"acpmuxd: {refusal.message}\n{refusal.hint}", file=sys.stderr)
        elif refusal.reason == "hub.already_running" and instance_lock.is_listening(socket_path):
            return 0
        else:
            data = {"reason": refusal.reason, "hint": refusal.hint}
            print(json.dumps({"message": refusal.message, "data": data}), file=sys.stderr)
        return 1


def _run(passed: socket.socket | None, socket_path: str, daemon: bool) -> NoReturn:
    state_dir, config_file = paths.state_dir(), paths.config_file()
    instance_lock.require_process_tracking()
    lock = (instance_lock.take_over_state_dir if passed else instance_lock.lock_state_dir)(
        state_dir, socket_path
    )

    import logging

    import uvloop

    from acpmuxd import journal
    from acpmuxd.hub.places import Home
    from acpmuxd.main_loop import serve
    from acpmuxd.store.database import Database

    database = Database(state_dir)
    listener = passed or instance_lock.bind(socket_path)
    # Held open so that the inode's number is not reused, should systemd replace the socket.
    bound = None if passed else os.open(socket_path, os.O_PATH)
    run_by_systemd = os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid())
    if daemon:
        from logging.handlers import RotatingFileHandler

        from daemon import DaemonContext

        # It was opened so that a fault is reported, but a connection may not cross a fork.
        database.close()
        kept = [lock, listener, bound]
        DaemonContext(detach_process=True, umask=0o077, files_preserve=kept).open()
        database = Database(state_dir)
        log = os.path.join(state_dir, "hub.log")
        journal.open_journal(
            RotatingFileHandler(
                log,
                maxBytes=LOG_BYTES,
                backupCount=1,
                delay=True,
                encoding="utf-8",
                errors="replace",
            )
        )
    else:
        journal.open_journal(logging.StreamHandler())
    instance_lock.write_pid(lock)
    max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))

    home = Home(state_dir, config_file, paths.to_address(socket_path), run_by_systemd)
    try:
        uvloop.new_event_loop().run_until_complete(serve(home, listener, database))
    except Exception as error:
        journal.fault("while starting", error)
        raise
    with suppress(OSError):
        if bound is not None and os.path.samestat(os.fstat(bound), os.lstat(socket_path)):
            os.unlink(socket_path)
    database.close()
    # Requests that still wait are dropped, not answered: their clients repeat them to the next hub.
    os._exit(0)


def _refuse_clients(listener: socket.socket, refusal: Refusal) -> NoReturn:
    import asyncio
    import logging

    from acpmuxd import journal
    from acpmuxd.main_loop import refuse_all

    journal.open_journal(logging.StreamHandler())
    journal.event("hub", refusal.message, warning=True, state="refusing", reason=refusal.reason)
    asyncio.run(refuse_all(listener, refusal))
    sys.exit(0)
