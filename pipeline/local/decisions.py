"""The summary's flags, curve and importance, over all of a run's streams."""

from collections import Counter
from typing import Any

from driftline.monitoring.curve import merge_curves

Record = dict[str, Any]


class DecisionTotals:
    def __init__(self) -> None:
        self._latest: dict[str, Record] = {}
        self._importance: dict[str, dict[str, float]] = {}

    def add(self, stream: str, metrics: Record) -> None:
        self._latest[stream] = metrics
        if metrics["importance"]:
            self._importance[stream] = metrics["importance"]

    def summary(self) -> Record:
        """Streams that differ in their positive class have no curve in common."""
        latest = [metrics for _, metrics in sorted(self._latest.items())]
        so_far = (metrics["so_far"] for metrics in latest if metrics["curve"])
        positives = {(one if isinstance(one, dict) else vars(one))["positive"] for one in so_far}
        curves = [metrics["curve"] for metrics in latest] if len(positives) == 1 else []
        flagged = sum(metrics["flagged"] for metrics in latest)
        return {"flagged": flagged, "curve": merge_curves(curves), "importance": self._ranked()}

    def _ranked(self) -> dict[str, float]:
        """The streams count by their rows."""
        rows = {stream: self._latest[stream]["row"] + 1 for stream in self._importance}
        total, sums = sum(rows.values()), Counter[str]()
        for stream, sizes in sorted(self._importance.items()):
            sums.update({column: size * rows[stream] / total for column, size in sizes.items()})
        return dict(sums.most_common())
