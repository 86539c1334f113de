"""The stage that turns rows' cells into what a learner sees, and remembers the latest rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftline.cells import Cells
from driftline.examples import (
    BLOCK,
    MOST_HELD_VALUES,
    NO_LESSONS,
    ExampleQueue,
    Examples,
    Lessons,
    widen,
)
from driftline.features.columns import Columns
from driftline.features.context import Context
from driftline.features.derived import TIME_KEYS, Deriver, advised
from driftline.features.discovery import SIGHTINGS, Discovery, Sightings
from driftline.features.encoding import EncodedRows, encode
from driftline.features.histories import WIDTH, Histories
from driftline.features.review import Calendar, review_ids, rows_to_review
from driftline.features.scaling import Moments
from driftline.features.sparse import Advice, SparseModels
from driftline.learners.estimator import Traits
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

SEQUENCE_GAPS = 4 * BLOCK
"""How many of the latest rows a sequential learner can have back without their labels."""
SLOW = 0.3
"""A slot's distance from its last few values, as a share of its spread. Noise has about 1."""
FEWEST_ROWS, MOST_ROWS = 32, 2_048
"""How many rows are encoded at once. Those after a new column must be encoded again."""


@dataclass
class FeatureState:
    arrivals: int = stored("arrivals", 0)
    adopted: int = stored("adopted", 0)
    """The row at which the stream's columns were last replaced."""
    columns: Columns = stored("columns", Columns)
    sightings: Sightings = stored("sightings", Sightings)
    moments: Moments = stored("moments", Moments)
    context: Context = stored("context", Context)
    recent: ExampleQueue = stored("recent", ExampleQueue)
    calendar: Calendar = stored("calendar", Calendar)
    histories: Histories = stored("histories", Histories)
    sparse: SparseModels = stored("sparse", SparseModels)


class Encoded(NamedTuple):
    """Consecutive rows that have the same columns."""

    start: int
    rows: EncodedRows
    left_out: str | None
    """A column of the first row for which the stream has no room, if that is news."""


