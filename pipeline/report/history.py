"""What the page shows of one stream, gathered from its records in bounded memory."""

from collections import Counter, deque
from typing import Any, NamedTuple

from driftline.records import CONFIDENCE_BINS
from driftline.report.attention import RECENT_WINDOWS, SCORES, concern
from driftline.report.confusion import Confusion
from driftline.report.timeline import Timeline, rounded

Record = dict[str, Any]

MEASURES = (*SCORES, *SCORES["accuracy"], *SCORES["mae"], "coverage")
QUANTILES = ("q05", "q25", "q50", "q75", "q95")
MOST_COLUMNS = 2_000
SHOWN_COLUMNS = 12


class Limits(NamedTuple):
    """How much is kept of each stream."""

    points: int
    alarms: int
    mistakes: int


class History:
    def __init__(self, name: str, limits: Limits) -> None:
        self.name, self.row = name, -1
        self.so_far: Record = {}
        self.alarm_counts = Counter[str]()
        self._labels: Record = {}
        self._scores, self._gauges = Timeline(limits.points), Timeline(limits.points)
        self._confusion = Confusion(limits.mistakes)
        self._calibration = {
            part: [0.0] * CONFIDENCE_BINS for part in ("rows", "confidence", "right")
        }
        self._alarms = deque[Record](maxlen=limits.alarms)
        self._columns: dict[str, Record] = {}
        self._line: Record | None = None

    def add_metrics(self, record: Record) -> None:
        self.row, self.so_far, self._line = record["row"], record["so_far"], None
        self._labels = {name: record[name] for name in ("waiting", "expired", "unmatched_labels")}
        scores = {name: record[name] for name in MEASURES if record[name] is not None}
        scores.update(zip(QUANTILES, record["error_quantiles"], strict=False))
        self._scores.add(self.row, record["scored"], scores)
        self._gauges.add(self.row, 1, record["learner"])
        self._confusion.add(record["confusion"])
        for part, totals in self._calibration.items():
            if len(added := record["calibration"].get(part, ())) == CONFIDENCE_BINS:
                totals[:] = [a + b for a, b in zip(totals, added, strict=True)]

    def add_alarm(self, record: Record) -> None:
        kind, self._line = record["kind"], None
        kind = "data" if kind in ("silent", "stuck") else kind
        self.alarm_counts[kind if kind in ("concept", "features", "data") else "model"] += 1
        self._alarms.append({name: record[name] for name in ("row", "kind", "message")})
        for name in () if kind == "data" else record["features"]:
            if name in self._columns or len(self._columns) < MOST_COLUMNS:
                column = self._columns.setdefault(name, {"name": name, "moved": 0, "effect": 0})
                column["effect" if kind == "concept" else "moved"] += 1
                column["row"] = record["row"]

    def line(self) -> Record:
        """The stream's line in a list of streams."""
        if self._line is None:
            scored, recent = self._scores.recent(RECENT_WINDOWS)
            worst = concern(self.row, scored, recent, self.so_far, self._alarms)
            measure = "accuracy" if self.so_far.get("mae") is None else "mae"
            self._line = {
                "name": self.name,
                "rows": self.row + 1,
                "measure": measure,
                "score": rounded(self.so_far.get(measure)),
                "recent": rounded(recent.get(measure)),
                "alarm_count": self.alarm_counts.total(),
                "level": worst.level,
                "size": rounded(worst.size) or 0,
                "reason": worst.reason,
            }
        return self._line

    def view(self, latest: bool = False) -> Record:
        """Its line and its charts. With `latest`, those over time have only the last windows."""
        columns = sorted(self._columns.values(), key=lambda c: -c["moved"] - c["effect"])
        return self.line() | {
            "so_far": {
                name: rounded(value) if isinstance(value, float) else value
                for name, value in self.so_far.items()
                if value is not None
            },
            "labels": self._labels,
            "scores": self._scores.view(latest),
            "gauges": self._gauges.view(latest),
            "confusion": self._confusion.view(),
            "calibration": [
                [rounded(confidence / rows), rounded(right / rows), rounded(rows)]
                for rows, confidence, right in zip(*self._calibration.values(), strict=True)
                if rows > 0
            ],
            "alarms": list(self._alarms),
            "columns": columns[:SHOWN_COLUMNS],
            "column_count": len(columns),
        }


def by_attention(line: Record) -> tuple[Any, ...]:
    """A sort key that puts the stream in most need first."""
    return -line["level"], -line["size"], -line["alarm_count"], line["name"]
