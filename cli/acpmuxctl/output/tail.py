"""A chat's records as lines for a person."""

from acpmuxctl.output.console import console, terminal_width
from acpmuxctl.remedies import for_host
from acpmuxctl.transcript.messages import block_text
from acpmuxctl.transcript.records import clock, ends_turn, event, provenance
from acpmuxctl.transcript.tool_calls import Call, Calls
from acpmuxctl.wire import Json, meta
from acpmuxd.common.text import one_line

_MAY_HOLD_REMEDIES = ("agent_state", "remark", "turn_result")


def _may_begin_quiet_turn(record: Json) -> bool:
    if record["kind"] == "user_message":
        return provenance(record).get("status") == "ok"
    return record["kind"] == "background_turn" and not ends_turn(record)


def _reply(record: Json) -> str:
    if record["kind"] != "agent_message_chunk" or meta(record["msg"]).get("parentToolCallId"):
        return ""
    return block_text(record["msg"]["content"])


class Transcript:
    """Only its last record says that a turn was quiet, so one that may be is held until then."""

    def __init__(self, host: str | None = None) -> None:
        self._host = host
        self._held: dict[str, list[Json]] = {}
        self._shown_turn: str | None = None
        self._cut_turns: set[str | None] = set()
        self._calls = Calls()

    def add_history(self, records: list[Json], said_before: list[Json]) -> None:
        """`said_before` holds the last chunk before the records, which may begin in mid-reply."""
        self._cut_turns = {chunk["turnId"] for chunk in said_before}
        for record in records:
            if ends_turn(record) and record["msg"].get("quiet"):
                self._held[record["turnId"]] = []
        for record in records:
            self.add(record)

    def add(self, record: Json) -> None:
        turn = record["turnId"]
        self._calls.add(record)
        if _may_begin_quiet_turn(record) and turn != self._shown_turn:
            self._held.setdefault(turn, [])
        if turn not in self._held or record["kind"].startswith("permission_"):
            self._print(record)
        elif not ends_turn(record):
            self._held[turn].append(record)
        elif record["msg"].get("quiet"):
            self._print_quiet(self._held.pop(turn), record)
        else:
            for held in [*self._held.pop(turn), record]:
                self._print(held)
        if ends_turn(record):
            self._calls = Calls(item for item in self._calls.items() if item[1].turn_id != turn)

    def finish(self) -> None:
        """Print the turns that have not ended."""
        for records in self._held.values():
            for record in records:
                self._print(record)
        self._held.clear()
        console.end_line()

    def _print_quiet(self, records: list[Json], end: Json) -> None:
        titles = [title for record in records if (title := provenance(record).get("title"))]
        cause = end["msg"].get("trigger") or one_line("; ".join(titles), 100) or "task notices"
        reply = self._cut_mark(end) + "".join(map(_reply, records)).strip() or "no reply"
        line = f"{clock(end)} quiet turn: {reply} ({cause})"
        console.line(one_line(line, terminal_width() or 400), "dim")

    def _cut_mark(self, record: Json) -> str:
        """Once, before the first words of a reply whose beginning is not shown."""
        if record["turnId"] not in self._cut_turns:
            return ""
        self._cut_turns.clear()
        return "…"

    def _print_call(self, record: Json) -> None:
        msg = record["msg"]
        call = self._calls.get(msg["toolCallId"])
        if call is None:  # It began before the records that are shown.
            call = Call(record)
            call.update(msg)
        if record["kind"] == "tool_call":
            console.line(f"{clock(record)} tool: {one_line(msg.get('title', ''), 500)}", "dim")
        if (
            msg.get("status") in ("completed", "failed")
            and call.state(turn_is_over=False) == "failed"
        ):
            said = ": ".join(filter(None, (call.title(), call.summary())))
            console.line(f"{clock(record)} tool failed: {said}", "red")

    def _print(self, record: Json) -> None:
        msg = record["msg"]
        if record["kind"] == "user_message":
            self._shown_turn = record["turnId"]
            how = " (steer)" if msg["steer"] else ""
            console.line(f"{clock(record)} {msg['fromAgent'] or 'person'}{how}:", "bold")
            for line in "\n".join(map(block_text, msg["prompt"])).splitlines():
                console.line(f"> {line}")
        elif reply := _reply(record):
            if meta(msg).get("newMessage"):
                console.end_line()
            console.write(self._cut_mark(record) + reply)
        elif record["kind"] in ("tool_call", "tool_call_update"):
            self._print_call(record)
        elif said := event(record):
            text, style = said
            if record["kind"] in _MAY_HOLD_REMEDIES:
                text = for_host(text, self._host)
            console.line(f"{clock(record)} {one_line(text, 2100)}", style)
        elif ends_turn(record):
            console.end_line()