class FeatureStage:
    def __init__(
        self,
        state: FeatureState,
        learner: Traits,
        settings: ModelSettings,
        told: Callable[[str], str] = lambda _: "",
    ) -> None:
        """`told` gives the kind that a column is said to be of, if any."""
        self._told = told
        self.state, self._views, self._settings = state, learner.views, settings
        self._remembered = SEQUENCE_GAPS if learner.sequential else BLOCK
        self._deriver = Deriver(state.columns, settings.task == "regression")

    def encode_known(self, cells: Cells) -> EncodedRows:
        """With the columns that there are."""
        return encode(self.state.columns, cells)[0]

    def look(self, rows: EncodedRows) -> tuple[np.ndarray, Advice]:
        """[rows, views, slots] and the advice, with each row as if it were the next.

        It changes nothing.
        """
        _, advice = self._derive(rows, None, NO_LESSONS)
        values = rows.values
        return self.state.context.look(values) if self._views > 1 else values[:, None], advice

    def encode(self, cells: Cells, is_arrival: np.ndarray, outputs: int) -> Iterator[Encoded]:
        """Discover the rows' columns. While the caller has a part, the columns are that part's.

        It must record each part before it takes the next. `outputs` is how many classes there
        are, or 1 for numbers.
        """
        state, start, size = self.state, 0, MOST_ROWS
        counted, left_out = 0, None  # The row that brought a column is not counted twice.
        self._use(state.columns, outputs)
        while start < len(cells):
            stop = start + min(size, MOST_HELD_VALUES // (len(state.columns) + 1) + 1)
            arrivals = is_arrival[start:stop].cumsum()
            review = state.arrivals + rows_to_review(state.arrivals - state.adopted)
            arrivals = arrivals[: arrivals.searchsorted(review - state.arrivals) + 1]
            rows, unplaced = encode(state.columns, part := cells[start : start + len(arrivals)])
            discovery = Discovery(
                state.columns, state.sightings, self._settings.max_columns, self._told
            )
            unplaced = unplaced[unplaced >= part.starts[counted]]
            growth = discovery.count(part, unplaced, arrivals - counted)
            if count := growth.row if growth else len(rows):
                yield Encoded(start, rows[:count] if growth else rows, left_out)
            start += count
            if growth:
                self._use(growth.columns, outputs)
                left_out, counted, size = growth.left_out, 1, FEWEST_ROWS
            else:
                left_out, counted, size = None, 0, min(4 * size, MOST_ROWS)
            if state.arrivals == review:
                self._use(self._reviewed(), outputs)

    def record(
        self,
        rows: EncodedRows,
        labels: np.ndarray,
        baselines: np.ndarray,
        lessons: Lessons,
        frozen: bool,
    ) -> tuple[Examples, Advice]:
        """Take the next arrivals, which must all lie in one block, and the labels among them.

        Every label is given here once, and a number is standardised. There may be labels and no
        arrivals. Also gives the sparse models' advice, as `SparseModels.follow` does.
        """
        state, count, values = self.state, len(rows), rows.values
        keys, advice = self._derive(rows, lessons, NO_LESSONS if frozen else lessons)
        if rows.times.size:
            state.calendar.record(rows.times)
        if self._views > 1:
            views = state.context.record(values, state.arrivals % BLOCK, state.moments)
        else:
            views = values[:, None]
        numbers = np.arange(state.arrivals, state.arrivals + count)
        state.recent.append(
            new := Examples(numbers, labels, baselines, views, np.empty((count, 0)), keys)
        )
        state.arrivals += count
        return new, advice

    def close_block(self) -> np.ndarray | None:
        """Move the scaling on. Gives the block to check for drift, unless it spans other columns.

        That is [rows, slots], where a history's slots say which id a row has, not what it was told.
        """
        state = self.state
        block = self._values(rows := state.recent.latest(BLOCK))
        state.moments = state.moments.including(block)
        if self._views > 1:
            state.context.close_block(state.moments)
        state.recent.take(len(state.recent) - self._remembered)
        if state.arrivals - state.adopted < BLOCK:
            return None
        return self._deriver.with_id_groups(block[:, 0], rows.keys)

    def deriver(self) -> Deriver:
        """For the columns that there are."""
        if self._deriver.columns is not self.state.columns:
            self._deriver = Deriver(self.state.columns, self._settings.task == "regression")
        return self._deriver

    def moments(self) -> Moments:
        """To scale by. Until a block has ended, those of the rows so far."""
        state = self.state
        if not state.moments.count.size and state.arrivals - state.adopted < BLOCK:
            return state.moments.including(self._values(state.recent.whole()))
        return state.moments

    def slow_slots(self) -> set[int]:
        """Those that tell when a row came: dates, and whatever hardly moves from row to row."""
        columns, spreads = self.state.columns, self.state.moments.spread
        slots = {slot for (kind, _, _), slot in columns.meanings() if kind in ("date", "year")}
        if len(spreads) > 1:
            slots.update((spreads[1] < SLOW * spreads[0]).nonzero()[0].tolist())
        return slots

    def rows(self, start: int, stop: int) -> Examples:
        """Those of the stream's rows in this range that are still remembered."""
        rows = self.state.recent.latest(self.state.arrivals - start)
        return rows.split(max(len(rows) - (self.state.arrivals - stop), 0))[0]

    def adopt(
        self,
        columns: Columns,
        moments: Moments,
        histories: Histories,
        translate: Callable[[Examples], Examples],
    ) -> None:
        """Go on with other columns. `translate` puts rows in their terms."""
        state, recent = self.state, translate(self.state.recent.whole())
        if columns is not state.columns:
            state.sightings = Sightings(rows=SIGHTINGS if len(columns) > len(columns.lags) else 0)
        state.columns, state.moments, state.recent = columns, moments, ExampleQueue(recent)
        state.context, state.adopted = Context(), state.arrivals
        state.histories, state.calendar = histories, Calendar()

    def replace_sparse(self, sparse: SparseModels) -> None:
        """They belong to the model, and go wherever it goes."""
        self.state.sparse = sparse

    def skip_to(self, row: int) -> None:
        state = self.state
        state.moments = self.moments() if state.recent else state.moments
        state.arrivals = state.adopted = row
        state.context, state.recent = Context(), ExampleQueue()

    def _use(self, columns: Columns, outputs: int) -> None:
        state = self.state
        state.columns = advised(columns, outputs)
        if state.columns.ids:
            state.histories.table.fit(WIDTH, self._settings.max_ids)
        if state.columns.advice:
            state.sparse.fit(outputs)

    def _reviewed(self) -> Columns:
        state, columns = self.state, self.state.columns.copy()
        state.calendar.review(columns)
        if columns.clock is not None and state.columns.clock is None:
            state.histories.set_clock(state.calendar.spans[columns.clock][1])
        if columns.ids:
            rows = state.recent.latest(min(BLOCK, state.arrivals - state.adopted))
            review_ids(columns, state.histories, rows, rows.keys[:, TIME_KEYS:])
        return state.columns if columns == state.columns else columns

    def _derive(
        self, rows: EncodedRows, of_histories: Lessons | None, of_models: Lessons
    ) -> tuple[np.ndarray, Advice]:
        """Fill the rows' derived slots, and give their keys and the advice."""
        state = self.state
        state.moments.drop_strays(rows.values)
        return self.deriver().derive(
            state.histories, state.sparse, state.moments, rows, of_histories, of_models
        )

    def _values(self, examples: Examples) -> np.ndarray:
        return widen(examples.values, len(self.state.columns))
