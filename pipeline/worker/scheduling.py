"""How much a worker takes in one step, and when it can afford a snapshot. Neither needs Kafka."""

from collections.abc import Iterable
from math import inf

from driftline.settings.worker import WorkerSettings
from driftline.worker.partition_state import PartitionState

STEP_SECONDS = 0.5
"""A long fetch is cut into steps of about this length, so that it delays no commit or rebalance."""
STEP_SECONDS_PER_STREAM, LONGEST_STEP_SECONDS = 0.01, 10
"""Each stream in a step has a fixed cost, and may need loading, so many need a longer step."""
STEP_ROWS_PER_STREAM, STEP_OUTPUT_BYTES = 5_000, 32 * 2**20
"""These bound a step's memory, since a prediction among many classes is far larger than its row."""
FEWEST_STEP_ROWS = 100
SNAPSHOT_BYTES_PER_INPUT_BYTE = 2
SNAPSHOT_BYTES_PER_SECOND = 256 * 1024


class StepSize:
    """The rows for a step, adapted to what the last one cost."""

    def __init__(self) -> None:
        self.rows = FEWEST_STEP_ROWS

    def adapt(self, rows: int, streams: int, seconds: float, output_bytes: int) -> None:
        aim = min(max(STEP_SECONDS, streams * STEP_SECONDS_PER_STREAM), LONGEST_STEP_SECONDS)
        load = max(seconds / aim, output_bytes / STEP_OUTPUT_BYTES)
        if load > 2:
            self.rows = max(FEWEST_STEP_ROWS, int(min(self.rows, rows) / load))
        elif load < 1 and rows >= self.rows:
            most = max(streams * STEP_ROWS_PER_STREAM, self.rows)
            self.rows = min(self.rows * (4 if 4 * load < 1 else 2), most)


class SnapshotBudget:
    """Input and time pay for snapshots, so that the changelog grows no faster than they do."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings, self._bytes = settings, 0.0

    def earn(self, input_bytes: int = 0, seconds: float = 0) -> None:
        """No more is saved up than one commit may hold."""
        earned = input_bytes * SNAPSHOT_BYTES_PER_INPUT_BYTE + seconds * SNAPSHOT_BYTES_PER_SECOND
        self._bytes = min(self._bytes + earned, self._settings.snapshot_bytes)

    def spend(self, size: int) -> None:
        self._bytes -= size

    def clear(self) -> None:
        self._bytes = 0

    def next_due[P: PartitionState](
        self, partitions: Iterable[P], now: float
    ) -> tuple[P, str] | None:
        """The stream that has been unsaved longest, if it is paid for or its replay is too long.

        If `now` is infinite, as at a hand-over, every unsaved stream is due.
        """
        due, settings = [], self._settings
        for partition in partitions:
            if (stream := next(iter(partition.unsaved), None)) is not None:
                first_offset, since, _ = partition.unsaved[stream]
                is_overdue = partition.position - first_offset > settings.replay_rows
                is_paid = self._bytes > 0 and since <= now - settings.snapshot_seconds
                if is_overdue or is_paid or now == inf:
                    due.append((since, partition, stream))
        return min(due, key=lambda entry: entry[0])[1:] if due else None
