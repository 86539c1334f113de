"""Sends labels ahead of their rows where history was loaded in bulk without `labels_time`.

Those labels' Kafka timestamps say only when they were loaded. Merged by them, every row would
expire before its label was read. A label that is early waits for its row instead.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from math import inf
from statistics import median_low

from driftline.intake.feeds import Parcel
from driftline.labels.clock import DAY, reach
from driftline.labels.join import EARLY_LABELS

LEAD = EARLY_LABELS // 2
"""How far labels run ahead. A restart forgets them, and a stream has room for as many again."""
SAMPLE = 200
WARNING = (
    "The rows were loaded long after their event times, and the labels have no time but that of "
    "their loading. So these labels are sent ahead of their rows, and are learned as if they had "
    "been known at once. That flatters this history's predictions and metrics. Set labels_time to "
    "the field that says when a label became known."
)


class HeadStart:
    def __init__(self, rows_topic: str, labels_topic: str, wait_days: float) -> None:
        self.rows_topic, self.labels_topic = rows_topic, labels_topic
        self._wait, self._reach = wait_days * DAY, reach(wait_days)
        self._after = inf
        """Labels stamped later than this go ahead."""
        self._numbers: dict[tuple[bytes | None, str | None], int] = {}
        """Of the labels that went ahead and have not met their rows, by stream and id."""
        self._met = deque([0] * SAMPLE, SAMPLE)
        self._limit = self.sent = 0

    def look(self, partitions: Iterable[Sequence[Parcel]]) -> None:
        """Decide from the rows that are next. Most must agree, since a date can be wrong."""
        self._after, self._limit = inf, median_low(self._met) + LEAD
        for parcels in partitions:
            rows = [row for row in parcels if row.id is not None and row.timestamp is not None]
            lags = [(row.timestamp or 0) - row.time for row in rows[:: len(rows) // SAMPLE + 1]]
            if lags and (lag := median_low(lags)) > self._reach:
                first = sorted(row.time for row in rows[:SAMPLE])
                # A label whose timestamp is nearer to the rows' own times has a true one.
                margin = max(self._wait - self._reach, lag / 2)
                self._after = min(self._after, first[len(first) // 10] + margin)

    def lets_ahead(self, label: Parcel) -> bool:
        return label.time > self._after and self.sent < self._limit

    def note_label(self, label: Parcel) -> None:
        """One that goes ahead."""
        self._numbers[label.key, label.id] = self.sent = self.sent + 1
        if len(self._numbers) > 2 * EARLY_LABELS:  # The older half will never meet theirs.
            self._numbers = dict(list(self._numbers.items())[EARLY_LABELS:])

    def note_row(self, row: Parcel) -> None:
        if self._numbers and (number := self._numbers.pop((row.key, row.id), None)):
            self._met.append(number)
