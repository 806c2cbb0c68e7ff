"""From records to the items of a transcript."""

import pytest

from acpmuxctl.transcript.messages import Entry, ReplyText
from acpmuxctl.transcript.prompt_rows import FoldState
from acpmuxctl.transcript.reducer import Message, reduce
from acpmuxctl.transcript.row_builder import RowBuilder
from acpmuxctl.transcript.tool_calls import ToolCall


def chunk(text, kind="agent_message_chunk", turn="t", **marks):
    return kind, {"content": {"type": "text", "text": text}, "_meta": {"acpmux": marks}}, turn


def entries(*records):
    return [
        Entry({"seq": seq, "at": 0, "kind": kind, "msg": msg, "turnId": turn})
        for seq, (kind, msg, turn) in enumerate(records, 1)
    ]


def messages(*records):
    found = [item for item in reduce(entries(*records)) if isinstance(item, Message)]
    return ["".join(entry.text for entry in message.entries) for message in found]


CALL = ("tool_call", {"toolCallId": "c", "title": "make"}, "t")
CALL_FAILED = ("tool_call_update", {"toolCallId": "c", "status": "failed"}, "t")


@pytest.mark.parametrize("between", [("remark", {"text": "hm"}, "t"), CALL_FAILED])
def test_what_may_come_in_mid_word_does_not_part_a_message(between):
    assert messages(CALL, chunk("wo"), between, chunk("rd")) == ["word"]


@pytest.mark.parametrize(
    "later",
    [
        [chunk("b", newMessage=True)],
        [chunk("b", turn="next")],
        [chunk("b", kind="agent_thought_chunk")],
        [chunk("b", parentToolCallId="c")],
        [CALL, chunk("b")],
        [("user_message", {}, "t"), chunk("b")],
    ],
)
def test_a_message_ends_where_something_else_begins(later):
    assert messages(chunk("a"), *later) == ["a", "b"]


def test_a_call_is_one_item_with_its_updates_and_an_unknown_calls_update_is_none():
    [call] = reduce(entries(CALL_FAILED, CALL, CALL_FAILED))
    assert isinstance(call, ToolCall)
    assert (call.seq, call.title(), call.state(turn_is_over=False)) == (2, "make", "failed")


def test_a_reply_has_a_paragraph_for_each_message_and_a_new_line_after_a_call():
    reply, new = ReplyText(), {"newMessage": True}
    updates = [chunk("a", **new), chunk("b", **new), CALL, CALL, chunk("c\n"), chunk("d", **new)]
    added = [reply.add({"sessionUpdate": kind, **msg}) for kind, msg, _ in updates]
    assert "".join(added) == str(reply) == "a\n\nb\nc\n\nd"


def test_rows_aim_the_hubs_remedies_at_its_host():
    remark = ("remark", {"text": "Then: acpmuxctl session start a"}, None)
    [row] = RowBuilder(entries(remark), FoldState((), {}), "far").rows()
    assert row.spans[0][0] == "Then: acpmuxctl -H far session start a"
