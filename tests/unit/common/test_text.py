"""Other people's text, made safe to show."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acpmuxd.common.text import one_line, printable, terminal_text
from acpmuxd.core.tasks import TAIL_BYTES, TAIL_LINES, last_lines

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
PIECES = [
    *(b"\x1b", b"\x1b[", b"\x1b]", b"\x1bP", b"\x1b\\", b"\x07", b"1;31", b"m", b"\r", b"\n"),
    *(b"\0", b"\x08", b"\x7f", b"\x9b", b"\xc2\x9b", b"\xff", b"\xed\xa0\x80", b"\xe2\x80\xae"),
    *(b"\xe2\x80\xa8", "😀".encode(), b"word", b" ", b"\t", "é".encode() * 1500),
]
outputs = st.binary() | st.lists(st.sampled_from(PIECES), max_size=80).map(b"".join)


def is_safe(text):
    text.encode()
    controls = {c for c in text if unicodedata.category(c) == "Cc"} - {"\n", "\t"}
    return not controls and not {unicodedata.bidirectional(c) for c in text} & {"RLO", "LRO"}


@seeded
@given(outputs)
def test_no_output_leaves_a_control_code_and_cleaning_twice_changes_nothing(output):
    for clean in (terminal_text(output), printable(output.decode(errors="surrogateescape"))):
        assert is_safe(clean)
        assert printable(clean) == clean
        assert clean.count("\n") == output.count(b"\n")


@seeded
@given(outputs, st.integers(1, 200))
def test_one_line_is_one_line_within_its_limit(output, limit):
    line = one_line(output.decode(errors="surrogateescape"), limit)
    assert is_safe(line)
    assert (len(line) <= limit, len(line.splitlines()) <= 1) == (True, True)


@seeded
@given(outputs)
def test_a_notices_tail_is_small_and_ends_with_the_last_line(output):
    tail = last_lines(output + b"\nerror: the end\n")
    assert is_safe(tail)
    assert (len(tail.encode()) <= TAIL_BYTES, tail.count("\n") < TAIL_LINES) == (True, True)
    assert tail.endswith("error: the end")


@pytest.mark.parametrize(
    ("output", "seen"),
    [
        (b"\x1b[1;31mred\x1b[0m", "red"),
        (b"10%\r50%\r100%\r\ndone\r\n", "100%\ndone\n"),
        (b"\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\", "link"),
        (b"kept\r\x1b[K", "kept"),
        ("tab\tand 日本語 👩‍💻".encode(), "tab\tand 日本語 👩‍💻"),
    ],
)
def test_what_a_terminal_would_show_is_kept(output, seen):
    assert terminal_text(output) == seen


@pytest.mark.parametrize("opening", [b"\x1b]", b"\x1b[1", b"\x1b ", b"\r"])
def test_a_megabyte_of_unfinished_sequences_does_not_hang_the_cleaner(opening):
    assert is_safe(terminal_text(opening * 500_000 + opening[-1:] * 500_000)[:100])
