import numpy as np
import pytest
from numpy.random import default_rng

from benchmarks import alarm_streams as streams
from benchmarks.alarm_streams import Case

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def normal(rows, columns=4):
    return default_rng(0).normal(size=(rows, columns))


def named(values):
    return [alarm.features for alarm in Case(values).alarms()]


@pytest.mark.parametrize("noise", [*streams.NOISES, "categories"])
@pytest.mark.parametrize("at", [630, 2_000])
def test_one_of_twenty_columns_shifting_raises_one_alarm_that_names_it(noise, at):
    (alarm,) = Case(streams.shifted(default_rng(1), noise, at, at + 3_000)).alarms()
    assert (alarm.kind, alarm.features) == ("features", ["x7"])
    assert at <= alarm.row < at + 500


def test_later_shifts_raise_alarms_of_their_own():
    values = normal(8_000)
    values[2_000:6_000, 0] += 1
    values[2_600:, 1] += 1
    values[4_000:, 1] += 1
    assert named(values) == [["x0"], ["x1"], ["x1"], ["x0"]]


def test_columns_that_move_together_are_one_episode_with_the_largest_first():
    values = normal(8_000, 5)
    values[4_050:] += [0.3, 1, 0, 3, 0.2]
    (names,) = named(values)
    assert names[:2] == ["x3", "x1"]
    assert "x2" not in names


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (lambda x: x + 5, "the average of 'x1' rose from 1,013 to 1,018."),
        (lambda x: 3 * x - 2 * 1013, "the typical distance of 'x1' from its median rose from 0.7"),
        (lambda x: x * np.nan, "the share of rows without 'x1' rose from 0.0% to 100.0%."),
    ],
)
def test_the_message_gives_the_change_in_the_columns_own_units(after, words):
    values = normal(5_000) + 1013
    values[3_000:, 1] = after(values[3_000:, 1])
    (alarm,) = Case(values).alarms()
    assert words in alarm.message


def test_a_new_category_is_named():
    values = default_rng(0).choice(list("abcdef"), (4_000, 2)).astype(object)
    values[3_000::4, 1] = "new"
    (alarm,) = Case(values).alarms()
    assert "the share of rows where 'x1' is 'new' rose from 0.0%" in alarm.message


def test_time_passing_and_many_rare_categories_are_no_move():
    rows = np.arange(8_000)
    dates = np.datetime_as_string(np.datetime64("2024-01-01T00:00") + rows)
    names = default_rng(0).zipf(1.3, len(rows)).astype(str)
    columns = rows * 1.0, 1.7e12 + 1e3 * rows, dates, names
    assert named(np.column_stack([column.astype(object) for column in columns])) == []


@pytest.mark.parametrize("phi", [0.9, 0.99, 0.999])
def test_autocorrelated_noise_is_quiet_until_it_jumps(phi):
    values = streams.autocorrelated(default_rng(2), (21_000, 20), phi)
    values[20_030:, 3] += 15
    assert named(values) == [["x3"]]


@pytest.mark.parametrize("season", streams.SEASONS)
@pytest.mark.parametrize("period", [24, 700, 4_000])
def test_seasons_are_quiet_after_their_third_cycle(season, period):
    alarms = Case(streams.seasonal(default_rng(3), 6 * period + 3_000, season, period)).alarms()
    assert [alarm for alarm in alarms if alarm.row >= 3 * period] == []


def test_a_counter_that_steps_falls_silent_but_its_reset_does_not():
    days = np.arange(16_000)[:, None] // 1_000 * 1.0
    days[15_000:] = 0
    assert [alarm.row // 1_000 for alarm in Case(days).alarms()] == [1, 2, 3, 15]


def test_a_habit_lapses_after_a_long_calm():
    values = normal(14_000, 1)
    values[1_000:2_000] += 3
    values[3_000:13_000] += 3
    assert [alarm.row // 1_000 for alarm in Case(values).alarms()] == [1, 2, 3, 13]


def test_wild_values_neither_raise_an_alarm_nor_hide_a_later_shift():
    values = normal(7_000)
    values[:150, 0] = -9_999
    values[777::1_000, 1] = 1e103
    values[:, 2] *= 1e100
    values[:, 3] *= 1e-100
    values[6_000:] += [1, 1, 1e100, 1e-100]
    (alarm,) = Case(values).alarms()
    assert alarm.row > 6_000
    assert sorted(alarm.features) == ["x0", "x1", "x2", "x3"]
