"""The times that `--since` takes."""

import time
from argparse import ArgumentTypeError
from datetime import datetime

import pytest

from acpmuxctl.grammar.parts import past_time


@pytest.fixture(autouse=True)
def morning_after_the_clocks_went_forward(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        patch.setattr(time, "time", datetime.fromisoformat("2026-03-29T09:30+02:00").timestamp)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("90m", "2026-03-29T08:00+02:00"),
        ("1.5H", "2026-03-29T08:00+02:00"),
        ("2d", "2026-03-27T09:30+02:00"),
        ("99999999d", "1970-01-01T00:00Z"),
        ("today", "2026-03-29T00:00+01:00"),
        (" Yesterday", "2026-03-28T00:00+01:00"),
        ("22:00", "2026-03-28T22:00+01:00"),
        ("9:30", "2026-03-29T09:30+02:00"),
        ("09:30:01", "2026-03-28T09:30:01+01:00"),
        ("2026-03-01", "2026-03-01T00:00+01:00"),
        ("2026-03-01 22:15", "2026-03-01T22:15+01:00"),
        ("2026-03-01t22:15z", "2026-03-01T22:15Z"),
    ],
)
def test_a_time_is_read_as_people_type_it(typed, meant):
    assert past_time(typed) == datetime.fromisoformat(meant).timestamp() * 1000


@pytest.mark.parametrize(
    "typed", ["", "8", "-8h", "1.2.3h", "8 weeks", "25:00", "20260301", "2026-02-30", "0001-01-01"]
)
def test_anything_else_is_refused_with_the_forms(typed):
    with pytest.raises(ArgumentTypeError, match="such as 90m, 8h, 2d, today"):
        past_time(typed)


def test_the_future_is_refused():
    with pytest.raises(ArgumentTypeError, match="in the future"):
        past_time("2026-03-30")
