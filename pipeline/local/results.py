"""Writes what a run made to its folder, and sums it up."""

import json
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from driftline.labels.classes import known_name
from driftline.local.decisions import DecisionTotals
from driftline.local.early_totals import EarlyTotals
from driftline.local.series_log import SeriesLog
from driftline.monitoring.quality.description import UNKNOWN
from driftline.monitoring.quality.merging import merge_columns
from driftline.output import Outcomes
from driftline.producers.sources import Source
from driftline.records import DATA_ALARM, MODEL_ALARM, Prediction
from driftline.settings.model import ModelSettings

Record = dict[str, Any]
KINDS = ("predictions", "metrics", "alarms", "dead-letters")
KIND_LISTS = {
    "number": "numeric_columns",
    **dict.fromkeys(("category", "id", "text"), "text_columns"),
    "date": "date_columns",
    UNKNOWN: "empty_columns",
}
QUOTED_SETTINGS = ("horizon", "threshold", "flag_rate")
AT_ONCE = (
    "Each label came with its row, so it counted from the very next row. If real labels come "
    "later, that flatters the scores: try --label-delay."
)

QuickPrediction = msgspec.defstruct(
    "Prediction", [(f.name, Any, None) for f in fields(Prediction)], gc=False
)
"""A `Prediction` that is made and written in C."""

_encoder = msgspec.json.Encoder()


