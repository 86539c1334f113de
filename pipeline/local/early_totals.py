"""Adds up the field `early` of a run's metrics."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from driftline.records import Early

Record = dict[str, Any]
MEANS = ("mean_score", "flagged_share", "estimated_accuracy")
DELAYS = ("delay_days", "delay_rows")
LATEST = (*DELAYS, "provisional_precision", "provisional_recall")
"""These are of a stream's past already, so only its last record counts."""


class EarlyTotals:
    """Each stream's are kept apart, so that the sums do not depend on how streams took turns."""

    def __init__(self) -> None:
        self._sums: dict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._scores: dict[int, int] = Counter()
        self._latest: dict[str, Record] = {}

    def add(self, stream: str, early: Record) -> None:
        sums, rows = self._sums[stream], early["predicted"]
        # A file's last labels come at once, with no rows among them, and seem quick.
        before = self._latest.get(stream, vars(Early()))
        self._latest[stream] = early if rows else early | {name: before[name] for name in DELAYS}
        sums["predicted"] += rows
        sums["labels"] += early["labels"]
        for name in MEANS:
            if early[name] is not None:
                sums[name] += early[name] * rows
                sums[f"{name} rows"] += rows
        for place, count in enumerate(early["scores"]):
            self._scores[place] += count

    def combined(self) -> Record:
        """The fields of `Early`, for the whole run. The last four are weighted by labels."""
        streams, early = sorted(self._sums), vars(Early(scores=list(self._scores.values())))

        def total(name: str) -> float:
            return sum(self._sums[stream][name] for stream in streams)

        early |= {name: int(total(name)) for name in ("predicted", "labels")}
        early |= {name: total(name) / rows for name in MEANS if (rows := total(f"{name} rows"))}
        for name in LATEST:
            if having := [s for s in streams if self._latest[s][name] not in (None, [])]:
                values = [self._latest[stream][name] for stream in having]
                weights = [self._sums[stream]["labels"] or 1 for stream in having]
                early[name] = np.average(values, 0, weights).tolist()
        return early
