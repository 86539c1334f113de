import random

import pytest

from driftline.intake.feeds import Parcel
from driftline.intake.merge import MEMORY, Merge

EVENTS, LABELS = ("events", 0), ("labels", 0)


def parcel(time, size=0):
    return Parcel(0, time, "rows", None, bytes(size))


def times(taken):
    return [parcel.time for _, parcel in taken]


@pytest.mark.parametrize("seed", range(10))
def test_the_order_is_by_time_however_the_fetches_fall(seed):
    rng, partitions = random.Random(seed), [EVENTS, ("events", 1), LABELS]
    unread = {partition: sorted(rng.choices(range(50), k=40)) for partition in partitions}
    expected = sorted((time, partition) for partition in partitions for time in unread[partition])
    merge, taken = Merge(partitions, patience=10), []
    for _ in range(400):
        if unread[partition := rng.choice(partitions)]:
            merge.add(partition, parcel(unread[partition].pop(0)))
        else:
            merge.caught_up(partition)
        taken += merge.take(rng.randint(1, 9), now=0)
    assert [(parcel.time, partition) for partition, parcel in taken] == expected


def test_a_silent_partition_is_awaited_once_and_again_after_it_answers():
    merge = Merge([EVENTS, LABELS], patience=10)
    merge.add(LABELS, parcel(1))
    assert merge.take(9, now=100) == merge.take(9, now=109) == []
    assert times(merge.take(9, now=110)) == [1]
    merge.add(LABELS, parcel(2))
    assert times(merge.take(9, now=110)) == [2]
    merge.add(LABELS, parcel(5))
    merge.add(EVENTS, parcel(3))
    assert times(merge.take(9, now=111)) == [3]
    assert merge.take(9, now=112) == []


def test_a_partition_that_is_ahead_is_full_until_half_of_it_has_gone():
    merge = Merge([EVENTS, LABELS], patience=10)
    merge.caught_up(EVENTS)
    for time in range(5):
        assert merge.full() == set()
        merge.add(LABELS, parcel(time, MEMORY // 9))
    for _ in range(3):
        assert merge.full() == {LABELS}
        merge.take(1, now=0)
    assert merge.full() == set()
