"""What is wrong with a stream, apart from its scores."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from driftline.records import CONCEPT_ALARM, DATA_ALARM, MODEL_ALARM, SILENT_ALARM, STUCK_ALARM
from driftline.report.attention import FAILURE, NOTICE, WARNING, Concern

Record = Mapping[str, Any]

RECENT_ALARM_ROWS = 2_000
LEAST_PAUSE = 500
REFUSED_SHARE = 0.01
ALARMS = {
    MODEL_ALARM: (FAILURE, "The model failed"),
    DATA_ALARM: (WARNING, "Trouble with the data"),
    SILENT_ALARM: (WARNING, "A series went silent"),
    STUCK_ALARM: (WARNING, "A series got stuck"),
    CONCEPT_ALARM: (WARNING, "Recent concept drift"),
    "features": (NOTICE, "Recent feature drift"),
}
BROKEN = Concern(WARNING, 0.01, "A column is broken")
COLUMNS = {"leak": Concern(WARNING, 1, "A column gives the label away")}
COLUMNS |= {"vanished": BROKEN, "unreadable": BROKEN}


@dataclass
class Troubles:
    row: int = -1
    dead_letters: int = 0
    predicts: bool = True
    model_alarm_row: int | None = None
    stalled: str | None = None
    scored_row: int | None = None
    """The stream's row when something was last scored."""
    longest_pause: int = 0
    columns: set[Concern] = field(default_factory=set)

    def add_metrics(self, record: Record) -> None:
        if record["row"] > self.row:
            self.predicts = record["early"]["predicted"] > 0
        self.row, self.stalled = record["row"], record["stalled"]
        if record["scored"]:
            if self.scored_row is not None:
                self.longest_pause = max(self.longest_pause, self.row - self.scored_row)
            self.scored_row = self.row
        if columns := record["columns"]:
            self.columns = {COLUMNS[c["trouble"]] for c in columns if c["trouble"] in COLUMNS}
            # An empty or constant column has nothing to lose, and these have.
            if any(c["use"] == "unused" and c["kind"] in ("text", "id") for c in columns):
                self.columns.add(Concern(NOTICE, 0.01, "A column of text is unused"))

    def halted_at(self) -> int | None:
        """The row at which its model failed, if it has had none since."""
        return None if self.predicts else self.model_alarm_row

    def concerns(self, alarms: Iterable[Record]) -> Iterator[Concern]:
        yield from self.columns
        if (row := self.halted_at()) is not None:
            yield Concern(FAILURE, 1, f"The model failed at row {row:,}")
        if self.stalled:
            yield Concern(WARNING, 0.99, "Not learning")
        if self.dead_letters > REFUSED_SHARE * (sent := self.dead_letters + self.row + 1):
            share = self.dead_letters / sent
            yield Concern(WARNING, share, f"{share:.0%} of its rows are dead letters")
        if self.scored_row is None:
            if self.row >= 2 * LEAST_PAUSE - 1:
                yield Concern(NOTICE, 1, f"Nothing scored in {self.row + 1:,} rows")
        elif (pause := self.row - self.scored_row) >= max(LEAST_PAUSE, 3 * self.longest_pause):
            yield Concern(WARNING, 0.9, f"No label for {pause:,} rows")
        for alarm in alarms:
            if alarm["kind"] in ALARMS and alarm["row"] > self.row - RECENT_ALARM_ROWS:
                level, reason = ALARMS[alarm["kind"]]
                yield Concern(level, 0, reason)
