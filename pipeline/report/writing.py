"""Writes report.html from the files of a run, or of a comparison."""

import json
from collections import defaultdict
from collections.abc import Iterator
from heapq import nsmallest
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from pydantic_core import from_json

from driftline.report.history import History, Limits, Record, by_attention
from driftline.report.page import render

MOST_STREAMS = 2_000
MOST_MISTAKES = 1_000_000
POINTS, ALARMS = 20_000, 10_000
"""Shared among the streams, so that the file stays small however many there are."""


def write_report(out: Path) -> Path:
    """Write report.html in `out`, a folder that `evaluate` or `replay` filled, and return it."""
    summary = _summary(out)
    if "compared" in summary:
        folders = [out / name for name in summary["compared"]]
        runs = [_run(folder, _summary(folder)) for folder in folders]
    else:
        runs = [_run(out, summary)]
    (report := out / "report.html").write_bytes(render(runs))
    return report


def _summary(folder: Path) -> Record:
    summary = json.loads((folder / "summary.json").read_bytes(), parse_constant=lambda _: None)
    return {name: value for name, value in summary.items() if name != "by_stream"}


def _run(folder: Path, summary: Record) -> Record:
    shown = min(max(summary["streams"], 1), MOST_STREAMS)
    limits = Limits(min(max(POINTS // shown, 20), 200), min(ALARMS // shown, 200), MOST_MISTAKES)
    views = (history.view() for history in _histories(folder, limits))
    return {"summary": summary, "streams": nsmallest(MOST_STREAMS, views, key=by_attention)}


def _histories(folder: Path, limits: Limits) -> Iterator[History]:
    """One stream at a time, since a run's files are ordered by stream."""
    alarms = defaultdict[str, list[Record]](list)
    for alarm in _records(folder / "alarms.jsonl"):
        alarms[alarm["stream"]].append(alarm)
    for name, records in groupby(_records(folder / "metrics.jsonl"), itemgetter("stream")):
        history = History(name, limits)
        for record in records:
            history.add_metrics(record)
        for alarm in alarms[name]:
            history.add_alarm(alarm)
        yield history


def _records(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        yield from map(from_json, lines)
