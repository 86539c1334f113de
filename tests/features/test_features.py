from math import inf, isclose, nan
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.conformance import scripts
from driftline.features.context import Context
from driftline.features.discovery import FEW
from driftline.features.scaling import Moments
from driftline.kernels import load_kernels
from driftline.learners.estimator import CONTEXT_RATES
from driftline.records import Row
from tests.streams import new_stream

VALUES = st.none() | st.floats() | st.text(max_size=3) | st.datetimes().map(str)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.dictionaries(st.sampled_from("abc$"), VALUES), min_size=1, max_size=30))
def test_no_features_make_a_probability_invalid_or_depend_on_the_fetches(drawn):
    random = Random(0)
    rows = [Row(features=random.choice(drawn), label=random.choice("xy")) for _ in range(230)]
    whole, split = (new_stream(model="tests.streams:WithContext", window=20) for _ in "12")
    predictions = whole.consume(rows).predictions
    assert all(isclose(sum(p.probabilities.values()), 1, abs_tol=1e-5) for p in predictions[20:])
    pieces = (split.consume(rows[start : start + 7]) for start in range(0, len(rows), 7))
    assert [p for piece in pieces for p in piece.predictions] == predictions


def accuracy(change):
    rows = scripts.flipping(1_000, flip=1_000)
    for number, row in enumerate(rows):
        row.features = row.features | change(number, row.features["a"])
    return np.mean([m.accuracy for m in new_stream().consume(rows).metrics[-3:]])


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda n, a: {"a": a * 1e-40}, id="tiny"),
        pytest.param(lambda n, a: {"a": (a + 3) * 1e300}, id="huge"),
        pytest.param(lambda n, a: {"a": a + 1.7e12}, id="far from zero"),
        pytest.param(lambda n, a: {"a": a if n < 300 else str(a)}, id="turns into text"),
        pytest.param(lambda n, a: {"a": 1e300 if n == 0 else a}, id="wild first value"),
        pytest.param(lambda n, a: {"a": -9999.0 if n % 40 == 0 else a}, id="error code"),
        pytest.param(lambda n, a: {"a": 1e30 if 200 < n < 350 else a}, id="run of error codes"),
        pytest.param(
            lambda n, a: {"a": [a, nan, inf][n % 40 // 38 * (1 + n % 2)]}, id="not finite"
        ),
        pytest.param(lambda n, a: {"a": 0.0 if n < 300 else a}, id="constant at first"),
        pytest.param(lambda n, a: {"a": f"level {round(a * 5)}"}, id="categories"),
        pytest.param(lambda n, a: {"a": f"2024-01-01T{int(a * 4 + 12):02}:00"}, id="time of day"),
        pytest.param(lambda n, a: {"id": f"id{n}", "time": 1.7e12 + n}, id="ids and a clock"),
    ],
)
def test_a_column_stays_useful(change):
    assert accuracy(change) > 0.88 > accuracy(lambda n, a: {"a": None}) + 0.08


def test_text_takes_bounded_room():
    stream = new_stream()
    stream.consume(Row(features={"id": f"id{n}", "shop": f"shop{n // 5}"}) for n in range(5_000))
    columns = stream.state.features.columns
    assert set(columns.owners) == {"shop"} and len(columns.categories["shop"]) <= FEW
    assert len(columns) - len(columns.derived()) <= FEW
    assert sum(map(len, stream.state.features.sightings.categories.values())) <= 256


def test_moments_of_tame_values_are_their_mean_and_deviation():
    values, moments = np.random.default_rng(0).gamma(2, 3, (500, 1, 2)), Moments()
    for block in np.split(values, 5):
        moments = moments.including(block)
    assert moments.centre == pytest.approx(values.mean(0))
    assert moments.spread == pytest.approx(values.std(0))


def test_a_denormal_is_missing_only_where_it_is_unusual():
    usual = np.random.default_rng(0).normal([1_000, 0, 0], [7, 1, 1e-40], (100, 1, 3))
    values = np.array([[1e-40] * 3, [0.0] * 3])
    Moments().including(usual).drop_strays(values)
    assert np.isnan(values).tolist() == [[True, False, False], [False] * 3]


def test_words_among_numbers_become_categories_only_once_they_are_common():
    stream = new_stream()
    stream.consume(Row(features={"a": 1.0 if n % 20 < 19 else "error"}) for n in range(1_000))
    assert len(stream.state.features.columns) == 1
    stream.consume([Row(features={"a": "off"})] * 30)
    assert list(stream.state.features.columns.categories["a"]) == ["off"]


def test_context_is_the_distance_from_moving_averages_of_earlier_rows():
    load_kernels()
    values, context = np.random.default_rng(0).normal(size=(200, 1)), Context()
    context.record(values[:100], 0, Moments())
    context.close_block(Moments())
    last = context.record(values[100:], 0, Moments())[-1, :, 0]
    weights = [(1 - rate) ** np.arange(199)[::-1] for rate in CONTEXT_RATES]
    averages = [np.average(values[:-1, 0], weights=w) for w in weights]
    assert last == pytest.approx(values[-1, 0] - np.array([0, *averages]))


def test_a_column_that_stands_still_for_a_while_keeps_the_scale_of_its_context():
    values = np.append(np.random.default_rng(0).normal(size=500), np.zeros(1_000))
    stream = new_stream(model="tests.streams:WithContext")
    stream.consume([Row(None, {"x": value}) for value in values.tolist()])
    assert stream.state.features.moments.spread.min() > 0.3
