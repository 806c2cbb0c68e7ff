"""The report of `usage`."""

import pytest

from acpmuxctl.output.usage import dollars, print_ledger, tokens, usage_line

UNKNOWN = dict.fromkeys(("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"))
UNKNOWN |= {"costUsd": None, "turns": 1, "incomplete": False}
KNOWN = dict.fromkeys(UNKNOWN, 0) | {"inputTokens": 12_345, "turns": 2, "incomplete": False}


def printed(capsys, rows, budgets=(), host=None):
    print_ledger({"rows": rows, "total": KNOWN, "budgets": budgets}, "chat", None, host)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_an_unknown_figure_is_not_zero_and_marks_are_explained_only_when_used(capsys):
    assert printed(capsys, [KNOWN | {"name": "a"}])[1:] == [
        "a 2 12.3k 0 0 0 $0.00",
        "total 2 12.3k 0 0 0 $0.00",
    ]
    _, row, _, unknown, incomplete = printed(capsys, [UNKNOWN | {"name": "b", "incomplete": True}])
    assert row == "b 1 - - - - - *"
    assert (unknown[:10], incomplete[:13]) == ("- unknown:", "* incomplete:")
    assert usage_line(UNKNOWN) == "1 turn; cost unknown; tokens unknown"


def test_a_budget_shows_its_use_whom_it_cannot_count_and_its_remedy_once_spent(capsys):
    daily = {"name": None, "budget": "5Mtok", "unit": "tok", "limit": 5e6, "used": 4_999_999}
    own = {"name": "lead", "budget": "20usd", "unit": "usd", "limit": 20, "used": 20.5}
    budgets = [daily | {"spent": False, "uncounted": []}, own | {"spent": True, "uncounted": ["x"]}]
    assert printed(capsys, [], budgets, "far")[1:] == [
        "(daily) 5.0M tokens 5.0M tokens 99% used",
        "lead $20.50 $20.00 spent; cannot count x",
        "Set more than 20usd, or lift it: acpmuxctl -H far session set lead --budget none",
    ]


@pytest.mark.parametrize(
    ("form", "number", "shown"),
    [
        (tokens, 9999, "9999"),
        (tokens, 999_949, "999.9k"),
        (tokens, 999_950, "1.0M"),
        (tokens, 2.5e9, "2.5B"),
        (dollars, 0.0042, "$0.0042"),
        (dollars, 0.00001, "<$0.0001"),
    ],
)
def test_short_forms_never_round_to_nothing_or_to_a_thousand(form, number, shown):
    assert form(number) == shown
