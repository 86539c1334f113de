"""Seasons, gaps, and rows that come twice or late."""

import numpy as np
import pandas as pd
import pytest

from driftline.series.seasons import find_seasons
from tests.series.fleets import fleet, late_error, run


def times_for(output):
    return list(pd.to_datetime([p.forecast_time for p in output.predictions], unit="ms"))


@pytest.mark.parametrize(
    ("freq", "season"), [("h", 24), ("D", 7), ("W", 52), ("MS", 12), ("h", 10)]
)
def test_a_season_is_found_and_gaps_do_not_shift_it(freq, season):
    table = fleet(3, 6 * season + 60, freq, season)
    table = table[np.random.default_rng(0).random(len(table)) > 0.1]
    assert late_error(table, run(table, window=10_000)) < 0.03  # The blend alone.


def test_a_season_is_found_from_the_values_alone():
    table = fleet(3, 200, season=17).drop(columns="time")
    output = run(table, horizon=3)
    assert late_error(table, output, 3) < 0.03
    assert output.metrics[-1].seasonal_mae < output.metrics[-1].last_label_mae / 5
    assert {p.forecast_time for p in output.predictions} == {None}


def test_two_seasons_are_found_and_none_in_a_random_walk():
    random, steps = np.random.default_rng(0), np.arange(1_000)
    values = (
        3 * np.sin(steps / 12 * 2 * np.pi) + 2 * (steps % 84 > 60) + random.normal(size=(9, 1_000))
    )
    assert find_seasons(values, np.nan) == [12, 84, 0]
    assert find_seasons(random.normal(size=(9, 1_000)).cumsum(1), np.nan) == [0, 0, 0]


def test_uneven_times_do_not_shift_a_season():
    table = fleet(3, 200)
    table["time"] += pd.to_timedelta(np.random.default_rng(0).integers(-400, 400, 600), "s")
    assert late_error(table, run(table)) < 0.03


@pytest.mark.parametrize("freq", ["15min", "D", "B", "MS", "ME", "QS"])
def test_a_forecast_names_the_time_of_its_target(freq):
    table = fleet(1, 40, freq)
    assert times_for(run(table, horizon=2))[20:-2] == list(table["time"][22:])


def test_rows_that_come_again_are_no_steps():
    table = fleet(2, 45)
    again = pd.concat([table[:50], table[40:50], table[50:]])
    found, expected = run(again), run(table)
    assert times_for(found)[60:] == times_for(expected)[50:]
    numbers = [[p.prediction for p in output.predictions[-40:]] for output in (found, expected)]
    assert numbers[0] == pytest.approx(numbers[1], rel=0.01)


def test_a_correction_replaces_the_last_value():
    table = fleet(1, 30).assign(sales=np.arange(30.0) % 2 + 100)
    output = run(pd.concat([table[:20], table[19:20].assign(sales=500.0), table[20:]]))
    assert times_for(output)[19:21] == [table["time"][20]] * 2
    assert output.predictions[20].prediction != output.predictions[19].prediction


def test_one_wrong_time_does_not_stall_its_series():
    table = fleet(2, 250)
    table.loc[100, "time"] = pd.Timestamp("2099-01-01")
    assert late_error(table, run(table)) < 0.03


def test_dates_that_are_coarser_than_the_steps_are_not_believed():
    table = fleet(2, 250)
    output = run(table.assign(time=table["time"].dt.floor("D")))
    assert late_error(table, output) < 0.03 and output.metrics[-1].so_far.scored == 498


def test_a_date_that_stands_still_gives_way_to_one_that_moves():
    table = fleet(2, 100).assign(opened="2020-05-05")
    assert times_for(run(table))[-3] == table["time"].iloc[-1]
