"""A batch must behave as the list of its rows would."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.batch import RowBatch
from driftline.cells import Cells
from driftline.records import Row

values = st.none() | st.floats(allow_nan=False) | st.sampled_from(["", "x", "a"])
records = st.dictionaries(st.sampled_from("abcd"), values)
rows = st.builds(Row, st.none() | st.text(max_size=1), st.none() | records, values)
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@quick
@given(st.lists(rows, min_size=1), st.lists(rows), st.randoms(use_true_random=False))
def test_joining_slicing_and_picking(first, second, random):
    both, batch = first + second, RowBatch.join([RowBatch.of(first), RowBatch.of(second)])
    start, picks = random.randrange(len(both)), random.choices(range(len(both)), k=5)
    assert list(batch) == both
    assert list(batch[start : start + 3]) == both[start : start + 3]
    assert list(batch[np.array(picks)]) == [both[at] for at in picks]


@quick
@given(st.lists(st.tuples(records, values), min_size=1))
def test_reading_dropping_and_setting_a_column(pairs):
    table, new = map(list, zip(*pairs, strict=True))
    cells = Cells.of_records(table)
    assert cells.column("a") == [record.get("a") for record in table]
    without = [{name: v for name, v in record.items() if name != "a"} for record in table]
    assert list(cells.without({"a"}).records()) == without
    changed = [record if v is None else record | {"a": v} for record, v in pairs]
    assert repr(list(cells.with_column("a", new).records())) == repr(changed)


def test_columns_of_numbers_and_of_anything():
    cells = Cells.of_columns({"a": np.array([1.0, 2.0]), "b": [None, "x"]})
    assert list(cells.records()) == [{"a": 1.0, "b": None}, {"a": 2.0, "b": "x"}]
    assert cells.first_values() == {"a": 1.0, "b": "x"}
