"""Places late labels among a source's rows: its own, held back, or those of another file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftline.batch import BATCH_ROWS, NO_TIME, RowBatch
from driftline.cells import Cells, is_given, objects
from driftline.errors import DriftlineError
from driftline.labels.classes import known_name
from driftline.labels.clock import reach
from driftline.labels.turns import Turns
from driftline.reading.durations import DAY, HOUR, MINUTE
from driftline.settings.model import ModelSettings

UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
DELAY = re.compile(r"(\d{1,12})|(\d{1,9}(?:\.\d+)?) ?([smhdw])", re.ASCII)


class Delay(NamedTuple):
    rows: int = 0
    milliseconds: int = 0

    @classmethod
    def of(cls, setting: int | str) -> "Delay":
        if not (found := DELAY.fullmatch(str(setting).strip())):
            raise DriftlineError(
                f"--label-delay takes a number of rows, or a time such as 30m, 12h, 7d or 2w, "
                f"not {setting!r:.50}."
            )
        rows, amount, unit = found.groups()
        return cls(int(rows)) if rows else cls(0, round(float(amount) * UNITS[unit] * 1000))


def turns_of(times: np.ndarray, model: ModelSettings) -> np.ndarray:
    """When each record of a file goes. None can go before those above it."""
    turns = Turns(reach(model.wait_days)).judge(times.tolist(), is_all=True)
    return np.maximum.accumulate(np.array(turns, np.int64))


def delayed(
    batches: Iterable[RowBatch], delay: Delay, times: np.ndarray, model: ModelSettings
) -> Iterator[RowBatch]:
    """Each row's label comes late. A delay in time needs the `times` of all the rows."""
    turns = turns_of(times, model)
    late, done = _Pending(), 0
    for batch in batches:
        places = np.arange(done, done := done + len(batch))
        ids = [id_ or f"row-{n}" for n, id_ in zip(places.tolist(), batch.ids, strict=True)]
        batch = replace(batch, ids=objects(ids))
        labels = labels_alone(batch.streams, batch.ids, batch.labels, np.full(len(batch), NO_TIME))
        rows_before = places + 1 + delay.rows
        if delay.milliseconds:
            due = turns[places] + delay.milliseconds
            rows_before = turns.searchsorted(due, "right")
            labels = replace(labels, times=np.where(turns[places] == NO_TIME, NO_TIME, due))
        sent = _is_sent(batch.labels, model).nonzero()[0]
        late.add(labels[sent], rows_before[sent])
        merged = late.among(replace(batch, labels=np.full(len(batch), None)), done)
        # All that a change event's update had was its label.
        yield merged[(merged.has_features | is_given(merged.labels)).nonzero()[0]]
    yield from late.rest()


def merged(
    batches: Iterable[RowBatch],
    times: np.ndarray,
    labels: RowBatch,
    model: ModelSettings,
    is_cut_short: bool,
) -> Iterator[RowBatch]:
    """As the intake merges two topics. Of equal times, rows go first."""
    late, done = _Pending(), 0
    late.add(labels, turns_of(times, model).searchsorted(turns_of(labels.times, model), "right"))
    for batch in batches:
        done += len(batch)
        # Where the rows stop at --limit, so do the labels.
        yield late.among(batch, done, with_last=not is_cut_short)
    if not is_cut_short:
        yield from late.rest()


def labels_alone(
    streams: np.ndarray, ids: np.ndarray, labels: np.ndarray, times: np.ndarray
) -> RowBatch:
    count = len(ids)
    no_cells = replace(Cells.of_records([]), starts=np.zeros(count + 1, np.int64))
    return RowBatch(
        no_cells, streams, ids, np.zeros(count, bool), labels, times, np.full(count, None)
    )


def _is_sent(labels: np.ndarray, model: ModelSettings) -> np.ndarray:
    """Nobody reports the default label."""
    unsent: set[object] = {None}
    if (default := model.default_label) is not None:
        known = [known_name(default, ())]
        for label in set(labels.tolist()) - unsent:
            if known_name(str(label), known) in known:
                unsent.add(label)
    return np.array([label not in unsent for label in labels.tolist()], bool)


class _Pending:
    """Labels in order, each with the number of rows that go before it."""

    def __init__(self) -> None:
        self._parts: list[tuple[RowBatch, np.ndarray]] = []

    def add(self, labels: RowBatch, rows_before: np.ndarray) -> None:
        if len(labels):
            self._parts.append((labels, rows_before))

    def among(self, rows: RowBatch, done: int, with_last: bool = True) -> RowBatch:
        """With the labels that are due, once these rows have made it `done` in all."""
        batches, keys = [rows], [np.arange(done - len(rows), done) + 1]
        while self._parts and (due := self._parts[0][1].searchsorted(done + with_last)):
            labels, rows_before = self._parts[0]
            batches.append(labels[:due])
            keys.append(rows_before[:due])
            self._parts[:1] = [(labels[due:], rows_before[due:])] if due < len(labels) else []
        return RowBatch.join(batches)[np.concatenate(keys).argsort(kind="stable")]

    def rest(self) -> Iterator[RowBatch]:
        for labels, _ in self._parts:
            yield from (labels[at : at + BATCH_ROWS] for at in range(0, len(labels), BATCH_ROWS))
