"""False alarms and delays of the alarms for a surge of positives, and for a stream that stalls.

python -m benchmarks.late_alarms [SEEDS]
"""

import sys
from statistics import median

from benchmarks.reports import START, records, reports
from driftline.labels.clock import DAY
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps

RHYTHMS = {"one by one": 0, "daily": 1, "weekly": 7, "monthly": 30}
CHANGE = 70
"""The day on which the rate rises, or the reports stop."""


def alarm_days(rows: list[Row]) -> list[list[float]]:
    """Of the surges, and of the stalls."""
    days = [((row.time or 0) - START) / DAY for row in rows if row.features]
    steps = Steps(ModelSettings(default_label="fine", window=10_000))
    alarms = Stream("payments", steps, {}).consume(rows).alarms
    return [[days[a.row] for a in alarms if word in a.message] for word in ("surged", "learning")]


def delay(runs: list[list[float]]) -> str:
    found = [days[0] - CHANGE for days in runs if days and days[0] > CHANGE]
    return f"{len(found)}, in {median(found):.1f} days" if found else "0"


def main(seeds: int) -> None:
    for name, batch in RHYTHMS.items():
        made = [reports(seed, days=120, rate=0.05, batch=batch) for seed in range(seeds)]
        cells = [name, sum(len(days) for run in made for days in alarm_days(records(*run)))]
        for factor in 2, 5:
            surge = CHANGE, 120, factor
            runs = (reports(s, days=120, rate=0.05, batch=batch, surge=surge) for s in range(seeds))
            cells.append(delay([alarm_days(records(*run))[0] for run in runs]))
        cut = (records(day, fraud & (reported < CHANGE), reported) for day, fraud, reported in made)
        cells.append(delay([alarm_days(rows)[1] for rows in cut]))
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
