"""Decoding a line of JSON, whatever it holds."""

import json

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acpmuxd.common import jsonl
from acpmuxd.common.errors import Refusal
from acpmuxd.server import connection

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text('a,[{"\\é😀'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('k,"'), inner),
    max_leaves=12,
)


@st.composite
def damaged_json(draw):
    line = json.dumps(draw(values)).encode()
    place = draw(st.integers(0, len(line)))
    damage = st.sampled_from([b"\\ud800", b"\xff", b"\0", b'"', b"NaN", b"9" * 5000, b"[" * 2000])
    return line[:place] + draw(damage) + line[place + draw(st.integers(0, 2)) :]


def count_values(value):
    children = value.values() if isinstance(value, dict) else value
    return 1 + (sum(map(count_values, children)) if isinstance(value, dict | list) else 0)


@seeded
@given(st.binary() | damaged_json(), st.sampled_from([jsonl.decode, jsonl.decode_leniently]))
def test_any_line_is_refused_or_gives_a_value_that_can_be_stored(line, decode):
    assert type(connection.salvage_id(line)) in (int, str, type(None))
    try:
        value = decode(line)
    except Refusal as refusal:
        value = connection.error_object(refusal)
    assert connection.frame(result=value).count(b"\n") == 1


@seeded
@given(values, st.integers(jsonl.MAX_DEPTH - 5, jsonl.MAX_DEPTH + 5))
def test_only_real_nesting_counts_towards_the_depth(value, depth):
    text = json.dumps(value) + "[" * 300
    line = b"[" * depth + orjson.dumps(text) + b"]" * depth
    if depth <= jsonl.MAX_DEPTH:
        assert jsonl.decode(line) == json.loads(line)
    else:
        with pytest.raises(Refusal, match="nested"):
            jsonl.decode(line)


@seeded
@given(values)
def test_what_is_inside_strings_does_not_count_as_values(value):
    line = orjson.dumps([value])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonl, "MAX_VALUES", 2 * count_values(value) + 1)
        assert jsonl.decode(line) == [value]
        patch.setattr(jsonl, "MAX_VALUES", count_values(value) - 1)
        with pytest.raises(Refusal, match="values"):
            jsonl.decode(line)
