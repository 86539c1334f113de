import random

import pytest

from driftline.intake.feeds import Parcel
from driftline.intake.merge import MEMORY, Merge
from driftline.labels.clock import DAY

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
    merge, taken = Merge(partitions, patience=10, reach=DAY), []
    for _ in range(400):
        if unread[partition := rng.choice(partitions)]:
            merge.add(partition, parcel(unread[partition].pop(0)))
        else:
            merge.caught_up(partition)
        taken += merge.take(rng.randint(1, 9), now=0)
    assert [(parcel.time, partition) for partition, parcel in taken] == expected


def test_a_silent_partition_is_awaited_once_and_again_after_it_answers():
    merge = Merge([EVENTS, LABELS], patience=10, reach=DAY)
    merge.add(LABELS, parcel(1))
    merge.caught_up(LABELS)
    assert merge.take(9, now=100) == merge.take(9, now=109) == []
    assert times(merge.take(9, now=110)) == [1]
    merge.add(LABELS, parcel(2))
    assert times(merge.take(9, now=110)) == [2]
    merge.add(LABELS, parcel(5))
    merge.add(EVENTS, parcel(3))
    merge.caught_up(EVENTS)
    merge.add(EVENTS, parcel(4))
    assert merge.take(9, now=110) == []
    merge.caught_up(EVENTS)
    assert times(merge.take(1, now=111)) == [3]
    merge.add(EVENTS, parcel(4))
    assert times(merge.take(9, now=111)) == [4, 4]
    assert merge.take(9, now=112) == []


def test_a_partition_that_is_ahead_is_full_until_half_of_it_has_gone():
    merge = Merge([EVENTS, LABELS], patience=10, reach=DAY)
    merge.caught_up(EVENTS)
    for time in range(5):
        assert merge.full() == set()
        merge.add(LABELS, parcel(time, MEMORY // 9))
    for _ in range(3):
        assert merge.full() == {LABELS}
        merge.take(1, now=0)
    assert merge.full() == set()


@pytest.mark.parametrize("seed", range(3))
def test_wrong_dates_are_placed_alike_however_the_fetches_fall(seed):
    rng, count = random.Random(seed), 3_000
    wrong = {n: rng.choice([0, 50_000 * DAY]) for n in rng.sample(range(count), 60)}
    unread = {
        lane: [
            Parcel(n, wrong.get(n, 20_000 * DAY + n * 3_600_000), "", None, None)
            for n in range(count)
        ]
        for lane in (EVENTS, LABELS)
    }
    merge, taken = Merge(unread, patience=10, reach=DAY), []
    while len(taken) < 2 * count:
        lane, size = rng.choice([*unread]), rng.randint(1, 300)
        for fetched in unread[lane][:size]:
            merge.add(lane, fetched)
        del unread[lane][:size]
        if not unread[lane]:
            merge.caught_up(lane)
        taken += merge.take(rng.randint(1, 500), now=0)
    right = [(parcel.offset, lane) for lane, parcel in taken if parcel.offset not in wrong]
    assert right == sorted(right)
