"""What the join notes of the rows and late labels that pass through it, for monitoring."""

from dataclasses import dataclass
from math import ceil, isnan, log2

from driftline.labels.clock import DAY
from driftline.labels.cohorts import WEEK, Cohorts
from driftline.storage.fields import stored

QUANTILES = (0.5, 0.9)
BINS_PER_DOUBLING = 8
ROWS_A_DAY = 1_000
"""In a stream with no times."""
REMEMBERED = 20_000
"""When this many delays have been counted, their weights are halved, so that new ones prevail."""


@dataclass
class Delays:
    bins: dict[str, list[float]] = stored("bins", dict)
    """Each bin's weight, and the weighted sum of its delays."""
    weight: float = stored("weight", 0.0)

    def add(self, delay: float) -> None:
        bin = self.bins.setdefault(str(ceil(BINS_PER_DOUBLING * log2(1 + delay))), [0.0, 0.0])
        bin[0], bin[1], self.weight = bin[0] + 1, bin[1] + delay, self.weight + 1
        if self.weight >= REMEMBERED:
            self.bins = {key: [n / 2, total / 2] for key, (n, total) in self.bins.items() if n >= 1}
            self.weight = sum(self.bins[key][0] for key in sorted(self.bins))

    def quantiles(self, unit: float = 1) -> list[float]:
        """Each is the mean of the bin in which it lies. There are none before any delay."""
        found, seen = list[float](), 0.0
        for key in sorted(self.bins, key=int):
            weight, total = self.bins[key]
            seen += weight
            while len(found) < len(QUANTILES) and seen >= QUANTILES[len(found)] * self.weight:
                found.append(total / weight / unit)
        return found


@dataclass
class Traffic:
    """Its counts leave out repeats."""

    rows: int = stored("rows", 0)
    anonymous: int = stored("anonymous", 0)
    """The rows that had neither an id nor a label."""
    labels: int = stored("labels", 0)
    """That came with their rows."""
    late_labels: int = stored("late_labels", 0)
    matched: int = stored("matched", 0)
    """The late labels that have found their rows."""
    positives: int = stored("positives", 0)
    """The rows whose label was not default_label."""
    now: float | None = stored("now")
    """The clock, as a stamp."""
    times: Delays = stored("times", Delays)
    """In milliseconds."""
    lags: Delays = stored("lags", Delays)
    """In rows that began to wait."""
    cohorts: Cohorts = stored("cohorts", Cohorts)

    def add_to_cohort(self, now: float, ticket: int, wait_days: float) -> None:
        """A row that may yet be reported. Where rows wait less than a week, days are shorter."""
        day, time = (ROWS_A_DAY, ticket) if isnan(now) else (min(wait_days / WEEK, 1) * DAY, now)
        if day != self.cohorts.day:
            self.cohorts = Cohorts.starting(day, time)
        self.cohorts.add_row(time)

    def add_positive(self, stamp: float, delay: float, ticket: int) -> None:
        self.positives += 1
        if self.cohorts.day == ROWS_A_DAY:
            self.cohorts.add_positive(ticket, ticket)
        elif self.cohorts.day and not isnan(stamp):
            self.cohorts.add_positive(stamp, stamp + delay)

    def add_match(self, stamp: float, time: float, now: float, lag: int, longest: float) -> float:
        """Gives the delay from a row's stamp to its label's time, or to the clock's if no row can
        wait until that time. It is NaN if the row has no time."""
        self.matched += 1
        self.lags.add(lag)
        if isnan(stamp):
            return stamp
        self.times.add(
            delay := time - stamp if 0 <= time - stamp <= longest else max(now - stamp, 0)
        )
        return delay
