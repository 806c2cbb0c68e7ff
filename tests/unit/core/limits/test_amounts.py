"""Budgets as people type them."""

import pytest

from acpmuxd.core.limits import amounts
from tests.unit.core.builders import refused


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((text, "20usd") for text in ("20usd", "$20", "20 USD", "20$", "US$ 20", "20 dollars")),
        *((text, "5Mtok") for text in ("5Mtok", "5m tokens", "5,000,000 tok", "5 million tokens")),
        *((text, "200turns") for text in ("200turns", " 200 Turns ", "200\u00a0turns")),
        ("$.50", "0.5usd"),
        ("$1,200.25", "1200.25usd"),
        ("1.5k tokens", "1.5ktok"),
        ("1234567tok", "1.234567Mtok"),
        ("1 turn", "1turns"),
    ],
)
def test_a_spelling_is_understood_and_written_in_a_form_that_reads_back(typed, meant):
    assert str(amounts.parse(typed)) == meant
    assert amounts.parse(meant) == amounts.parse(typed)


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ("20", "has no unit"),
        ("0", "has no unit"),
        ("5m", "has no unit"),
        ("20eur", "is not an amount"),
        ("€20", "is not an amount"),
        ("1,5usd", "is not an amount"),
        ("0,500usd", "is not an amount"),
        ("-3usd", "is not an amount"),
        ("nanusd", "is not an amount"),
        ("2h", "is not an amount"),
        ("$5Mtok", "has two units"),
        ("0usd", "allows nothing"),
        ("2.5turns", "not a whole number"),
        ("9" * 50 + "tok", "too large"),
        ("1usd" + " " * 200 + "or so", "is not an amount"),
    ],
)
def test_an_unclear_amount_is_refused_by_name(typed, problem):
    with refused("budget.invalid") as caught:
        amounts.parse(typed)
    assert problem in caught.value.message
    assert typed[:4] in caught.value.message
