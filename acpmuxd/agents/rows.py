"""The parts of a tool call's row."""

from acpmuxd.core.frames import Json

MAX_TITLE_CHARACTERS = 120


def text_content(text: str) -> Json:
    return {"type": "content", "content": {"type": "text", "text": text}}


def one_line(text: str) -> str:
    line = " ".join(text[: 10 * MAX_TITLE_CHARACTERS].split())
    return line if len(line) <= MAX_TITLE_CHARACTERS else line[: MAX_TITLE_CHARACTERS - 1] + "…"
