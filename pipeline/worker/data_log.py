"""Logs what streams make of their columns, and their `data` alarms, without flooding the log."""

import logging
from collections import Counter, defaultdict

from driftline.output import Output
from driftline.records import DATA_ALARM, SETTLED_ROWS, Alarm, Column, Metrics

log = logging.getLogger(__name__)

MOST_STREAMS = 10
LISTED = 30
"""Columns of each kind."""
REPEATS = 3
"""Alarms about one column are logged this many times, and then the 10th, the 100th and so on."""
MOST_SUBJECTS = 100


class DataLog:
    def __init__(self) -> None:
        self._described: set[str] = set()
        self._alarms = Counter[str | None]()

    def add(self, stream: str, output: Output) -> None:
        for record in output.metrics:
            if record.columns and record.row >= SETTLED_ROWS - 1:
                self._describe(stream, record)
        for alarm in output.alarms:
            if alarm.kind == DATA_ALARM:
                self._warn(alarm)

    def _describe(self, stream: str, record: Metrics) -> None:
        if stream in self._described or len(self._described) == MOST_STREAMS:
            return
        self._described.add(stream)
        listed = _listed(record.columns)
        if record.respelt_labels:
            listed += f". It reads these labels as other spellings: {record.respelt_labels}"
        log.info("%r reads its columns as: %s.", stream, listed, extra={"event": "columns"})
        if len(self._described) == MOST_STREAMS:
            log.info("Further streams' columns are only in their metrics, as `columns`.")

    def _warn(self, alarm: Alarm) -> None:
        message, extra = alarm.message, {"event": "data alarm"}
        if alarm.features:
            subject: str | None = alarm.features[0]
            if subject not in self._alarms and len(self._alarms) >= MOST_SUBJECTS:
                subject = None
            self._alarms[subject] += 1
            if (count := self._alarms[subject]) > REPEATS:
                if str(count).rstrip("0") != "1":
                    return
                message += f" There have been {count:,} such alarms: see the alarms topic."
        log.warning("%r: %s", alarm.stream, message, extra=extra)


def _listed(columns: list[Column]) -> str:
    groups = defaultdict[str, list[str]](list)
    for column in columns:
        notes = "".join(f" ({note})" for note in (column.read_as, column.remark) if note)
        title = column.kind if column.use == column.kind else f"{column.kind} ({column.use})"
        groups[title].append(f"{column.name!r:.100}{notes}")
    parts = []
    for title, names in groups.items():
        more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
        parts.append(f"{title}: {', '.join(names[:LISTED])}{more}")
    return "; ".join(parts)
