"""Shows tokens, cost and budgets. A figure that an agent does not give reads `-`, never 0."""

from acpmuxctl.output.console import console
from acpmuxctl.output.table import Row, Table, name_list
from acpmuxctl.remedies import command_prefix
from acpmuxctl.transcript.records import local_time
from acpmuxctl.wire import Json
from acpmuxd.common.text import count

_UNKNOWN = "-"
_TOKEN_FIELDS = {
    "inputTokens": "input",
    "outputTokens": "output",
    "cacheReadTokens": "cache read",
    "cacheWriteTokens": "cache write",
}
_KEY_FIELDS = {"chat": "name", "day": "day", "model": "model"}


def tokens(number: float | None) -> str:
    if number is None:
        return _UNKNOWN
    # Each bound is where the smaller unit would round up to a thousand.
    for least, scale, letter in ((999_950_000, 1e9, "B"), (999_950, 1e6, "M"), (10_000, 1e3, "k")):
        if number >= least:
            return f"{number / scale:.1f}{letter}"
    return f"{number:.0f}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return _UNKNOWN
    if 0 < cost < 0.01:
        return f"${cost:.4f}" if cost >= 0.0001 else "<$0.0001"
    return f"${cost:.2f}"


def usage_line(usage: Json) -> str:
    """Returns a chat's totals as one line, which leaves out the figures that are unknown."""
    known = [
        f"{tokens(usage[field])} {label}"
        for field, label in _TOKEN_FIELDS.items()
        if usage[field] is not None
    ]
    parts = [
        count(usage["turns"], "turn"),
        "cost unknown" if usage["costUsd"] is None else dollars(usage["costUsd"]),
        f"tokens: {', '.join(known)}" if known else "tokens unknown",
    ]
    return "; ".join(parts + ["incomplete"] * usage["incomplete"])


def context_line(chat: Json) -> str | None:
    used, size = chat.get("contextUsed"), chat.get("contextSize")
    if used is None:
        return None
    if not size:
        return f"{tokens(used)} tokens"
    return f"{tokens(used)} of {tokens(size)} tokens ({used / size:.0%})"


def budget_remedy(budget: Json, host: str | None) -> str:
    if budget["name"] is None:
        place = f"config.toml on {host}" if host else "config.toml"
        reload = f"{command_prefix(host)} daemon reload"
        return f"Wait for the next day, or raise daily_budget in {place} and run: {reload}"
    lift = f"{command_prefix(host)} session set {budget['name']} --budget none"
    return f"Set more than {budget['budget']}, or lift it: {lift}"


def print_ledger(ledger: Json, by: str, since: int | None, host: str | None) -> None:
    period = "" if since is None else f" since {local_time(since)}"
    if ledger["rows"]:
        _print_rows(ledger, by, period)
    else:
        console.note(f"No turn has been counted{period}.")
    if ledger["budgets"]:
        if ledger["rows"]:
            console.line("")
        _print_budgets(ledger["budgets"], host)


def _usage_row(label: str, usage: Json, style: str | None = None) -> Row:
    cells = [label, str(usage["turns"]), *(tokens(usage[field]) for field in _TOKEN_FIELDS)]
    cells.append(dollars(usage["costUsd"]) + " *" * usage["incomplete"])
    return [(cell, style) for cell in cells]


def _print_rows(ledger: Json, by: str, period: str) -> None:
    rows, key = ledger["rows"], _KEY_FIELDS[by]
    headings = [
        label.upper().replace(" ", "_") for label in (key, "turns", *_TOKEN_FIELDS.values())
    ]
    shown = [_usage_row(row.get(key) or _UNKNOWN, row) for row in rows]
    Table(*headings, "COST", cut=False).print(
        [*shown, _usage_row("total", ledger["total"], "bold")]
    )
    if period:
        console.line(f"Counted{period}.", "dim")
    if any(row[field] is None for row in rows for field in (*_TOKEN_FIELDS, "costUsd")):
        console.line("- unknown: the agent gives no such figure, so the total lacks it.", "dim")
    if any(row["incomplete"] for row in rows):
        console.line("* incomplete: an agent ended in mid-turn, before it gave its figures.", "dim")


def _amount(number: float, unit: str) -> str:
    if unit == "usd":
        return dollars(number)
    return f"{tokens(number)} tokens" if unit == "tok" else count(round(number), "turn")


def _print_budgets(budgets: list[Json], host: str | None) -> None:
    rows: list[Row] = []
    for budget in budgets:
        state = (
            "spent" if budget["spent"] else f"{budget['used'] * 100 // budget['limit']:.0f}% used"
        )
        if budget["uncounted"]:
            state += f"; cannot count {name_list(budget['uncounted'])}"
        amounts = [_amount(budget[field], budget["unit"]) for field in ("used", "limit")]
        style = "red" if budget["spent"] else None
        rows.append([budget["name"] or "(daily)", *amounts, (state, style)])
    Table("BUDGET", "USED", "LIMIT", "STATE", cut=False).print(rows)
    for budget in budgets:
        if budget["spent"]:
            console.line(budget_remedy(budget, host), "dim")
