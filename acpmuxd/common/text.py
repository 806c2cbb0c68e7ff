"""Makes untrusted text safe to show. The client imports this, so it stays light."""

import json
import re
from collections.abc import Collection, Iterable

# Patterns are compiled on first use, by `re`'s own cache.
_ESCAPE_SEQUENCE = (
    r"\x1b\[[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
)
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_SURROGATE = r"[\ud800-\udfff]"


def printable(text: str) -> str:
    """Removes escape sequences, direction overrides and control codes other than \\n and \\t."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_SURROGATE, "\ufffd", re.sub(f"{_ESCAPE_SEQUENCE}|{_CONTROL}", "", text))


def one_line(text: str, limit: int) -> str:
    """Returns one line of at most `limit` printable characters, with an ellipsis if it was cut."""
    window = 8 * limit + 256
    line = " ".join(printable(text.lstrip()[:window].replace("\r", " ")).split())
    return line if len(line) <= limit else line[: max(0, limit - 1)] + "…"


def mcp_call_line(tool: str, arguments: object) -> str:
    """Returns a call of an MCP tool as one line, the same in whichever form Codex reports it."""
    name = re.sub(r"\W", "_", tool)
    return f"{name} {json.dumps(arguments or {}, sort_keys=True, ensure_ascii=False)}"


def terminal_text(output: bytes) -> str:
    """Returns output as a terminal would show it: a redrawn line keeps its last form."""
    lines = []
    for line in output.decode(errors="replace").split("\n"):
        drawings = (printable(drawing) for drawing in reversed(line.split("\r")))
        lines.append(next((drawing for drawing in drawings if drawing), ""))
    return "\n".join(lines)


def count(number: int, noun: str) -> str:
    """Returns a number with its noun, as in `1 task` or `2 tasks`."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def suggest_names(given: str, choices: Iterable[str]) -> list[str]:
    """Returns the choices that `given` may be a misspelling of, best first."""
    from difflib import get_close_matches  # Only errors pay for the import.

    by_folded = {choice.casefold(): choice for choice in choices}
    return [by_folded[match] for match in get_close_matches(given.casefold(), by_folded)]


def choice_hint(given: str, choices: Collection[str]) -> str:
    """Returns the hint for a name that is not among `choices`: the nearest one, or all of them."""
    near = suggest_names(given, choices)
    return f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(choices)}."
