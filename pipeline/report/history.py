"""What the page shows of one stream, gathered from its records in bounded memory."""

from collections import Counter, deque
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from driftline.records import CONFIDENCE_BINS, DATA_ALARM, MODEL_ALARM
from driftline.report.attention import Concern, Peers, error_of, score_concerns
from driftline.report.confusion import Confusion
from driftline.report.timeline import Timeline, rounded
from driftline.report.troubles import ALARMS, Troubles
from driftline.report.verdict import BASELINES, judge, measure_of, positives_in

Record = dict[str, Any]

MEASURES = (*BASELINES, *BASELINES["accuracy"], *BASELINES["mae"], "coverage", "rmse")
QUANTILES = ("q05", "q25", "q50", "q75", "q95")
EARLY_MEANS = ("mean_score", "flagged_share", "estimated_accuracy")
PROVISIONAL = ("provisional_precision", "provisional_recall")
MOST_COLUMNS = 2_000
SHOWN_COLUMNS, DESCRIBED_COLUMNS, SHOWN_SERIES = 12, 50, 8
RECENT_WINDOWS = 10
FEWEST_SCORED = 50


class Limits(NamedTuple):
    """How much is kept of each stream."""

    points: int
    alarms: int
    mistakes: int


class History:
    def __init__(self, name: str, limits: Limits) -> None:
        self.name, self.row = name, -1
        self.so_far: Record = {}
        self.labels: Record = {}
        self.alarms = deque[Record](maxlen=limits.alarms)
        self.alarm_counts = Counter[str]()
        self.troubles = Troubles()
        self.understood: Record = {}
        """Its `columns` and their `importance`, as a run's summary has them for all streams."""
        self._scores, self._gauges = Timeline(limits.points), Timeline(limits.points)
        self._early = Timeline(limits.points)
        self._confusion = Confusion(limits.mistakes)
        self._calibration = {
            part: [0.0] * CONFIDENCE_BINS for part in ("rows", "confidence", "right")
        }
        self._curve: Record = {}
        self._errors: Record | None = None
        self._lowest_error: float | None = None
        self._columns: dict[str, Record] = {}
        self._judged: tuple[Record, Concern] | None = None

    def add_metrics(self, record: Record) -> None:
        self._add_outstanding(record)
        self.row, self._curve, self._judged = record["row"], record["curve"], None
        self.so_far = record["so_far"] | _counts(record["so_far"], positives_in(self._curve))
        self.troubles.add_metrics(record)
        self._add_scores(record)
        self._gauges.add(self.row, 1, record["learner"])
        self._confusion.add(record["confusion"])
        for part, totals in self._calibration.items():
            if len(added := record["calibration"].get(part, ())) == CONFIDENCE_BINS:
                totals[:] = [a + b for a, b in zip(totals, added, strict=True)]
        if record["columns"]:
            columns = sorted(record["columns"], key=lambda column: column["trouble"] is None)
            self.understood["columns"] = {c["name"]: c for c in columns[:DESCRIBED_COLUMNS]}
        if record["importance"]:
            sizes = shown(record["importance"]).items()
            self.understood["importance"] = dict(islice(sizes, SHOWN_COLUMNS))

    def _add_scores(self, record: Record) -> None:
        scores = {name: record[name] for name in MEASURES if record[name] is not None}
        scores.update(zip(QUANTILES, record["error_quantiles"], strict=False))
        if "rmse" in scores:  # Squares are what can be averaged.
            scores["mse"] = scores["rmse"] * scores.pop("rmse")
        if "accuracy" in scores and (scored := record["scored"]):
            positives = sum(record["confusion"].get(record["positive"], {}).values())
            found = positives * (record["recall"] or 0)
            scores |= {"positives": positives / scored, "found": found / scored}
        self._scores.add(self.row, record["scored"], scores, record["time"])
        if record["error_quantiles"] and record["scored"] >= FEWEST_SCORED:
            self._errors = shown({name: scores.get(name) for name in QUANTILES})
            self._errors["scored"] = record["scored"]
        if self.so_far["scored"] >= 4 * FEWEST_SCORED and (error := error_of(self.so_far)):
            self._lowest_error = min(error, self._lowest_error or error)

    def _add_outstanding(self, record: Record) -> None:
        early = record["early"]
        self.labels |= {name: record[name] for name in ("waiting", "expired", "unmatched_labels")}
        self.labels |= {name: early[name] for name in PROVISIONAL}
        if record["row"] > self.row + 1:  # A file's last labels come at once, and seem quick.
            self.labels |= {name: early[name] for name in ("delay_days", "delay_rows")}
        means = {name: early[name] for name in EARLY_MEANS if early[name] is not None}
        self._early.add(record["row"], early["predicted"], means)

    def add_alarm(self, record: Record) -> None:
        kind, self._judged = record["kind"] if record["kind"] in ALARMS else MODEL_ALARM, None
        self.alarm_counts[kind] += 1
        alarm = {"row": record["row"], "kind": kind, "message": record["message"]}
        if series := record["series"]:
            alarm |= {"series": series[:SHOWN_SERIES], "series_count": len(series)}
        self.alarms.append(alarm)
        if record["kind"] == MODEL_ALARM:
            self.troubles.model_alarm_row = record["row"]
        for name in () if kind == DATA_ALARM else record["features"]:
            if name in self._columns or len(self._columns) < MOST_COLUMNS:
                column = self._columns.setdefault(name, {"name": name, "moved": 0, "effect": 0})
                column["effect" if kind == "concept" else "moved"] += 1
                column["row"] = record["row"]

    def add_dead_letters(self, count: int) -> None:
        self.troubles.dead_letters += count
        self._judged = None

    def line(self, peers: Peers) -> Record:
        """The stream's line in a list of streams."""
        if self._judged is None:
            recent = self._recent()
            own = score_concerns(self.so_far, recent, self._lowest_error, FEWEST_SCORED)
            self._judged = recent, max([*own, *self.troubles.concerns(self.alarms)])
        recent, worst = self._judged
        worst = max([worst, *peers.concerns(self.so_far, recent)])
        measure = measure_of(self.so_far).replace("pr_auc", "recall")
        return {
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

    def _recent(self) -> Record:
        scored, means = self._scores.recent(RECENT_WINDOWS)
        recent: Record = {name: mean for name, mean in means.items() if mean == mean}
        if "mse" in recent:
            recent["rmse"] = recent["mse"] ** 0.5
        if positives := round(scored * recent.pop("positives", 0)):
            found = scored * recent["found"]
            recent |= {"positives": positives, "found": found, "recall": found / positives}
        return recent | {"scored": scored}

    def view(self, peers: Peers, latest: bool = False) -> Record:
        """Its line and its charts. With `latest`, those over time have only the last windows."""
        columns = sorted(self._columns.values(), key=lambda c: -c["moved"] - c["effect"])
        line, verdict = self.line(peers), judge(self.so_far)
        is_rare = line["measure"] == "recall"
        unused = {"mse"} | (set() if is_rare else {"positives", "found"})
        scores: Record = self._scores.view(latest)
        scores["series"] = [pair for pair in scores["series"] if pair[0] not in unused]
        is_late = any(self.labels.get(name) for name in ("waiting", "expired", "delay_rows"))
        return line | {
            "so_far": shown(self.so_far),
            "verdict": verdict and shown(verdict._asdict()),
            "recent_rows": self._recent().get("positives" if is_rare else "scored"),
            "labels": shown(self.labels),
            "stalled": self.troubles.stalled,
            "early": self._early.view(latest) if is_late or not verdict else None,
            "scores": scores,
            "errors": self._errors,
            "curve": [
                [rounded(threshold), round(rows), round(rows * precision)]
                for threshold, rows, precision in zip(
                    *(self._curve.get(n, ()) for n in ("thresholds", "rows", "precision")),
                    strict=False,
                )
            ],
            "gauges": self._gauges.view(latest),
            "confusion": self._confusion.view(),
            "calibration": [
                [rounded(confidence / rows), rounded(right / rows), rounded(rows)]
                for rows, confidence, right in zip(*self._calibration.values(), strict=True)
                if rows > 0
            ],
            "alarms": list(self.alarms),
            "columns": columns[:SHOWN_COLUMNS],
            "column_count": len(columns),
        }


def _counts(so_far: Record, positives: int) -> Record:
    """With none found, precision does not tell how many flags were false."""
    found = round(positives * (so_far["recall"] or 0))
    false = round(found / so_far["precision"]) - found if so_far["precision"] else 0
    return {"positives": positives, "found": found, "false": false}


def shown(figures: Mapping[str, Any]) -> Record:
    """Rounded, and without those that do not apply."""
    return {
        name: rounded(value) if isinstance(value, float) else value
        for name, value in figures.items()
        if value is not None
    }


def by_attention(line: Record) -> tuple[Any, ...]:
    """A sort key that puts the stream in most need first."""
    return -line["level"], -line["size"], -line.get("alarm_count", 0), line["name"]
