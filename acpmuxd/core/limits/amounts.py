"""A budget's size, read from the way in which people type it."""

import re
from dataclasses import dataclass
from decimal import Decimal

from acpmuxd.common.errors import Refusal
from acpmuxd.common.text import one_line
from acpmuxd.common.types import BudgetUnit
from acpmuxd.core.limits.counters import Usage

FORMS = "20usd, 5Mtok or 200turns"
LARGEST = 10**15

_AMOUNT = re.compile(
    r"(?P<sign>(?:us)?\$|usd)? ?"
    r"(?P<number>(?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d+)(?:\.\d+)?|\.\d+) ?"
    r"(?P<scale>k|m(?:illion)?|b(?:illion)?)? ?"
    r"(?P<unit>usd|\$|dollars?|tok(?:en)?s?|turns?)?",
    re.ASCII,
)
_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}
_UNITS: dict[str, BudgetUnit] = {"to": "tok", "tu": "turns"}


@dataclass(slots=True, frozen=True)
class Amount:
    number: float
    unit: BudgetUnit

    def __str__(self) -> str:
        """Returns the amount in the form that `parse` takes."""
        if self.unit == "usd":
            return f"{self.number:.6f}".rstrip("0").rstrip(".") + "usd"
        for letter, scale in (("M", 10**6), ("k", 10**3)) if self.unit == "tok" else ():
            if self.number >= scale:
                return f"{self.number / scale:.6f}".rstrip("0").rstrip(".") + f"{letter}tok"
        return f"{self.number:.0f}{self.unit}"


def measure(usage: Usage, unit: BudgetUnit) -> float | None:
    """Returns the figure that a budget in this unit counts, if the agent gave it."""
    return usage.cost_usd if unit == "usd" else usage.tokens if unit == "tok" else usage.turns


def parse_or_none(text: str | None) -> Amount | None:
    """Like `parse`, but takes `none` or `off` for no budget."""
    return None if text is None or text.strip().lower() in ("none", "off") else parse(text)


def parse(text: str) -> Amount:
    """Returns the amount in `20usd`, `$20`, `5m tokens` or the like. Refuses an unclear one."""

    def refusal(problem: str, hint: str = f"Write it as {FORMS}.") -> Refusal:
        return Refusal("budget.invalid", f"the budget {one_line(text, 40)!r} {problem}", hint)

    if len(text) > 200 or not (found := _AMOUNT.fullmatch(" ".join(text.lower().split()))):
        raise refusal("is not an amount of US dollars, tokens or turns")
    written = found["unit"] or found["sign"]
    scale = _SCALES[found["scale"][0]] if found["scale"] else 1
    number = Decimal(re.sub("[,_]", "", found["number"])) * scale
    if not written:
        hint = f"Write it as {FORMS}. A shell turns $20 into 0 unless it is in single quotes."
        raise refusal("has no unit", hint)
    unit = _UNITS.get(written[:2], "usd")
    if found["sign"] and unit != "usd":
        raise refusal("has two units")
    if number < Decimal("0.000001"):
        raise refusal("allows nothing", "To stop all work, use: acpmuxctl pause")
    if number > LARGEST:
        raise refusal("is too large")
    if unit != "usd" and number % 1:
        raise refusal("is not a whole number")
    return Amount(float(number), unit)
