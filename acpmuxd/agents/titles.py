"""The title of a tool call's row."""

MAX_TITLE_CHARACTERS = 120


def one_line(text: str) -> str:
    line = " ".join(text[: 10 * MAX_TITLE_CHARACTERS].split())
    return line if len(line) <= MAX_TITLE_CHARACTERS else line[: MAX_TITLE_CHARACTERS - 1] + "…"
