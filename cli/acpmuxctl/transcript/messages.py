"""Joins the chunks that an agent streams into messages. `send` imports this, so it stays light."""

from acpmuxctl.wire import Json, meta

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acpmuxctl.transcript.markdown_chunks import MarkdownChunk

CHUNK_KINDS = ("agent_message_chunk", "agent_thought_chunk")


def block_text(block: Json) -> str:
    """Returns a content block's text, or a placeholder such as `[image]`."""
    return block["text"] if block["type"] == "text" else f"[{block['type']}]"


class Entry:
    """One record, or a run of chunks of one message, of which `record` is the first."""

    __slots__ = (
        "is_chunk",
        "kind",
        "last_seq",
        "markdown_cache",
        "parent_call",
        "record",
        "seq",
        "size",
        "starts_message",
        "text",
        "turn_id",
    )

    def __init__(self, record: Json) -> None:
        marks = meta(record["msg"])
        self.record = record
        self.kind: str = record["kind"]
        self.turn_id: str | None = record["turnId"]
        self.seq: int = record["seq"]
        self.last_seq = self.seq
        self.parent_call: str | None = marks.get("parentToolCallId")
        """The id of the tool call whose subagent it comes from."""
        self.starts_message = bool(marks.get("newMessage"))
        self.is_chunk = self.kind in CHUNK_KINDS
        self.text = block_text(record["msg"]["content"]) if self.is_chunk else ""
        self.size = len(self.text)
        """What it counts for in a `Window`, which measures other records itself."""
        self.markdown_cache: tuple[int, list[MarkdownChunk]] | None = None
        """On a message's first entry: a seq, and the message up to that seq, cut for drawing."""

    def is_continued_by(self, later: "Entry") -> bool:
        """True if `later` is a chunk of the same message, should nothing come between them."""
        return (
            later.is_chunk
            and not later.starts_message
            and self.kind == later.kind
            and self.turn_id == later.turn_id
            and self.parent_call == later.parent_call
        )

    def extend(self, later: "Entry") -> None:
        self.text += later.text
        self.size += later.size
        self.last_seq = later.last_seq


class ReplyText:
    """A turn's reply as one text, from the `session/update`s of the agent itself."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._was_cut = False

    def __str__(self) -> str:
        return "".join(self._parts)

    def cut(self) -> None:
        """Ends a turn's part of the reply, so that the next turn's begins a paragraph."""
        self._was_cut = True

    def add(self, update: Json) -> str:
        """Returns the text that an update adds. Messages are paragraphs; a call ends a line."""
        kind = update["sessionUpdate"]
        if kind == "agent_message_chunk":
            text = block_text(update["content"])
            if self._parts and (self._was_cut or meta(update).get("newMessage")):
                text = ("\n\n" if self._is_in_mid_line() else "\n") + text
            self._was_cut = False
        elif kind == "tool_call" and self._is_in_mid_line():
            text = "\n"
        else:
            return ""
        self._parts.append(text)
        return text

    def _is_in_mid_line(self) -> bool:
        return bool(self._parts) and not self._parts[-1].endswith("\n")
