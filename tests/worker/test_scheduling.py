"""The sizes of steps and the timing of snapshots, with no broker and no clock."""

from math import inf

from driftline.settings.worker import WorkerSettings
from driftline.worker.scheduling import SnapshotBudget, StepSize
from tests.worker.outside import make_rows
from tests.worker.partitions import Bench


def settled(seconds_a_row, streams=1, bytes_a_row=100, start=None):
    step = start or StepSize()
    for _ in range(20):
        step.adapt(step.rows, streams, step.rows * seconds_a_row, step.rows * bytes_a_row)
    return step


def test_a_step_takes_about_half_a_second_and_longer_with_many_streams():
    assert 0.25 <= settled(1e-3).rows * 1e-3 <= 1
    assert 2.5 <= settled(1e-3, streams=500).rows * 1e-3 <= 10
    assert settled(1).rows == 100


def test_quick_rows_are_bounded_by_their_number_and_by_their_output():
    assert settled(1e-7).rows == 5_000
    assert settled(1e-7, bytes_a_row=100_000).rows * 100_000 <= 64 * 2**20


def test_a_step_shrinks_at_once_and_does_not_grow_on_a_trickle():
    step = settled(1e-7)
    step.adapt(5_000, 1, seconds=10, output_bytes=0)
    assert step.rows == 250
    step.adapt(3, 1, seconds=0.001, output_bytes=0)
    assert step.rows == 250


def unsaved(*streams):
    """A partition where each stream has had 10 rows, and when the last of them changed."""
    bench = Bench()
    for stream in streams:
        bench.send(stream, [row for _, row in make_rows(10, streams=1)])
    return bench.partition, bench.partition.unsaved[streams[-1]].since


def test_the_longest_unsaved_stream_is_due_once_it_has_waited_and_is_paid_for():
    (first, _), (second, now) = unsaved("a", "b"), unsaved("c")
    budget, partitions = SnapshotBudget(WorkerSettings(snapshot_seconds=100)), [second, first]
    assert budget.next_due(partitions, now + 100) is None
    budget.earn(input_bytes=1_000)
    assert budget.next_due(partitions, now) is None
    assert budget.next_due(partitions, now + 100) == (first, "a")
    budget.spend(2_000 + 256 * 1024)
    budget.earn(seconds=1)
    assert budget.next_due(partitions, now + 100) is None
    budget.earn(seconds=0.1)
    assert budget.next_due(partitions, now + 100) == (first, "a")


def test_a_long_replay_or_a_hand_over_needs_no_budget_and_idle_time_saves_up_little():
    partition, now = unsaved("a", "b")
    assert SnapshotBudget(WorkerSettings(replay_rows=19)).next_due([partition], now)
    budget = SnapshotBudget(WorkerSettings(replay_rows=20))
    budget.earn(seconds=1e6)
    budget.spend(WorkerSettings.snapshot_bytes)
    assert budget.next_due([partition], now + 100) is None
    assert budget.next_due([partition], inf) == (partition, "a")
