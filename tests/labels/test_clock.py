import numpy as np
import pytest

from driftline.labels.clock import DAY, Clock
from driftline.records import REPORT, Row
from tests.labels.fraud import START
from tests.streams import new_stream

HOURLY = START + np.arange(3_000) * DAY // 24
YEAR_2099 = 4_070_908_800_000


def ticks(times):
    return Clock().tick(np.array(times), wait_days=30)


@pytest.mark.parametrize("run", [1, 2, 150])
@pytest.mark.parametrize("error", [YEAR_2099 - START, -START, 365 * DAY, -30 * DAY])
def test_wrong_dates_take_the_clocks_time_and_leave_it_alone(error, run):
    times = HOURLY.copy()
    times[1_000 : 1_000 + run] += error
    found = ticks(times)
    assert set(found.times[1_000 : 1_000 + run]) == {found.nows[999]}
    assert (found.times[1_000 + run :] == HOURLY[1_000 + run :]).all()
    assert found.nows[-1] == ticks(HOURLY).nows[-1] and found.wrong[-1] == run


@pytest.mark.parametrize("first", [0, YEAR_2099])
def test_a_wrong_first_date_is_outvoted(first):
    assert (ticks([first, *HOURLY]).times[3:] == HOURLY[2:]).all()


def test_a_gap_of_months_is_followed_and_is_not_called_wrong():
    times = HOURLY + 200 * DAY * (np.arange(3_000) >= 2_000)
    found = ticks(times)
    assert (found.times[2_200:] == times[2_200:]).all() and not found.wrong[-1]


@pytest.mark.parametrize(("step", "together"), [(7, 500), (31, 1), (365, 1)])
def test_rows_that_are_always_far_apart_keep_their_times(step, together):
    times = START + np.arange(40).repeat(together) * step * DAY
    assert (ticks(times).times == times).all()


def test_a_far_date_that_outlasts_all_doubt_adds_no_time_and_is_left_again():
    found = ticks([*HOURLY[:500], *[YEAR_2099] * 1_000, *HOURLY[1_500:]])
    assert found.times[1_499] == YEAR_2099 and found.times[-1] == HOURLY[-1]
    assert np.diff(found.nows).min() >= 0 and np.diff(found.nows).max() < DAY


def waiting_rows(times):
    return [Row(str(n), {"a": 1.0}, time=time) for n, time in enumerate(times.tolist())]


def test_rows_dated_2099_expire_nothing_and_raise_an_alarm():
    times = HOURLY.copy()
    times[[1_000, 1_001]] = YEAR_2099
    clean, spoiled = (new_stream(wait_days=30).consume(waiting_rows(t)) for t in (HOURLY, times))
    differences = [
        a.expired - b.expired for a, b in zip(clean.metrics, spoiled.metrics, strict=True)
    ]
    assert max(map(abs, differences)) <= 2 and clean.metrics[-1].expired > 2_000
    (alarm,) = (alarm for alarm in spoiled.alarms if "event time" in alarm.message)
    assert (alarm.kind, alarm.row, spoiled.metrics[-1].wrong_times) == ("data", 1_099, 2)


def test_metrics_have_the_time_of_the_latest_row():
    rows = [*waiting_rows(HOURLY[:250]), Row("0", None, "a", YEAR_2099), Row(command=REPORT)]
    assert [m.time for m in new_stream().consume(rows).metrics] == [*HOURLY[[99, 199, 249]]]
    assert new_stream().consume([Row(None, {"a": 1.0})] * 100).metrics[0].time is None


def test_after_a_gap_the_rows_before_it_expire_and_those_that_proved_it_wait():
    times = (HOURLY + 200 * DAY * (np.arange(3_000) >= 2_000))[:2_300]
    output = new_stream(wait_days=30).consume([*waiting_rows(times), Row(command=REPORT)])
    assert (output.metrics[-1].expired, output.metrics[-1].waiting) == (2_000, 300)
