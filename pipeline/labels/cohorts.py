"""Counts reported positives by the day of their rows, and finds a surge of them.

Counting by the day of the report would not do: reports come in batches, and a new pipeline's grow
for weeks. So the latest days' rows are compared with what rows of the same ages had had reported,
on each earlier day. The highest of those days is what is usual.
"""

from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

import numpy as np

from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

SPANS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96])
"""The rows of this many latest days are tested together. The spans also cut ages into bands."""
STARTS, AGES = np.concatenate([[0], SPANS[:-1]]), int(SPANS[-1])
PAST_DAYS = 63
WEEK, MONTH = 8, 32
"""So many earlier days are sure to include a weekly batch, and a monthly one."""
GAPS = np.minimum(SPANS // 2, 14)
"""The latest earlier days are left out, since a surge that builds slowly is in them already."""
FACTOR = 1.5
"""A smaller rise is no surge, however many rows show it."""
LONELY = 20
"""So many positives with no row among them move the day on by their own times."""


class Surge(NamedTuple):
    days: int
    rows: int
    positives: int
    usual: float


@dataclass
class Cohorts:
    day: float = stored("day", 0.0)
    """A day's length: in milliseconds, or in rows where there are no times."""
    first: int = stored("first", 0)
    today: int = stored("today", 0)
    rows: list[int] = stored("rows", list)
    positives: list[int] = stored("positives", list)
    """These two are by the rows' age in days."""
    reports: list[int] = stored("reports", list)
    """By how many days ago they came."""
    past: np.ndarray = stored("past", lambda: np.empty((0, len(SPANS)), np.float32))
    """[days since the first positive, latest first; bands]: the share of rows reported."""
    ahead: list[list[int]] = stored("ahead", list)
    """The days of the report and of the row, for each report that is ahead of the clock."""
    lonely: int = stored("lonely", 0)
    reported: int | None = stored("reported")
    pause: int = stored("pause", 0)
    """The day of the last report, and the most days from one to the next."""
    alarmed: int | None = stored("alarmed")
    """The day of the last surge."""

    @classmethod
    def starting(cls, day: float, time: float) -> "Cohorts":
        return cls(day, int(time // day), int(time // day), [0] * AGES, [0] * AGES, [0] * AGES)

    def add_row(self, now: float) -> None:
        if (day := int(now // self.day)) > self.today:
            self._go_to(day)
        self.lonely = 0
        self._count(self.rows, day)

    def add_positive(self, stamp: float, reported: float) -> None:
        days = [int(reported // self.day), int(stamp // self.day)]
        if self.reported is not None:
            self.pause = max(self.pause, self.today - self.reported)
        self.reported = self.today
        if days[0] <= self.today:
            self._count_positive(days[1])
            return
        self.ahead.append(days)
        self.lonely += 1
        if self.lonely >= LONELY:
            self.lonely = 0
            self._go_to(median_low(day for day, _ in self.ahead[-LONELY:]))

    def surge(self, threshold: float, share: float, has_times: bool) -> Surge | None:
        """The clearest, if it is `threshold` standard deviations above the usual.

        `share` is that of the positives among all rows so far.
        """
        if len(self.past) < WEEK:
            return None
        rows, found = _by_band(self.rows), _by_band(self.positives).cumsum()
        usual, rows = (self.past * rows).cumsum(1), rows.cumsum()
        is_known = ~np.isnan(usual) & (np.arange(len(usual))[:, None] >= GAPS)
        usual = np.where(is_known, usual, 0).max(0)
        if not has_times:  # Rows cannot be seen to age while labels come alone.
            usual = np.maximum(usual, share * rows)
        is_due = (is_known.sum(0) >= min(max(WEEK, self.pause + 1), MONTH)) & (
            found > FACTOR * usual
        )
        # Reports that only come sooner than before are no more in all.
        reports, mean = _by_band(self.reports).cumsum(), share * rows
        is_due &= (reports > FACTOR * mean) & (_deviations(reports, mean) >= threshold)
        if self.alarmed is not None:  # Until the last surge is among the earlier days.
            is_due &= self.today - self.alarmed >= SPANS + GAPS + WEEK
        scores = _deviations(found, usual)
        if not is_due[best := int((is_due * scores).argmax())] or scores[best] < threshold:
            return None
        self.alarmed = self.today
        return Surge(int(SPANS[best]), int(rows[best]), int(found[best]), float(usual[best]))

    def check(self) -> None:
        lengths = {len(self.rows), len(self.positives), len(self.reports)}
        if self.past.shape[1:] != SPANS.shape or lengths != {AGES if self.day else 0}:
            raise MisfitError("has counts of positives of the wrong shape")

    def _count(self, counts: list[int], day: int) -> None:
        if (age := max(self.today - day, 0)) < AGES:
            counts[age] += 1

    def _count_positive(self, day: int) -> None:
        self._count(self.positives, day)
        self.reports[0] += 1

    def _go_to(self, day: int) -> None:
        self.today = max(self.today, day - AGES - PAST_DAYS)
        while self.today < day:
            if len(self.past) or any(self.positives):
                shares = _by_band(self.positives) / np.maximum(_by_band(self.rows), 1)
                shares[self.today - self.first < SPANS] = np.nan
                self.past = np.vstack([shares, self.past[: PAST_DAYS - 1]], dtype=np.float32)
            self.today += 1
            for counts in self.rows, self.positives, self.reports:
                counts[:] = 0, *counts[:-1]
            for reported, of_row in self.ahead:
                if reported <= self.today:
                    self._count_positive(of_row)
            self.ahead = [days for days in self.ahead if days[0] > self.today]


def _deviations(counts: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Of Poisson counts above their means."""
    return 2 * (np.sqrt(counts) - np.sqrt(1 + means))


def _by_band(counts: list[int]) -> np.ndarray:
    return np.add.reduceat(np.array(counts, float), STARTS)
