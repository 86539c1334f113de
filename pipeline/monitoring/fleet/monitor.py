"""Makes the alarms about a forecast's series, and words them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from math import log, nan

import numpy as np

from driftline.monitoring.fleet import runs
from driftline.monitoring.fleet.shift import LAGS, SPANS, Shifts
from driftline.records import CONCEPT_ALARM, SILENT_ALARM, STUCK_ALARM, Alarm
from driftline.series.layout import ENTRY
from driftline.series.store import SeriesStore
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

NAMED, MOST_LISTED = 3, 100_000
"""A message names this many series. The list has this many characters at most, to fit a record."""


@dataclass
class FleetState:
    table: np.ndarray = stored("table", lambda: np.empty((0, runs.FIELDS)))
    """A series has the same entry as in the `SeriesStore`."""
    totals: np.ndarray = stored("totals", lambda: np.zeros(runs.TOTALS))
    shifts: Shifts = stored("shifts", Shifts)

    def check(self) -> None:
        shapes = self.table.shape[1:], self.totals.shape, self.shifts.largest.shape
        if shapes != ((runs.FIELDS,), (runs.TOTALS,), (SPANS, LAGS)):
            raise MisfitError("has a fleet's alarms of the wrong shape")


class FleetMonitor:
    def __init__(self, state: FleetState, stream: str, settings: ModelSettings) -> None:
        self.state, self._stream, self._settings = state, stream, settings

    def follow(
        self, store: SeriesStore, found: np.ndarray, values: np.ndarray, first: int
    ) -> Iterator[Alarm]:
        """Take a step's rows, from the row `first` on, with what their series found for them."""
        state, done = self.state, 0
        if len(state.table) <= found[:, ENTRY].max():
            blank = np.zeros((len(store.records) - len(state.table), runs.FIELDS))
            blank[:, [runs.TIME, runs.VALUE]] = nan
            state.table = np.vstack([state.table, blank])
        log_rate = log(self._settings.false_alarms / 4e6)
        while done < len(values):
            done += (
                runs.follow(state.table, state.totals, found[done:], values[done:], log_rate) + 1
            )
            if done <= len(values):
                yield from self._due(store, first + done - 1)

    def close_block(self, store: SeriesStore, row: int) -> Iterator[Alarm]:
        """Look for a shift, if the fleet has made a step since the last look."""
        state, rounds = self.state, int(self.state.totals[runs.ROUNDS])
        if rounds <= state.shifts.rounds or not self._settings.series:
            return
        table = state.table.T
        is_recent = (
            state.totals[runs.CLOCK] - table[runs.SEEN] < runs.LEAST_MISSED * table[runs.STEP]
        )
        entries = (is_recent & (table[runs.STUCK] == runs.FINE)).nonzero()[0]
        if not len(entries):
            return
        shift = state.shifts.check(store, entries, rounds, table[runs.AGE].max())
        if shift is not None and len(shift.entries):
            before, after = (total / len(shift.entries) for total in (shift.before, shift.after))
            message = (
                f"The fleet has shifted: {len(shift.entries):,} of its {len(store.names):,} series "
                f"{'rose' if after > before else 'fell'}, on average from {before:.4g} to "
                f"{after:.4g}."
            )
            names = [store.names[entry] for entry in shift.entries.tolist()]
            label = [self._settings.label or "label"]
            yield Alarm(self._stream, row, CONCEPT_ALARM, label, message, _listed(names))

    def _due(self, store: SeriesStore, row: int) -> Iterator[Alarm]:
        table, clock = self.state.table, self.state.totals[runs.CLOCK]
        for kind, field in (SILENT_ALARM, runs.SILENT), (STUCK_ALARM, runs.STUCK):
            if not (entries := (table[:, field] == runs.DUE).nonzero()[0].tolist()):
                continue
            table[entries, field], own = runs.SAID, table[entries[0]]
            names = [store.names[entry] for entry in entries] if self._settings.series else []
            who, are = "The series" + "".join(f" {name!r:.100}" for name in names[:1]), "is"
            if names[1:]:
                who, are = f"{len(names):,} series, such as {_some(names)},", "are"
            detail = f"has stayed at {own[runs.VALUE]:.6g} for {own[runs.RUN] + 1:,.0f} steps"
            if kind == SILENT_ALARM:
                steps = runs.missed(own, clock, nan)
                detail = f"has had no value for {steps:,.0f} steps, while others went on"
            message = f"{who} {are} {kind}. {'The first' if names[1:] else 'It'} {detail}."
            yield Alarm(self._stream, row, kind, [], message, _listed(names))


def _some(names: list[str]) -> str:
    return ", ".join(f"{name!r:.100}" for name in names[:NAMED])


def _listed(names: list[str]) -> list[str]:
    ends = accumulate(len(name) + 1 for name in names)
    return [name for name, end in zip(names, ends, strict=True) if end <= MOST_LISTED]
