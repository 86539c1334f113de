"""The stage that follows a forecast's series. A row's label is the value that a later one has."""

from dataclasses import dataclass
from math import nan

import numpy as np

from driftline.batch import NO_TIME, RowBatch
from driftline.examples import NO_LESSONS, Examples, Lessons, widen
from driftline.features.columns import Columns
from driftline.features.encoding import EncodedRows
from driftline.features.keys import hashes
from driftline.features.stage import FeatureState
from driftline.features.table import ABSENT, claim
from driftline.labels.records import Records
from driftline.output import Outcomes
from driftline.series import following
from driftline.series.forecasts import Forecasts, as_changes
from driftline.series.layout import (
    ENTRY,
    FOUND,
    IS_NEW,
    LAGS,
    ORIGIN,
    OWN,
    ROW,
    ROWS,
    SERIES,
    SLOT,
    TAUGHT,
    TOLD,
)
from driftline.series.reading import lack_series, series_names
from driftline.series.store import SeriesStore, most_series
from driftline.series.waiting import WaitingRows, most_slots
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored


@dataclass
class SeriesState:
    store: SeriesStore = stored("store", SeriesStore)
    waiting: WaitingRows = stored("waiting", WaitingRows)
    is_full: bool = stored("is_full", False)
    """Whether an alarm has said so."""


