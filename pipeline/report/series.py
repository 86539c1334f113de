"""Which of a stream's series need attention, and each one's latest forecasts."""

from collections.abc import Iterable
from heapq import nsmallest

from driftline.records import SILENT_ALARM
from driftline.report.attention import WARNING, Concern, Peers, score_concerns
from driftline.report.history import Record, by_attention, shown
from driftline.report.timeline import rounded
from driftline.report.verdict import judge

FEWEST_SCORED = 12
"""A series has few rows, as 52 in a year of weeks."""
FEWEST_POINTS = 16
DRAWN = ("label", "forecast", "lower", "upper", "seasonal")


def series_view(records: list[Record], alarms: Iterable[Record], points: int) -> Record:
    """From a stream's lines of series.jsonl. Its charts have about `points` in all."""
    peers = Peers((record["so_far"] for record in records), FEWEST_SCORED)
    silent_at = {
        name: alarm["row"]
        for alarm in alarms
        if alarm["kind"] == SILENT_ALARM
        for name in alarm["series"]
    }
    lines = [_line(record, peers, silent_at.get(record["series"], -1)) for record in records]
    listed = nsmallest(max(points // FEWEST_POINTS, 1), lines, key=by_attention)
    each = max(points // len(listed), FEWEST_POINTS)
    return {
        "count": len(lines),
        "needy": sum(line["level"] > 0 for line in lines),
        "listed": [line | {"latest": _trace(line["latest"], each)} for line in listed],
    }


def _line(record: Record, peers: Peers, silent_at: int) -> Record:
    so_far, recent = record["so_far"], record["recent"]
    concerns = [*score_concerns(so_far, recent, record["lowest_mae"], FEWEST_SCORED)]
    concerns += peers.concerns(so_far, recent)
    if silent_at >= record["latest"]["row"][-1]:
        concerns.append(Concern(WARNING, 1, "Silent"))
    verdict = judge(so_far)
    return shown(max(concerns)._asdict()) | {
        "name": record["series"],
        "scored": so_far["scored"],
        "score": rounded(so_far["mae"]),
        "recent": rounded(recent["mae"]),
        "baseline": verdict and rounded(verdict.reference),
        "latest": record["latest"],
    }


def _trace(latest: Record, points: int) -> Record:
    """Its times are in seconds since 1970."""
    times = [None if time is None else round(time) for time in latest["time"][-points:]]
    return {"time": times} | {name: list(map(rounded, latest[name][-points:])) for name in DRAWN}
