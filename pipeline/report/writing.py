"""Writes report.html from the files of a run, or of a comparison."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import groupby, starmap
from operator import itemgetter
from pathlib import Path

from pydantic_core import from_json

from driftline.report.attention import Peers
from driftline.report.history import FEWEST_SCORED, History, Limits, Record, by_attention
from driftline.report.overall import Overall
from driftline.report.page import render
from driftline.report.series import series_view
from driftline.report.verdict import winner

MOST_STREAMS = 2_000
MOST_MISTAKES = 1_000_000
POINTS, ALARMS, FORECASTS = 20_000, 10_000, 40_000
"""Shared among the streams, so that the file stays small however many there are."""


def write_report(out: Path) -> Path:
    """Write report.html in `out`, a folder that `evaluate` or `replay` filled, and return it."""
    summary = _summary(out)
    folders = [out / name for name in summary.get("compared", [])]
    runs = [_run(folder, _summary(folder)) for folder in folders] or [_run(out, summary)]
    if folders:
        runs[0]["winner"] = winner([run["summary"] for run in runs])
    (report := out / "report.html").write_bytes(render(runs))
    return report


def _summary(folder: Path) -> Record:
    return json.loads((folder / "summary.json").read_bytes(), parse_constant=lambda _: None)


def _run(folder: Path, summary: Record) -> Record:
    shown = min(max(summary["streams"], 1), MOST_STREAMS)
    limits = Limits(min(max(POINTS // shown, 20), 200), min(ALARMS // shown, 200), MOST_MISTAKES)
    peers, overall = Peers(summary.pop("by_stream").values(), FEWEST_SCORED), Overall()

    alarms = defaultdict[str, list[Record]](list)
    for alarm in _records(folder / "alarms.jsonl"):
        alarms[alarm["stream"]].append(alarm)
    forecasts = _records(path) if (path := folder / "series.jsonl").exists() else ()
    series = {
        name: series_view(list(records), alarms[name], FORECASTS // shown)
        for name, records in groupby(forecasts, itemgetter("stream"))
    }

    def view(history: History) -> Record:
        if history.name in summary["failed_streams"]:
            history.troubles.predicts = False  # Even if it failed within its last window.
        overall.add(history)
        return history.view(peers) | {"series": series.get(history.name)}

    views = nsmallest(MOST_STREAMS, map(view, _histories(folder, alarms, limits)), key=by_attention)
    added = {"overall": overall.view(), "streams": overall.streams, "made": round(time.time())}
    return {"summary": summary | added, "streams": views}


def _histories(folder: Path, alarms: dict[str, list[Record]], limits: Limits) -> Iterator[History]:
    """One stream at a time, since a run's files are ordered by stream."""
    refused = Counter(letter["stream"] for letter in _records(folder / "dead-letters.jsonl"))

    def history_of(name: str, records: Iterable[Record]) -> History:
        history = History(name, limits)
        for record in records:
            history.add_metrics(record)
        for alarm in alarms[name]:
            history.add_alarm(alarm)
        history.add_dead_letters(refused.pop(name, 0))
        return history

    yield from starmap(
        history_of, groupby(_records(folder / "metrics.jsonl"), itemgetter("stream"))
    )
    yield from [history_of(name, []) for name in list(refused)]


def _records(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        yield from map(from_json, lines)
