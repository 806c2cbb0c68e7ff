"""The channel to one agent: its output lines go to the rules, and their commands to its input."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from acpmuxd import journal
from acpmuxd.agents import dialects
from acpmuxd.agents.harnesses import Kind
from acpmuxd.agents.translator import Translator
from acpmuxd.common.errors import Refusal
from acpmuxd.common.jsonl import decode_leniently, line_too_long
from acpmuxd.common.text import one_line
from acpmuxd.common.wire import MAX_LINE_BYTES
from acpmuxd.core.agent.background_turns import record_update
from acpmuxd.core.agent.events import Update
from acpmuxd.core.chat import Live
from acpmuxd.core.limits import stalls
from acpmuxd.core.step import Step
from acpmuxd.core.transitions import on_agent_event
from acpmuxd.process.spools import AgentSpools
from acpmuxd.store.jobs import ChannelRow

MAX_SKIP_REMARKS = 20
# For one step. More would keep other chats waiting.
READ_BYTES = 96 * 1024
READ_LINES = 4096
LONGEST_ANSWERED_LINE = 4 * MAX_LINE_BYTES
"""A longer line's start is freed from the spool, or the runner would wait for room for ever."""
EDGE_BYTES = 4096
"""How much of each end of an unreadable line is searched for the id of a request."""


@dataclass(slots=True)
class AgentChannel:
    job_id: str
    dialect: Kind
    translator: Translator[Any]
    spools: AgentSpools
    output_offset: int = 0
    """How much of the agent's output has been through the rules."""
    input_offset: int = 0
    unsent: bytearray = field(default_factory=bytearray)
    partial_line: bytearray = field(default_factory=bytearray)
    dropped_bytes: int = 0
    """How much was cut from the middle of `partial_line`, once that was over the limit."""
    skipped_lines: int = 0

    @property
    def input_end(self) -> int:
        return self.input_offset + len(self.unsent)

    def row(self) -> ChannelRow:
        saved = dialects.save(self.translator)
        return ChannelRow(
            self.dialect, saved, self.output_offset, self.input_offset, bytes(self.unsent)
        )

    def read(self) -> tuple[bytes, bool]:
        """Returns the next output for `feed`, and whether more may be there already."""
        data = self.spools.read(self.output_offset + self._unfinished_bytes, READ_BYTES)
        if data.count(b"\n") > READ_LINES:
            return data.removesuffix(data.split(b"\n", READ_LINES)[-1]), True
        return data, len(data) == READ_BYTES

    def feed(self, step: Step, data: bytes) -> None:
        """Runs the rules on each whole line, and keeps the unfinished one."""
        *lines, rest = data.split(b"\n")
        if lines:
            self.output_offset += self._unfinished_bytes + len(data) - len(rest)
            lines[0] = bytes(self.partial_line) + lines[0]
            if self.dropped_bytes:
                self._skip(step, lines.pop(0), line_too_long().message)
            self.partial_line.clear()
            self.dropped_bytes = 0
        self._take(step, [line for line in lines if line and not line.isspace()])
        self.partial_line += rest
        if self.dropped_bytes or len(self.partial_line) > MAX_LINE_BYTES:
            length = len(self.partial_line)
            del self.partial_line[EDGE_BYTES:-EDGE_BYTES]
            self.dropped_bytes += length - len(self.partial_line)
            if self.dropped_bytes > LONGEST_ANSWERED_LINE:
                self.output_offset += self.dropped_bytes - 1
                self.dropped_bytes = 1

    @property
    def _unfinished_bytes(self) -> int:
        return len(self.partial_line) + self.dropped_bytes

    def _skip(self, step: Step, line: bytes, why: str) -> None:
        self.translator.refuse_unreadable(line[:EDGE_BYTES], line[-EDGE_BYTES:])
        self.drain_translator(step)
        self._remark_on_skip(step, why)

    def _take(self, step: Step, lines: list[bytes]) -> None:
        read = self.translator.read
        for line in lines:
            try:
                if type(frame := decode_leniently(line)) is dict:
                    read(frame)
                    continue
                why = "it is not a JSON object"
            except Refusal as refusal:
                why = f"{one_line(line[:400].decode(errors='replace'), 100)} ({refusal.message})"
            except Exception as error:
                why = self._log_fault(error)
            self._skip(step, line, why)
        if self.translator.events:
            stalls.note_activity(step)
        self.drain_translator(step)

    def _log_fault(self, error: Exception) -> str:
        """Logs a bug that a line met. Failing the step would bring the line back for ever."""
        if self.skipped_lines < MAX_SKIP_REMARKS:
            journal.fault("on a line from an agent", error)
        return "the hub failed on it"

    def drain_translator(self, step: Step) -> None:
        """Gives the translator's events to the rules, and adds its frames to the unsent input."""
        translator = self.translator
        for event in translator.events:
            try:
                if type(event) is Update and type(step.chat.agent) is Live:
                    record_update(step, event)
                    continue
                on_agent_event(step, event)
            except Exception as error:
                self._remark_on_skip(step, self._log_fault(error))
        translator.events.clear()
        if translator.outgoing:
            for frame in translator.outgoing:
                self.unsent += orjson.dumps(frame, option=orjson.OPT_APPEND_NEWLINE)
            translator.outgoing.clear()

    def send_through(self, end: int) -> None:
        """Writes the input that is committed, which ends at byte `end`."""
        if (size := end - self.input_offset) > 0:
            self.spools.write(self.input_offset, bytes(self.unsent[:size]))
            del self.unsent[:size]
            self.input_offset = end

    def _remark_on_skip(self, step: Step, why: str) -> None:
        self.skipped_lines += 1
        if self.skipped_lines <= MAX_SKIP_REMARKS:
            last = " Further ones go unmentioned." if self.skipped_lines == MAX_SKIP_REMARKS else ""
            step.record("remark", {"text": f"A line from the agent was skipped: {why}.{last}"})
