"""What the top of the page says of all the streams together."""

from bisect import bisect
from collections import Counter, defaultdict
from math import isfinite

from driftline.report.history import MEASURES, History, Record, shown
from driftline.report.verdict import judge

TOGETHER_ROWS, FEWEST_TOGETHER = 300, 3
SHOWN_GROUPS, SHOWN_NAMES = 5, 5


class Overall:
    def __init__(self) -> None:
        self.streams = 0
        self._sums, self._rows = defaultdict[str, float](float), Counter[str]()
        self._counts = Counter[str]()
        self._positives: set[str] = set()
        self._halted: list[tuple[str, int, int]] = []
        self._alarms = defaultdict[str, list[tuple[int, str]]](list)

    def add(self, history: History) -> None:
        scores, self.streams = history.so_far, self.streams + 1
        for name in (*MEASURES, "pr_auc") if scores.get("scored") else ():
            if (value := scores[name]) is not None and isfinite(value):
                self._sums[name] += scores["scored"] * value * (value if name == "rmse" else 1)
                self._rows[name] += scores["scored"]
        self._counts.update({n: scores.get(n, 0) for n in ("scored", "positives", "found")})
        self._counts["waiting"] += history.labels.get("waiting", 0)
        if scores.get("positives"):
            self._positives.add(scores["positive"])
            self._counts["false"] += scores["false"]
        if (row := history.troubles.halted_at()) is not None:
            self._halted.append((history.name, row, history.row + 1))
        for alarm in history.alarms:
            self._alarms[alarm["kind"]].append((alarm["row"], history.name))

    def view(self) -> Record:
        scores: Record = {name: total / self._rows[name] for name, total in self._sums.items()}
        scores |= self._counts | ({"rmse": scores["rmse"] ** 0.5} if "rmse" in scores else {})
        if len(self._positives) == 1:
            scores["positive"] = min(self._positives)
        else:
            scores["positives"] = 0
        groups = [group for kind, alarms in self._alarms.items() for group in _groups(kind, alarms)]
        return shown(scores) | {
            "verdict": (verdict := judge(scores)) and shown(verdict._asdict()),
            "halted_count": len(self._halted),
            "halted": min(self._halted, default=None),
            "together": sorted(groups, key=lambda group: -group["count"])[:SHOWN_GROUPS],
        }


def _groups(kind: str, alarms: list[tuple[int, str]]) -> list[Record]:
    """Alarms of several streams at about the same row. The fullest stretch is taken out first."""
    alarms, groups = sorted(alarms), list[Record]()
    while alarms and len(groups) < SHOWN_GROUPS:
        rows = [row for row, _ in alarms]
        spans = (slice(n, bisect(rows, row + TOGETHER_ROWS)) for n, row in enumerate(rows))
        span = max(spans, key=lambda span: span.stop - span.start)
        if len(names := sorted({name for _, name in alarms[span]})) < FEWEST_TOGETHER:
            break
        group = {"kind": kind, "first": rows[span.start], "last": rows[span.stop - 1]}
        groups.append(group | {"count": len(names), "names": names[:SHOWN_NAMES]})
        del alarms[span]
    return groups
