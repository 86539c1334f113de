from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import inf
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.reading.flatten import DEEPEST, LIST_ITEMS, LONGEST_TEXT, feature, leaves, text


def flatten(record):
    return {name: feature(value) for name, value in leaves(record).items()}


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**400), 10**400),
    st.floats(),
    st.decimals(allow_nan=False),
    st.text(),
    st.binary(),
    st.uuids(),
    st.dates(),
    st.datetimes(),
    st.times(),
    st.timedeltas(),
)
VALUES = st.recursive(SCALARS, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=20)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, None),
        (False, 0.0),
        (True, 1.0),
        (7, 7.0),
        (-(10**400), -inf),
        (Decimal("12.50"), 12.5),
        ("007", "007"),
        (b"\x00\xff", "00ff"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (date(2024, 2, 29), "2024-02-29"),
        (datetime(2024, 2, 29, 13, 30, tzinfo=UTC), "2024-02-29T13:30:00+00:00"),
        (time(1, 1, 1, 500_000), 3661.5),
        (timedelta(minutes=2), 120.0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_type_becomes_a_number_or_text(value, expected):
    found = flatten({"x": value})["x"]
    assert found == expected
    assert type(found) is type(expected)


def test_nested_values_get_dotted_names():
    record = {"card": {"bank": {"name": "A"}}, "items": [{"price": 2}, None], "tags": []}
    assert flatten(record) == {
        "card.bank.name": "A",
        "items.length": 2.0,
        "items.0.price": 2.0,
        "items.1": None,
        "tags.length": 0.0,
    }


def test_a_long_keeps_its_digits_as_a_name():
    assert text(leaves({"user": {"id": 2**62 + 1}})["user.id"]) == "4611686018427387905"
    assert text(7.0) == text(7) == text("7")


def test_long_lists_long_text_and_deep_nesting_are_bounded():
    deep = {}
    for _ in range(5000):
        deep = {"x": 1, "inner": deep}
    assert len(flatten(deep)) == DEEPEST
    features = flatten({"list": list(range(5000)), "text": "x" * 5000})
    assert features["list.length"] == 5000
    assert len(features) == LIST_ITEMS + 2
    assert len(features["text"]) == LONGEST_TEXT


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.dictionaries(st.text(), VALUES, max_size=5))
def test_any_record_gives_only_floats_text_and_nulls(record):
    assert {type(value) for value in flatten(record).values()} <= {float, str, type(None)}
