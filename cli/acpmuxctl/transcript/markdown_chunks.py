"""Cuts long texts into chunks that are drawn separately, so that no drawing takes long."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

CHUNK_CHARACTERS = 2000

_FENCE = re.compile(r" {0,8}(`{3,}(?=[^`]*$)|~{3,})")
_TABLE_RULE = re.compile(r" *\|? *:?-+:? *\|[ :|-]*$")


class MarkdownChunk(NamedTuple):
    seq: int
    offset: int
    """With `seq`, where it begins. Loading earlier text moves no chunk, so the screen stays put."""
    text: str
    begins_block: bool


def slices(text: str) -> Iterator[tuple[int, str]]:
    """Yields short parts of a text with their offsets, cut after a line or else after a word."""
    start = 0
    while start < len(text):
        end = start + CHUNK_CHARACTERS
        if end < len(text):
            end = text.rfind("\n", start, end) + 1 or text.rfind(" ", start, end) + 1 or end
        yield start, text[start:end]
        start = end


def _lines(runs: Iterable[tuple[int, str]]) -> Iterator[tuple[int, int, str]]:
    """Yields each line with the seq and offset where it begins. A very long line comes in parts."""
    place, begun, length = (0, 0), "", 0
    for seq, run in runs:
        for offset, text in slices(run):
            if begun and length >= CHUNK_CHARACTERS:
                word_end = gap.end() if (gap := re.search(r"[ \n]", text)) else 0
                yield *place, begun + text[:word_end]
                if gap and gap[0] == "\n":
                    length = 0
                begun, offset, text = "", offset + word_end, text[word_end:]
            for line in re.findall(r"[^\n]*\n|[^\n]+", text):
                place = place if begun else (seq, offset)
                begun += line
                offset += len(line)
                length += len(line)
                if line.endswith("\n"):
                    yield *place, begun
                    begun, length = "", 0
    if begun:
        yield *place, begun


def markdown_chunks(runs: Iterable[tuple[int, str]]) -> list[MarkdownChunk]:
    """Returns a chunk for each Markdown block. A code block or table that is cut is reopened."""
    chunks: list[MarkdownChunk] = []
    fence = reopening = previous = ""
    for seq, offset, line in _lines(runs):
        after_blank = not fence and not previous.strip() and line[0] not in " \t\n"
        if after_blank or not chunks:
            chunks.append(MarkdownChunk(seq, offset, line, True))
        elif len(chunks[-1].text) > CHUNK_CHARACTERS or not previous.endswith("\n"):
            chunks.append(MarkdownChunk(seq, offset, reopening + line, False))
        else:
            last = chunks[-1]
            chunks[-1] = MarkdownChunk(last.seq, last.offset, last.text + line, last.begins_block)
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = reopening = ""
        elif opening := _FENCE.match(line):
            fence, reopening = opening[1], line.lstrip()[:80].rstrip() + "\n"
        elif not line.strip():
            reopening = ""
        elif _TABLE_RULE.match(line):
            reopening = previous + line
        previous = line
    return [chunk for chunk in chunks if chunk.text.strip()]
