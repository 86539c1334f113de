"""One model for many series."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import driftline
from driftline.errors import DriftlineError
from driftline.records import Row
from driftline.series import store, waiting
from tests.series.fleets import FORECAST, fleet, forecasts, rows_of, run
from tests.streams import new_stream, restored


def test_series_of_any_size_have_a_forecast_from_their_first_row_and_intervals_that_fit():
    table = fleet(12, 250)
    issued = pd.DataFrame(driftline.evaluate(table, **FORECAST).predictions)
    assert list(issued["series"]) == list(table["shop"])
    assert np.allclose(issued["prediction"][:12], table["sales"][:12], rtol=0.01)
    labels = table["sales"].groupby(table["shop"]).shift(-1)
    inside = labels.between(issued["lower"], issued["upper"])[1_200:-12]
    assert inside.groupby(table["shop"]).mean().between(0.8, 0.98).all()


def test_a_random_walk_is_forecast_about_as_well_as_by_its_last_value():
    walk = pd.DataFrame({"y": np.random.default_rng(0).normal(size=2_000).cumsum()})
    summary = driftline.evaluate(walk, task="regression", horizon=1).summary
    assert summary["mae"] < 1.03 * summary["last_label_mae"]


def test_other_columns_are_used():
    is_on = np.random.default_rng(0).random(3_010) < 0.3
    table = fleet(10, 300, season=1).assign(promotion_tomorrow=is_on[10:].astype(float))
    table["sales"] *= 1 + is_on[:-10]
    last = run(table, model="committee").metrics[-1]
    assert last.mae < 0.4 * last.last_label_mae


@pytest.mark.parametrize(("estimate", "share"), [(None, 0), ("mean", 1)])
def test_counts_that_are_mostly_0_get_their_median_or_a_mean_that_adds_up(estimate, share):
    table = fleet(20, 150).assign(sales=np.random.default_rng(0).poisson(0.25, 3_000) * 1.0)
    issued = pd.DataFrame(run(table, model="committee", estimate=estimate).predictions)
    assert issued["prediction"][1_000:].mean() / 0.25 == pytest.approx(share, abs=0.2)
    assert issued["lower"].min() >= 0


def test_a_row_with_no_value_is_forecast_from_the_last_one_if_there_was_one():
    rows = [
        Row(features={"shop": shop, "sales": y})
        for shop, y in [("a", 5.0), ("a", None), ("b", None)]
    ]
    first, second, third = new_stream(**FORECAST).consume(rows).predictions
    assert first.prediction == second.prediction == pytest.approx(5, rel=0.01)
    assert (third.prediction, third.lower, third.series) == (None, None, "b")


def test_a_row_with_no_series_is_refused():
    output = new_stream(**FORECAST).consume([Row(features={"sales": 1.0})])
    assert output.rejected == [(0, "--series: the row has no 'shop'.")]
    assert new_stream(**FORECAST).score([Row(features={"sales": 1.0})])[0].prediction is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"series": "Shop"}, "Did you mean"), ({"horizon": 0}, "horizon"), ({"id": "shop"}, "--id")],
)
def test_a_series_that_cannot_work_is_refused(settings, message):
    with pytest.raises(DriftlineError, match=message):
        driftline.evaluate(fleet(2, 5), **FORECAST | settings)


def test_classes_are_forecast_from_their_own_series():
    table = fleet(7, 200).assign(sales=[str(n % 7 % 2 ^ n // 7 % 2) for n in range(1_400)])
    last = run(table, task="classification").metrics[-1]
    assert (last.accuracy, last.last_label_accuracy) == (1, 0)


def test_a_loaded_model_gives_the_forecast_that_the_stream_would(tmp_path):
    table, file = fleet(4, 100), tmp_path / "model.safetensors"
    driftline.evaluate(table[:-4], save=file, **FORECAST)
    model, expected = driftline.load(file), driftline.evaluate(table, **FORECAST).predictions[-4:]
    for found, made in zip(model.predict(table[-4:]), expected, strict=True):
        assert (found.series, found.forecast_time) == (made.series, made.forecast_time)
        # A loaded model sets the latest labels aside.
        assert found.prediction == pytest.approx(made.prediction, rel=0.05)


def test_a_score_is_the_forecast_that_the_row_would_get_next():
    rows, stream = rows_of(fleet(5, 70)), new_stream(**FORECAST)
    stream.consume(rows[:333])
    probes = [*rows[330:338], replace(rows[0], features=rows[340].features | {"shop": "new"})]
    expected = [forecasts(restored(stream).consume([row]).predictions)[0] for row in probes]
    assert forecasts(stream.score(probes)) == expected


def test_past_its_limits_a_fleet_says_so_and_gives_the_same_through_any_batches(monkeypatch):
    monkeypatch.setattr(store, "MOST_SERIES", 16)
    monkeypatch.setattr(store, "ALL_PLACES", 600)
    monkeypatch.setattr(waiting, "MOST_SLOTS", 20)
    table = fleet(15, 100)
    table.loc[600::31, "shop"] = [f"new {n}" for n in table.index[600::31]]
    rows, stream, found = rows_of(table), new_stream(**FORECAST | {"horizon": 3}), []
    expected = restored(stream).consume(rows)
    for start in range(0, len(rows), 137):
        found += stream.consume(rows[start : start + 137]).predictions
        stream = restored(stream)
    assert found == expected.predictions and 200 < expected.metrics[-1].so_far.scored < 700
    assert sum("16 series" in alarm.message for alarm in expected.alarms) == 1