class Results:
    """Each file is ordered by stream and row, so equal runs give equal files however they ran."""

    def __init__(self, out: Path, source: Source, settings: ModelSettings) -> None:
        out.mkdir(parents=True, exist_ok=True)
        self.out, self.source, self.settings = out, source, settings
        self.counts = Counter[str]()
        self._started = time.monotonic()
        self._spool = tempfile.TemporaryFile(dir=out)  # noqa: SIM115
        self._spans: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        self._measures: dict[str, Record] = {}
        self._columns: dict[str, list[Record]] = {}
        self._respelt: set[tuple[str, str]] = set()
        self._decisions = DecisionTotals()
        self._early = EarlyTotals()
        self._series = defaultdict[str, SeriesLog](SeriesLog)
        self._stalled: dict[str, str | None] = {}
        self._alarms = Counter[str]()
        self._first_reason: str | None = None
        self._model_alarms: dict[str, str] = {}
        self._data_alarms: dict[str, str] = {}
        self._predicts: dict[str, bool] = {}
        self._classes: set[str] = set()

    def add(self, kind: str, stream: str, records: Sequence[Any]) -> None:
        """Take a stream's next records, as dataclasses or dicts.

        A dead letter is `stream` and `reason`.
        """
        if not records:
            return
        lines = _encoder.encode_lines(records)
        self._spans[kind, stream].append((self._spool.tell(), self._spool.write(lines)))
        self.counts[kind] += len(records)
        for record in records if kind == "metrics" else ():
            self._add_description(stream, record if isinstance(record, dict) else vars(record))
        records = msgspec.to_builtins(records if kind == "alarms" else [records[0], records[-1]])
        if kind == "predictions":
            self._predicts[stream] = records[-1]["prediction"] is not None
            self._classes.update(records[-1]["probabilities"])
        elif kind == "metrics":
            self._measures[stream] = records[-1]["so_far"]
        elif kind == "alarms":
            self._alarms.update(record["kind"] for record in records)
            if messages := [r["message"] for r in records if r["kind"] == MODEL_ALARM]:
                self._model_alarms[stream] = messages[-1]
            if messages := [r["message"] for r in records if r["kind"] == DATA_ALARM]:
                self._data_alarms.setdefault(stream, messages[0])
        elif kind == "dead-letters":
            self._first_reason = self._first_reason or records[0]["reason"]

    def add_outcomes(self, stream: str, outcomes: list[Outcomes]) -> None:
        if outcomes:
            self._series[stream].add(outcomes)

    def _add_description(self, stream: str, metrics: Record) -> None:
        if metrics["columns"]:
            self._columns[stream] = msgspec.to_builtins(metrics["columns"])
        self._decisions.add(stream, metrics)
        self._respelt.update(metrics["respelt_labels"].items())
        early, self._stalled[stream] = metrics["early"], metrics["stalled"]
        self._early.add(stream, early if isinstance(early, dict) else early.__dict__)

    def finish(self) -> Record:
        """Write the files, and return the summary."""
        with self._spool:
            for kind in KINDS:
                self._write(kind)
        if self._series:
            with (self.out / "series.jsonl").open("wb") as file:
                for stream, log in sorted(self._series.items()):
                    file.writelines(_encoder.encode(one) + b"\n" for one in log.records(stream))
        columns = merge_columns(self._columns)
        summary = {
            "source": self.source.name,
            "read": self.source.read | _by_kind(self.source.features, columns),
            "columns": columns,
            "respelt_labels": dict(sorted(self._respelt)),
            "label_timing": AT_ONCE if self.source.labels_ride and self._measures else None,
            "model": self.settings.model,
            "task": self.settings.task,
            "settings": {name: getattr(self.settings, name) for name in QUOTED_SETTINGS},
            "rows": self.counts["predictions"],
            "streams": len(self._measures),
            **_combine(list(self._measures.values())),
            **self._decisions.summary(),
            "early": self._early.combined(),
            "stalled_streams": {name: why for name, why in sorted(self._stalled.items()) if why},
            "alarms": {"concept": 0, "features": 0} | dict(sorted(self._alarms.items())),
            "dead_letters": self.counts["dead-letters"],
            "first_dead_letter": self._first_reason,
            "failed_streams": {
                stream: message
                for stream, message in sorted(self._model_alarms.items())
                if not self._predicts.get(stream)
            },
            "untrained_streams": sum(
                not predicts and stream not in self._model_alarms
                for stream, predicts in self._predicts.items()
            ),
            "first_data_alarm": min(self._data_alarms.items(), default=(None, None))[1],
            "refusal": self._refusal(),
            "seconds": time.monotonic() - self._started,
            "by_stream": dict(sorted(self._measures.items())),
        }
        (self.out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
        return summary

    def _refusal(self) -> str | None:
        """Names a setting that only the whole run could show to be wrong."""
        positive, classes = self.settings.positive, self._classes
        if positive is None or not classes or known_name(positive, classes) in classes:
            return None
        if any(measures["recall"] is not None for measures in self._measures.values()):
            return None  # It came too late for a model to learn it.
        return (
            f"positive is {positive!r}, which is none of the classes: "
            f"{', '.join(map(repr, sorted(classes))):.300}."
        )

    def _write(self, kind: str) -> None:
        with (self.out / f"{kind}.jsonl").open("wb") as file:
            for key in sorted(key for key in self._spans if key[0] == kind):
                for start, size in self._spans[key]:
                    self._spool.seek(start)
                    file.write(self._spool.read(size))


def _by_kind(features: Sequence[str], columns: dict[str, Record]) -> dict[str, list[str]]:
    """The lists in `read`, in the source's order of columns."""
    lists = defaultdict(list)
    for name in dict.fromkeys([*features, *columns]):
        lists[KIND_LISTS[columns[name]["kind"] if name in columns else UNKNOWN]].append(name)
    return lists


def _combine(streams: list[Record]) -> Record:
    """The streams' measures, averaged by how many rows each scored."""
    if len(streams) == 1:
        return streams[0]
    combined: Record = {}
    for name in streams[0] if streams else ():
        having = [(s[name], s["scored"]) for s in streams if s[name] is not None and s["scored"]]
        if name == "positive":
            combined[name] = having[0][0] if len({value for value, _ in having}) == 1 else None
        elif having:
            power, rows = 2 if name == "rmse" else 1, sum(rows for _, rows in having)
            combined[name] = (sum(value**power * n for value, n in sorted(having)) / rows) ** (
                1 / power
            )
        else:
            combined[name] = None
    return combined | {"scored": sum(stream["scored"] for stream in streams)}