class SeriesStage:
    """A `LabelSource`. `read` takes each batch first, and `offer` each encoded part of it."""

    def __init__(
        self, state: SeriesState, features: FeatureState, views: int, settings: ModelSettings
    ) -> None:
        """It only reads `features`."""
        self._state, self._features = state, features
        self._views, self._settings, self._lessons = views, settings, NO_LESSONS
        state.store.table.fit(0, most_series(settings.horizon))
        self.forecasts: Forecasts
        """Of the rows that were scanned last."""

    def forget(self) -> None:
        self._state.store, self._state.waiting = SeriesStore(), WaitingRows()
        self._state.store.table.fit(0, most_series(self._settings.horizon))

    def read(self, batch: RowBatch, labels: np.ndarray) -> None:
        self._names, self._keys = self._series_of(batch)
        self._present, self._stamps = labels, _seconds(batch.times)

    def offer(self, start: int, rows: EncodedRows) -> None:
        """The batch's rows from `start` on, whose lags `scan` fills in."""
        self._start, self._values = start, rows.values
        self._times = np.column_stack([rows.times, self._stamps[start : start + len(rows)]])

    def scan(self, records: Records, start: int, stop: int, wanted: float, room: int) -> int:
        store, horizon, first = self._state.store, self._settings.horizon, self._features.arrivals
        found, lags = self._blank(stop - start)
        slots, done = most_slots(len(self._features.columns) * self._views), 0
        store.table.reserve(stop - start)
        while done < len(found) and (left := wanted - (found[:done, TAUGHT + ROW] > 0).sum()) > 0:
            self._state.waiting.reserve(min(len(store.records) * horizon, slots))
            at = slice(start + done, stop)
            times = self._times[at.start - self._start : stop - self._start]
            table = (
                store.table.parts(),
                store.table.values,
                store.arrays(self._state.waiting.owners),
            )
            limits = first + done, int(left), slots, store.most_places()
            rows, outputs = (self._keys[at], self._present[at], times), (found[done:], lags[done:])
            done += (taken := following.follow(*table, rows, limits, self._kind(), *outputs))
            if not taken:
                store.widen(horizon) if found[done, IS_NEW] else store.deepen()
        stop, found, lags = start + done, found[:done], lags[:done]
        self._values[start - self._start : stop - self._start, : len(self._told())] = lags[
            :, self._told()
        ]
        names = self._names and self._names[start:stop]
        for row in found[:, IS_NEW].nonzero()[0].tolist():
            entry = int(found[row, ENTRY])
            store.names[entry : entry + 1] = [names[row] if names else ""]
        self.forecasts = Forecasts(names, found, lags)
        self._lessons = self._lessons_of(found, self._present[start:stop], first)
        return stop

    def lessons(self, most: int) -> Lessons:
        """Their labels are in the learner's terms."""
        lessons, self._lessons = self._lessons, NO_LESSONS
        return lessons

    def keep(self, arrivals: Examples) -> None:
        slots = self.forecasts.found[:, OWN + SLOT].astype(int)
        waits = slots >= 0
        self._state.waiting.put(slots[waits], arrivals if waits.all() else arrivals[waits])

    def close_block(self) -> None:
        if self._features.columns.lags:
            self._state.store.review(self._features.arrivals)

    def review(self) -> str | None:
        """The message of an alarm, once there is no more room for series."""
        store, most = self._state.store, most_series(self._settings.horizon)
        if len(store.names) < most or self._state.is_full:
            return None
        self._state.is_full = True
        return (
            f"The stream has {most:,} series, the most for its horizon. Each new one now replaces "
            "one that has had few rows lately, which starts anew if it comes back. If they are all "
            "in use, share them among streams with --stream-by."
        )

    def in_both_terms(self, labelled: Examples) -> tuple[Examples, Examples]:
        """The rows of those lessons: all in the learner's terms, and all in their series' own."""
        if not self._features.columns.lags:
            return labelled, labelled
        issued = as_changes(labelled.issued, self._teachers)
        return labelled.with_issued(issued, labelled.votes), labelled.with_labels(self._labels)

    def outcomes(self, labelled: Examples) -> list[Outcomes]:
        """Of those lessons' rows, in their series' own terms. There are none for classes."""
        if not self._features.columns.lags:
            return []
        names = self.forecasts.names
        series = [names[row] if names else "" for row in self._teaching.tolist()]
        guesses = widen(labelled.issued, 3), widen(labelled.baselines, 3)
        times = self._teachers[:, ORIGIN]
        return [Outcomes(series, times, labelled.rows, labelled.labels, *guesses)]

    def look(self, batch: RowBatch, rows: EncodedRows) -> Forecasts:
        """Fill in the lags of each row as if it were the next. It changes nothing else."""
        (names, keys), (found, lags) = self._series_of(batch), self._blank(len(batch))
        present = batch.features.column(self._settings.label or "label")
        labels = np.array([value if isinstance(value, float) else nan for value in present])
        labels[lack_series(batch, self._settings)] = nan  # So it gets no forecast.
        times = np.column_stack([rows.times, _seconds(batch.times)])
        for at, entry in enumerate(self._state.store.table.look_up(keys).tolist()):
            arrays = self._state.store.copy_of(entry, self._settings.horizon)
            if entry == ABSENT:
                following.start_series(arrays, 0)
            following.take_row(arrays, 0, labels[at], times[at], self._kind(), found[at], lags[at])
        rows.values[:, : len(self._told())] = lags[:, self._told()]
        return Forecasts(names, found, lags)

    def _told(self) -> list[int]:
        return TOLD if self._features.columns.lags else []

    def _kind(self) -> int:
        if not self._features.columns.lags:
            return following.CLASSES
        return following.MEANS if self._settings.estimate == "mean" else following.MEDIAN

    def _series_of(self, batch: RowBatch) -> tuple[list[str] | None, np.ndarray]:
        if not self._settings.series:
            return None, np.zeros(len(batch), np.int64)
        return (names := series_names(batch.features, self._settings.series)), hashes(names)

    def _blank(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        return np.full((rows, FOUND), nan), np.full((rows, len(LAGS) if self._told() else 0), nan)

    def _lessons_of(self, found: np.ndarray, present: np.ndarray, first: int) -> Lessons:
        self._teaching = teaching = (found[:, TAUGHT + ROW] > 0).nonzero()[0]
        self._teachers, self._labels = teachers, labels = found[teaching], present[teaching]
        places = teachers[:, TAUGHT + ROW].astype(int) - 1 - first
        is_earlier = places < 0
        earlier = self._state.waiting.get(teachers[is_earlier, TAUGHT + SLOT].astype(int))
        places = np.where(is_earlier, is_earlier.cumsum() - 1, places + len(earlier))
        if self._features.columns.lags:
            labels = as_changes(labels[:, None], teachers)[:, 0]
        return Lessons(labels, teaching + 1, places, earlier)


def _seconds(times: np.ndarray) -> np.ndarray:
    return np.where(times == NO_TIME, nan, times / 1_000)


def first_columns(settings: ModelSettings) -> Columns:
    """Those of a new stream."""
    if not (settings.horizon and settings.task == "regression"):
        return Columns()
    columns = Columns(lags=[LAGS[at] for at in TOLD])
    columns.add_slots(settings.label or "label", len(TOLD), nan)
    return columns


def one_series(horizon: int, rows: Examples) -> SeriesState:
    """For a state of format 1, in which up to `horizon` rows waited, the oldest first."""
    state, count = SeriesState(), len(rows)
    if count:
        store, waiting = state.store, state.waiting
        store.table.fit(0, 1)
        store.table.reserve(1)
        claim(store.table.parts(), store.table.values, 0)
        store.widen(horizon)
        waiting.reserve(horizon)
        following.start_series(store.arrays(waiting.owners), 0)
        store.names, store.records[0, ROWS], store.fleet[SERIES] = [""], count, 1
        store.lanes[0, :count, ROW] = waiting.owners[:count] = rows.rows + 1
        store.lanes[0, :count, SLOT] = slots = np.arange(count)
        waiting.put(slots, rows)
    return state
