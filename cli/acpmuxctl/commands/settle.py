"""The end of `run`: following its chat's tree until it is at rest, or naming what is left."""

from collections.abc import Callable

from acpmuxctl.commands.send import note_request
from acpmuxctl.failure import Failure
from acpmuxctl.output.chat_state import brake_note
from acpmuxctl.output.console import console
from acpmuxctl.output.table import name_list
from acpmuxctl.remedies import command_prefix, for_host, resume_hint
from acpmuxctl.rpc.client import Client, ConnectionLost
from acpmuxctl.transcript.messages import ReplyText
from acpmuxctl.wire import Json, given, meta
from acpmuxd.common.text import count, one_line
from acpmuxd.common.wire import chat_error

_CHATS_PER_PAGE = 50
_RECORDS_PER_PAGE = 5000


def _tree(call: Callable[[str, Json], Json], chat_id: str) -> list[Json]:
    """Returns the summaries of a chat and the descendants made since, each after its parent."""
    newer: list[Json] = []
    cursor = None
    while True:
        page = call("_acpmux/sessions", given(limit=_CHATS_PER_PAGE, cursor=cursor))
        newer += page["sessions"]
        cursor = page.get("nextCursor")
        if not cursor or any(chat["sessionId"] == chat_id for chat in page["sessions"]):
            break
    tree: dict[str, Json] = {}
    for chat in reversed(newer):
        if chat["sessionId"] == chat_id or chat["parent"] in tree:
            tree[chat["sessionId"]] = chat
    return list(tree.values())


def note_left_running(client: Client, chat_id: str, suggest_settled: bool) -> None:
    """Names the tasks of a closed run's tree, and its descendants that are at work."""
    tree, prefix = _tree(client.call, chat_id), command_prefix(client.host)
    lines = []
    for chat in tree:
        if chat["runningTasks"]:
            params = {"sessionId": chat["sessionId"], "limit": chat["runningTasks"]}
            tasks = client.call("_acpmux/bg/list", params)["tasks"]
            if labels := [_task_label(task) for task in tasks if task["endedAt"] is None]:
                lines.append(f"{count(len(labels), 'task')} of {chat['name']}: {name_list(labels)}")
    if busy := [chat["name"] for chat in tree if chat["status"] not in ("idle", "closed")]:
        lines.append(f"{count(len(busy), 'child chat')}: {name_list(busy)}")
    for line in lines:
        console.warn(f"left running: {line}")
    if lines:
        advice = " `run --settled` waits for such work." if suggest_settled else ""
        console.note(f"  See `{prefix} bg list` and `{prefix} ls`.{advice}")


def _task_label(task: Json) -> str:
    return f"{task['id']} ({one_line(task['description'] or task['command'], 60)})"


class TreeFollower:
    """Prints a chat's later replies, and on stderr whatever in its tree waits for the person."""

    def __init__(self, client: Client, chat_id: str, reply: ReplyText, after_seq: int) -> None:
        self._client = client
        self._chat_id = chat_id
        self._reply = reply
        self._after_seq = after_seq
        self._turn_id: str | None = None
        self._members = {chat_id}
        self._requests_seen: set[str] = set()
        self._blocks_seen: set[str] = set()

    def until_settled(self) -> None:
        """Returns once the tree is at rest. Fails if the chat's last turn did."""
        console.progress("waiting for its tasks and children")
        while True:
            try:
                chat = self._wait()
                break
            except ConnectionLost:
                continue
        # The answer may overtake records that the hub had yet to send.
        page: Json = {"hasMore": True}
        while page["hasMore"]:
            page = self._client.call("_acpmux/events", self._chunks(_RECORDS_PER_PAGE))
            for record in page["events"]:
                self._on_chunk(record)
        if error := chat_error(chat):
            host = self._client.host
            raise Failure(
                "agent.turn_failed",
                f"a later turn of {chat['name']} failed: {for_host(error, host)}",
                f"See what happened with: {command_prefix(host)} session tail {chat['name']}",
            )

    def _chunks(self, limit: int) -> Json:
        params = {"sessionId": self._chat_id, "afterSeq": self._after_seq, "limit": limit}
        return params | {"kinds": ["agent_message_chunk"]}

    def _call(self, method: str, params: Json) -> Json:
        return self._client.call_once(method, params, self._on_notification)

    def _wait(self) -> Json:
        self._call("_acpmux/watch", {"limit": 1})
        for chat in _tree(self._call, self._chat_id):
            self._on_summary(chat)
        self._call("_acpmux/attach", self._chunks(0))
        waited = self._call("_acpmux/wait", {"sessionId": self._chat_id, "settled": True})
        return dict(waited["sessions"][0])

    def _on_notification(self, message: Json) -> None:
        if message["method"] == "_acpmux/event":
            self._on_chunk(message["params"])
        elif message["method"] == "_acpmux/session_changed" and message["params"]["session"]:
            self._on_summary(message["params"]["session"])

    def _on_chunk(self, record: Json) -> None:
        if record["seq"] <= self._after_seq:
            return
        self._after_seq = record["seq"]
        if meta(record["msg"]).get("parentToolCallId"):
            return
        if record["turnId"] != self._turn_id:
            self._turn_id = record["turnId"]
            self._reply.cut()
        if (text := self._reply.add(record["msg"])) and not console.json:
            console.write(text)

    def _on_summary(self, chat: Json) -> None:
        if self._members.isdisjoint((chat["sessionId"], chat["parent"])):
            return
        self._members.add(chat["sessionId"])
        name, host = chat["name"], self._client.host
        for request in chat["pendingPermissions"]:
            if (key := f"{name} {request['requestId']}") not in self._requests_seen:
                self._requests_seen.add(key)
                note_request(name, request["requestId"], request["title"], host)
        if (brake := chat["blockedBy"]) and brake != "slot":
            line = f"{name} waits: {brake_note(chat, host)}{resume_hint(brake, name, host)}"
            if line not in self._blocks_seen:
                self._blocks_seen.add(line)
                console.warn(line)
