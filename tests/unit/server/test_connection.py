"""Splitting a connection's bytes into lines."""

import asyncio
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acpmuxd.server import connection

SHORT_LINE = 20


class Collector(connection.Connection):
    def __init__(self):
        super().__init__()
        self.lines, self.refusals = [], 0

    def line_received(self, line):
        self.lines.append(line)

    def refuse(self, request_id, refusal):
        self.refusals += 1


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.text("ab \r", max_size=2 * SHORT_LINE)), st.lists(st.integers(0, 400)))
def test_lines_are_the_same_wherever_the_reads_cut_them(texts, cuts):
    lines = [text.encode() for text in texts]
    stream = b"".join(line + b"\n" for line in lines)
    # A read is always shorter than the longest line.
    edges = sorted({*cuts, *range(0, len(stream) + SHORT_LINE, SHORT_LINE)})

    async def receive():
        collector = Collector()
        for start, end in pairwise(edges):
            collector.data_received(stream[start:end])
        return collector

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "MAX_LINE_BYTES", SHORT_LINE)
        collector = asyncio.run(receive())
    assert collector.lines == [line for line in lines if line.strip() and len(line) <= SHORT_LINE]
    assert collector.refusals == sum(len(line) > SHORT_LINE for line in lines)
