"""Cutting and drawing replies, whatever they hold."""

from hypothesis import given, settings
from hypothesis import strategies as st

from acpmuxctl.transcript.markdown_chunks import CHUNK_CHARACTERS, markdown_chunks
from acpmuxctl.transcript.rows import Row
from acpmuxctl.ui.drawing import draw

FRAGMENTS = [
    *("\n", "\n\n", " ", "    ", "\t", "\r", "word", "日本", "\x1b[31m", "\x1b", "&#27;", "\x9b"),
    *("```", "```py\n", "~~~", "`", "**", "_", "~~", "# ", "> ", "- ", "1. ", "---", "\\"),
    *("| a | b |\n", "|---|---|\n", "|", "[", "](http://x/%1b)", "![", "<http://x>", "<b>"),
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=8, max_size=60), st.integers(8, 60))
def test_any_reply_is_drawn_within_its_width_and_with_no_control_code(chunks, width):
    for piece in markdown_chunks(enumerate(chunks)):
        for line in draw(Row(0, 0, ((piece.text, ""),), "markdown"), width):
            assert line.cell_length <= width
            assert line.text.isprintable()


def test_no_piece_of_a_reply_is_large_and_a_cut_code_block_or_table_is_opened_again():
    head = "| a | b |\n|---|---|\n"
    for start, text in [
        ("```c\n", "x;\n\n" * 5000),
        (head, "| 1 | 2 |\n" * 2000),
        ("", "y" * 9999),
    ]:
        pieces = [piece.text for piece in markdown_chunks(((1, start + text),))]
        assert max(map(len, pieces)) <= 3 * CHUNK_CHARACTERS
        assert all(piece.startswith(start) for piece in pieces)
        assert "".join(piece.removeprefix(start) for piece in pieces) == text
