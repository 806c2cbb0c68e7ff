"""A chat's records on their way to one client, with no gap or repeat.

A feed is a cursor. While its client keeps up it passes on each step as it is stored; when not, it
reads from the log as fast as the client does, so nothing piles up in memory.
"""

import asyncio
from collections.abc import Callable, Container

import orjson

from acpmuxd.common.types import Json
from acpmuxd.core.chat import ChatRef
from acpmuxd.core.view.records import Record, describe
from acpmuxd.hub.services.records import RecordService
from acpmuxd.server.connection import Connection, frame

Render = Callable[[list[Record]], bytes]

CATCH_UP_RECORDS = 2000
# The modes and options that ACP clients see are the hub's, not the agent's.
_NOT_RELAYED = ("current_mode_update", "config_option_update")


def as_events(chat_id: str, kinds: list[str] | None) -> Render:
    return lambda records: b"".join(
        frame(method="_acpmux/event", params=describe(chat_id, record))
        for record in records
        if kinds is None or record[3] in kinds
    )


def _update_template(chat_id: str) -> bytes:
    return (
        b'{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"'
        + chat_id.encode()
        + b'","update":%b,"_meta":{"acpmux":{"seq":%d}}}}\n'
    )


def _warning(chat_id: str, seq: int, remark: bytes) -> bytes:
    said = orjson.loads(remark)
    params = {"sessionId": chat_id, "seq": seq, "text": said["text"]}
    return frame(method="_acpmux/warning", params=params) if said.get("warns") else b""


def as_updates_of_turn(chat_id: str, turn_id: str) -> Render:
    template = _update_template(chat_id)
    return lambda records: b"".join(
        [
            template % (msg, seq) if direction == "in" else _warning(chat_id, seq, msg)
            for seq, _, direction, kind, turn, msg in records
            if turn == turn_id
            and (kind not in _NOT_RELAYED if direction == "in" else kind == "remark")
        ]
    )


def as_all_updates(chat_id: str, own_prompts: Container[tuple[str, str]]) -> Render:
    """Renders every turn, with other senders' prompts, which an ACP client would not see."""
    template = _update_template(chat_id)

    def render(records: list[Record]) -> bytes:
        frames = []
        for seq, _, direction, kind, _, msg in records:
            if direction == "in" and kind not in _NOT_RELAYED:
                frames.append(template % (msg, seq))
            elif kind == "chat_changed" and (policy := orjson.loads(msg).get("policy")):
                update: Json = {"sessionUpdate": "current_mode_update", "currentModeId": policy}
                frames.append(template % (orjson.dumps(update), seq))
            elif kind == "user_message":
                sent = orjson.loads(msg)
                for block in () if (chat_id, sent["promptId"]) in own_prompts else sent["prompt"]:
                    update = {"sessionUpdate": "user_message_chunk", "content": block}
                    frames.append(template % (orjson.dumps(update), seq))
        return b"".join(frames)

    return render


class Feed:
    def __init__(
        self,
        records: RecordService,
        connection: Connection,
        ref: ChatRef,
        after: int | None,
        render: Render,
        on_change: Callable[[str], None] | None = None,
    ) -> None:
        """`after` None means from now. `on_change` follows each step that does more than stream."""
        self._records = records
        self._connection = connection
        self._ref = ref
        self._render = render
        self._on_change = on_change
        self._end, self._unsubscribe = records.subscribe(ref.id, self._on_records)
        self._cursor = self._end if after is None else min(after, self._end)
        self._advanced = asyncio.Event()
        self._catching_up: asyncio.Task[None] | None = None
        if self._cursor < self._end:
            self._catching_up = asyncio.create_task(self._catch_up())
        elif on_change:
            asyncio.get_running_loop().call_soon(on_change, ref.id)

    def close(self) -> None:
        self._unsubscribe()
        if self._catching_up:
            self._catching_up.cancel()
        self._end = self._cursor
        self._advanced.set()

    async def reach(self, seq: int | None = None) -> None:
        """Returns once all up to `seq`, or up to now, has been written."""
        target = self._end if seq is None else seq
        while self._cursor < min(target, self._end):
            self._advanced.clear()
            await self._advanced.wait()

    def _on_records(self, records: list[Record], only_streamed: bool) -> None:
        self._end = records[-1][0]
        if self._catching_up:
            return
        if self._connection.congested:
            self._catching_up = asyncio.create_task(self._catch_up())
            return
        self._connection.write(self._render(records))
        self._cursor = self._end
        if self._on_change and not only_streamed:
            self._on_change(self._ref.id)

    async def _catch_up(self) -> None:
        try:
            while self._cursor < self._end:
                await self._connection.drained()
                end = self._end
                records, more = self._records.published(
                    self._ref, self._cursor, end, CATCH_UP_RECORDS
                )
                self._connection.write(self._render(records))
                self._cursor = records[-1][0] if more else end
                self._advanced.set()
                await asyncio.sleep(0)
        except Exception:
            # Going on would leave a gap. The client reconnects, and asks again from its own seq.
            self._connection.transport.abort()
            raise
        self._catching_up = None
        if self._on_change:
            self._on_change(self._ref.id)
