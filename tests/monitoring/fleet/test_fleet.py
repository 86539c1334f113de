"""Series that are silent or stuck are named, and a shift of the fleet is one alarm."""

import numpy as np
import pytest

from driftline.records import RESET, Row
from tests.streams import new_stream, restored

HOUR, MONDAY = 3_600_000, 1_704_067_200_000
HOURS = np.arange(576)[:, None]
IS_NIGHT, IS_WEEKEND = HOURS % 24 < 10, HOURS // 24 % 7 >= 5


def sales(shops, seed=0):
    """[hours, shops], with a daily rhythm."""
    random = np.random.default_rng(seed)
    rhythm = 1 + 0.4 * np.sin(2 * np.pi * HOURS / 24 + random.normal(0, 0.3, shops))
    noise = random.normal(1, 0.1, (len(HOURS), shops))
    return (random.lognormal(4, 0.7, shops) * rhythm * noise).round(1)


def rows_of(values, has_times=True):
    """There is no row for NaN."""
    return [
        Row(None, {"shop": f"s{shop}"}, value, MONDAY + hour * HOUR if has_times else None)
        for hour, line in enumerate(values.tolist())
        for shop, value in enumerate(line)
        if value == value
    ]


def fleet(**settings):
    return new_stream(task="regression", horizon=1, series="shop", **settings)


def alarms(values, has_times=True, **settings):
    """The hour, kind and series of each."""
    hours, found = (
        (values == values).nonzero()[0],
        fleet(**settings).consume(rows_of(values, has_times)),
    )
    return [(hours[alarm.row], alarm.kind, alarm.series) for alarm in found.alarms]


def troubled(shops):
    values = sales(shops)
    values[400:] *= 1.5
    values[300:, 1], values[350:, 2] = np.nan, values[350, 2]
    return values


def test_of_100_shops_the_silent_and_the_stuck_are_named_and_the_rise_is_one_alarm():
    silent, stuck, rise = alarms(troubled(100), model="committee")
    assert silent[1:] == ("silent", ["s1"]) and 300 < silent[0] < 324
    assert stuck[1:] == ("stuck", ["s2"]) and 350 < stuck[0] < 374
    assert rise[1] == "concept" and 400 < rise[0] < 424
    assert set(rise[2]) == {f"s{shop}" for shop in range(100)} - {"s1", "s2"}


def test_rows_without_times_are_steps():
    found = alarms(troubled(10), has_times=False)
    assert [kind for _, kind, _ in found] == ["silent", "stuck", "concept"]


@pytest.mark.parametrize("closed", [np.nan, 0])
def test_shops_that_close_at_night_or_at_weekends_raise_nothing(closed):
    values = sales(8)
    for shops, when in (slice(0, 3), IS_NIGHT), (slice(2, 5), IS_WEEKEND):
        values[when[:, 0], shops] = closed
    assert alarms(values) == []


def test_series_that_are_mostly_zero_raise_nothing_and_a_busy_one_that_falls_to_zero_is_stuck():
    random = np.random.default_rng(0)
    values = random.poisson([30, *np.geomspace(0.01, 1, 11)], (576, 12)).astype(float)
    values[400:, 0] = 0
    [(hour, *named)] = alarms(values)
    assert named == ["stuck", ["s0"]] and hour < 424


@pytest.mark.parametrize("paused", [np.nan, 0])
def test_a_fleet_that_pauses_is_neither_silent_nor_stuck(paused):
    values = sales(6)
    values[300:400] = paused
    assert not {kind for _, kind, _ in alarms(values)} & {"silent", "stuck"}


def test_series_that_go_silent_together_are_one_alarm_and_can_be_named_again():
    values = sales(10)
    values[250:300, 3:6] = values[450:, 3:6] = np.nan
    assert [alarm[1:] for alarm in alarms(values)] == [("silent", ["s3", "s4", "s5"])] * 2


def test_series_that_come_one_after_another_and_wrong_dates_raise_nothing():
    rows = rows_of(sales(5))
    for row in rows[500::301]:
        row.time += 400 * 24 * HOUR
    for order in rows, sorted(rows_of(sales(5), False), key=lambda row: row.features["shop"]):
        assert not {a.kind for a in fleet().consume(order).alarms} & {"silent", "stuck", "concept"}


def test_the_alarms_are_the_same_through_batches_and_restarts():
    rows, stream, found = (
        [*rows_of(troubled(8)), Row(command=RESET), *rows_of(sales(3))],
        fleet(),
        [],
    )
    for start in range(0, len(rows), 333):
        found += (stream := restored(stream)).consume(rows[start : start + 333]).alarms
    assert found == fleet().consume(rows).alarms and len(found) >= 3
