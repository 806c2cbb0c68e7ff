"""Who is at the other end: by what the kernel says, and by token."""

import hmac
import os
import socket
import struct
from dataclasses import replace
from typing import Any

from acpmuxd.core.rights import Caller
from acpmuxd.hub.hub import Hub
from acpmuxd.protocol.requests import CallerSession

_CREDENTIALS = struct.Struct("iII")


def owners_pid(sock: Any) -> int | None:
    """The peer's pid, or None if it is another user's."""
    raw = sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, uid, _ = _CREDENTIALS.unpack(raw)
    return int(pid) if uid == os.getuid() else None


def by_kernel(hub: Hub, pid: int) -> Caller:
    # A process in a PID namespace that the hub cannot see into has pid 0.
    if not pid:
        return Caller("unproven")
    try:
        known = hub.jobs.owner_of(pid)
    except ProcessLookupError:
        return Caller("unproven")
    # Only the person can start a task that belongs to no chat.
    return Caller("agent", known.chat_id) if known and known.chat_id else Caller("person")


def note_login(hub: Hub, sock: Any) -> None:
    """For a connection of the person's own: jobs follow the ssh-agent of the newest login."""
    if pid := owners_pid(sock):
        hub.jobs.ssh_agents.person_connected(pid)


def by_token(hub: Hub, caller: Caller, claim: CallerSession) -> Caller:
    """A token never makes one chat's agent another's, and a bad one is never the person."""
    if caller.kind == "agent":
        return caller
    ref = hub.database.chats.with_id(claim.session_id)
    token = ref and hub.database.chats.secrets(ref.key).token
    if token and hmac.compare_digest(token.encode(), claim.token.encode()):
        return replace(caller, kind="agent", chat_id=claim.session_id)
    return replace(caller, kind="unproven")
