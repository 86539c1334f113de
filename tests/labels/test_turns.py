import pytest

from driftline.labels.clock import DAY
from driftline.labels.turns import AT_ONCE, Turns

START, YEAR_2099 = 19_000 * DAY, 47_117 * DAY


def at_once(times):
    return [at for at, turn in enumerate(Turns(DAY).judge(times, True)) if turn == AT_ONCE]


@pytest.mark.parametrize("step", [1_000, 3 * DAY])
@pytest.mark.parametrize(("first", "length"), [(0, 1), (0, 40), (700, 1), (700, 400), (1_998, 1)])
def test_only_dates_that_are_too_late_go_at_once(step, first, length):
    times, run = [START + n * step for n in range(2_000)], range(first, first + length)
    assert at_once([YEAR_2099 if n in run else time for n, time in enumerate(times)]) == [*run]
    assert at_once([0 if n in run else time for n, time in enumerate(times)]) == []


def test_a_real_gap_is_followed_though_a_few_records_are_late():
    times = [START + n + 90 * DAY * (n >= 100) for n in range(200)]
    assert at_once([*times[:105], *times[90:93], *times[105:]]) == []


def test_a_leap_waits_to_see_what_is_behind_it():
    turns = Turns(DAY)
    assert turns.judge([START], is_all=True) == [START]
    assert turns.judge([START + 1, YEAR_2099], is_all=False) == [START + 1]
    assert turns.judge([YEAR_2099, START + 2], is_all=True) == [AT_ONCE, START + 2]
