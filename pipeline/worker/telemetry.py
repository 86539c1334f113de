"""The worker's Prometheus metrics. No label holds a user's name, so there are never many."""

from collections import defaultdict
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from driftline.kafka.counters import SKIPPED_RECORDS
from driftline.kafka.topics import OUTPUTS
from driftline.output import Output
from driftline.records import CONCEPT_ALARM, DATA_ALARM, MODEL_ALARM, SILENT_ALARM, STUCK_ALARM

Counts = defaultdict[tuple[str, str], float]
"""What a commit will add, by counter and label."""

ALARM_KINDS = (CONCEPT_ALARM, "features", MODEL_ALARM, DATA_ALARM, SILENT_ALARM, STUCK_ALARM)
COUNTERS = {
    "records": ("Records committed, by topic.", "topic", OUTPUTS),
    "alarms": ("Alarms committed.", "kind", ALARM_KINDS),
    "scored_rows": ("Predictions whose labels came.", "predictor", ("model", "last_label")),
    "error": ("Wrong classes, or absolute errors.", "predictor", ("model", "last_label")),
}
TOTALS = {
    "predicted_rows": "Rows that a model predicted.",
    "flagged_rows": "Rows that were flagged.",
    "estimated_errors": "The wrong classes that the chances imply. No label has checked them.",
    "labels": "Labels that came, with their rows or late.",
    "stalled_windows": "Metrics records of streams that should be learning and are not.",
}
"""Counters with no label. Their key in `Counts` has an empty one."""
COMMIT_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Telemetry:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(SKIPPED_RECORDS)
        own: dict[str, Any] = {"namespace": "driftline", "registry": self.registry}
        self._counters: dict[tuple[str, str], Counter] = {}
        for name, (about, label, values) in COUNTERS.items():
            counter = Counter(name, about, [label], **own)
            self._counters |= {(name, value): counter.labels(value) for value in values}
        self._counters |= {
            (name, ""): Counter(name, about, **own) for name, about in TOTALS.items()
        }
        self.retries = Counter("retries", "Returns to the last commit.", **own)
        self.commits = Histogram("commit_seconds", "Transactions.", buckets=COMMIT_BUCKETS, **own)
        self.state = Gauge("state", "1 for what the worker is doing.", ["state"], **own)
        self.lag = Gauge("lag_offsets", "Input not yet processed.", ["partition"], **own)
        self.streams = Gauge("streams", "This worker's streams.", ["set"], **own)

    def add(self, counts: Counts) -> None:
        for key, amount in counts.items():
            if key in self._counters:
                self._counters[key].inc(amount)


def count(output: Output, counts: Counts) -> None:
    for alarm in output.alarms:
        counts["alarms", alarm.kind] += 1
    for m in output.metrics:
        rows, accuracy = m.early.predicted, m.early.estimated_accuracy
        counts["predicted_rows", ""] += rows
        counts["flagged_rows", ""] += round(rows * (m.early.flagged_share or 0))
        counts["estimated_errors", ""] += 0 if accuracy is None else rows * max(1 - accuracy, 0)
        counts["labels", ""] += m.early.labels
        counts["stalled_windows", ""] += m.stalled is not None
        errors = (m.mae, m.last_label_mae)
        if m.accuracy is not None and m.last_label_accuracy is not None:
            errors = (1 - m.accuracy, 1 - m.last_label_accuracy)
        for predictor, error in zip(("model", "last_label"), errors, strict=True):
            if error is not None:
                counts["scored_rows", predictor] += m.scored
                counts["error", predictor] += error * m.scored
