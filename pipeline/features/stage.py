"""The stage that turns rows' cells into what a learner sees, and remembers the latest rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftline.cells import Cells
from driftline.examples import BLOCK, MOST_HELD_VALUES, ExampleQueue, Examples, Lessons, widen
from driftline.features.columns import Columns
from driftline.features.context import Context
from driftline.features.discovery import SIGHTINGS, Discovery, Sightings
from driftline.features.scaling import Moments
from driftline.storage.fields import stored

SEQUENCE_GAPS = 4 * BLOCK
"""How many of the latest rows a sequential learner can have back without their labels."""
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


class Encoded(NamedTuple):
    """Consecutive rows that have the same columns."""

    start: int
    values: np.ndarray
    """[rows, slots]"""
    left_out: str | None
    """A column of the first row for which the stream has no room, if that is news."""


class FeatureStage:
    def __init__(self, state: FeatureState, views: int, sequential: bool, limit: int) -> None:
        """`limit` is max_columns."""
        self.state, self._views, self._limit = state, views, limit
        self._remembered = SEQUENCE_GAPS if sequential else BLOCK

    def look(self, cells: Cells) -> np.ndarray:
        """[rows, views, slots], with each row as if it were the next. Changes nothing."""
        values, _ = self.state.columns.encode(cells)
        self.state.moments.drop_strays(values)
        return self.state.context.look(values) if self._views > 1 else values[:, None]

    def encode(self, cells: Cells, is_arrival: np.ndarray) -> Iterator[Encoded]:
        """Discover the rows' columns. While the caller has a part, the columns are that part's."""
        state, start, size = self.state, 0, MOST_ROWS
        counted, left_out = 0, None  # The row that brought a column is not counted twice.
        while start < len(cells):
            stop = start + min(size, MOST_HELD_VALUES // (len(state.columns) + 1) + 1)
            values, unplaced = state.columns.encode(part := cells[start:stop])
            arrivals = is_arrival[start:stop].cumsum() - counted
            discovery = Discovery(state.columns, state.sightings, self._limit)
            growth = discovery.count(part, unplaced[unplaced >= part.starts[counted]], arrivals)
            if count := growth.row if growth else len(values):
                yield Encoded(start, values[:count], left_out)
            start += count
            if growth:
                state.columns = growth.columns
                left_out, counted, size = growth.left_out, 1, FEWEST_ROWS
            else:
                left_out, counted, size = None, 0, min(4 * size, MOST_ROWS)

    def record(
        self, values: np.ndarray, labels: np.ndarray, baselines: np.ndarray, lessons: Lessons
    ) -> Examples:
        """Take the next arrivals, which must all lie in one block, and the labels among them.

        Every label is given here once. There may be labels and no arrivals.
        """
        state, count = self.state, len(values)
        state.moments.drop_strays(values)
        if self._views > 1:
            views = state.context.record(values, state.arrivals % BLOCK, state.moments)
        else:
            views = values[:, None]
        rows = np.arange(state.arrivals, state.arrivals + count)
        state.recent.append(new := Examples(rows, labels, baselines, views, np.empty((count, 0))))
        state.arrivals += count
        return new

    def close_block(self) -> np.ndarray | None:
        """Move the scaling on. Gives the block as [rows, slots], unless it spans other columns."""
        state = self.state
        block = self._values(state.recent.latest(BLOCK))
        state.moments = state.moments.including(block)
        if self._views > 1:
            state.context.close_block(state.moments)
        state.recent.take(len(state.recent) - self._remembered)
        return block[:, 0] if state.arrivals - state.adopted >= BLOCK else None

    def moments(self) -> Moments:
        """To scale by. Until a block has ended, those of the rows so far."""
        state = self.state
        if not state.moments.count.size and state.arrivals - state.adopted < BLOCK:
            return state.moments.including(self._values(state.recent.whole()))
        return state.moments

    def rows(self, start: int, stop: int) -> Examples:
        """Those of the stream's rows in this range that are still remembered."""
        rows = self.state.recent.latest(self.state.arrivals - start)
        return rows.split(max(len(rows) - (self.state.arrivals - stop), 0))[0]

    def adopt(
        self, columns: Columns, moments: Moments, translate: Callable[[Examples], Examples]
    ) -> None:
        """Go on with other columns. `translate` puts rows in their terms."""
        state, recent = self.state, translate(self.state.recent.whole())
        if columns is not state.columns:
            state.sightings = Sightings(rows=SIGHTINGS if len(columns) else 0)
        state.columns, state.moments, state.recent = columns, moments, ExampleQueue(recent)
        state.context, state.adopted = Context(), state.arrivals

    def skip_to(self, row: int) -> None:
        state = self.state
        state.moments = self.moments() if state.recent else state.moments
        state.arrivals = state.adopted = row
        state.context, state.recent = Context(), ExampleQueue()

    def _values(self, examples: Examples) -> np.ndarray:
        return widen(examples.values, len(self.state.columns))
