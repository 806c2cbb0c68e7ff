"""Draws rows as lines of the screen. All control codes in a transcript are removed here."""

from functools import lru_cache
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.segment import Segment
from rich.style import Style
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme
from textual.strip import Strip

from acpmuxctl.transcript.rows import MUTED, Row, Span
from acpmuxd.common.text import printable

_STYLES = {
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6", "table.header"), "bold"),
    **dict.fromkeys(("code", "link"), "cyan"),
    **dict.fromkeys(("item.number", "list", "code_block"), "none"),
    **dict.fromkeys(("table.border", "link_url", "block_quote"), MUTED),
}
_CONSOLE = Console(theme=Theme({f"markdown.{name}": style for name, style in _STYLES.items()}))
# These rules would hide part of what was said.
_PARSER = MarkdownIt("js-default", {"html": False}).disable(["reference", "image", "entity"])
_BLANKS = str.maketrans("\n\t", "  ")


class _Heading(Heading):
    LEVEL_ALIGN: ClassVar = {}


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme="ansi_light", word_wrap=True, padding=(0, 2))


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Reply(Markdown):
    elements: ClassVar = Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":  # In a chat, a new line is meant.
                    child.type = "hardbreak"


def _strip(spans: tuple[Span, ...]) -> Strip:
    return Strip(
        Segment(printable(text).translate(_BLANKS), Style.parse(style or "none"))
        for text, style in spans
    )


def line(spans: tuple[Span, ...], width: int, aside: tuple[Span, ...] = ()) -> Strip:
    """Returns exactly `width` cells: `spans`, cut if need be, and `aside` at the right edge."""
    left, right = _strip(spans), _strip(aside)
    room = max(1, width - right.cell_length - bool(right.cell_length))
    if left.cell_length > room:
        left = left.crop(0, room - 1) + _strip((("…", MUTED),))
    return (left.adjust_cell_length(max(0, width - right.cell_length), Style()) + right).crop(
        0, width
    )


def _body(row: Row, width: int) -> list[Strip]:
    if row.form == "line":
        mark = () if row.is_open is None else (("▾ " if row.is_open else "▸ ", MUTED),)
        spans = (*mark, *row.spans)
        has_room = _strip(spans).cell_length + len(row.aside) < width
        return [line(spans, width, ((row.aside * has_room, MUTED),))]
    text = Text.assemble(*((printable(text), style) for text, style in row.spans))
    shown = _Reply(text.plain) if row.form == "markdown" else text
    options = _CONSOLE.options.update_width(width)
    lines = [Strip(line) for line in _CONSOLE.render_lines(shown, options, style=Style())]
    if row.form == "markdown":
        while lines and not lines[0].text.strip():
            del lines[0]
    return lines


@lru_cache(maxsize=512)
def draw(row: Row, width: int) -> list[Strip]:
    """Returns the row's lines, of which there is at least one."""
    margin = _strip(row.margin)
    body = _body(row, max(8, width - margin.cell_length)) or [Strip([])]
    return [Strip([])] * row.spaced + [margin + strip for strip in body]
