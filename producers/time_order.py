"""Puts a source's rows in time order, with only their times and one bucket of rows in memory."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple
from weakref import finalize

import numpy as np

from driftline.batch import BATCH_ROWS, NO_TIME, RowBatch
from driftline.labels.clock import FAR
from driftline.labels.turns import count_in_order

IN_ORDER = 0.9
"""With this share of its rows in order, a source stays as it is. The rest are late, or wrong."""
JUDGED_ROWS = 20_000
BUCKET_CELLS = 4_000_000


class Ordered(NamedTuple):
    batches: Iterator[RowBatch]
    times: np.ndarray
    """Of all their rows."""
    places: np.ndarray | None = None
    """Where each row stood in the source. None if they were in order."""
    starts_again: bool = False
    """Whether they went through the same times several times, as if sorted by series."""


class _Spool:
    """Batches in a temporary file that has no name."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        finalize(self, self._file.close)

    def put(self, batch: RowBatch) -> int:
        offset = self._file.seek(0, 2)
        pickle.dump(batch, self._file)
        return offset

    def get(self, offset: int) -> RowBatch:
        self._file.seek(offset)
        return pickle.load(self._file)


def in_time_order(batches: Iterable[RowBatch], is_log: bool = False) -> Ordered:
    """Reads them all at once. Rows of one time keep their order, and so does a log of changes."""
    spool, offsets, times, cells = _Spool(), [], [], 1
    for batch in batches:
        offsets.append(spool.put(batch))
        times.append(batch.times)
        cells += len(batch.features.columns) + len(batch)
    all_times = np.concatenate(times)
    if is_log or (order := _order(all_times)) is None:
        return Ordered(map(spool.get, offsets), all_times)
    bucket_rows = max(BUCKET_CELLS * len(order) // cells, 1)
    batches = _rearranged(map(spool.get, offsets), order.argsort(), bucket_rows)
    changes = np.count_nonzero(np.diff(all_times))
    return Ordered(
        batches, all_times[order], order, bool(changes > 1.5 * len(np.unique(all_times)))
    )


def _order(times: np.ndarray) -> np.ndarray | None:
    dated = times[times != NO_TIME]
    judged = dated[:: len(dated) // JUDGED_ROWS + 1]
    if count_in_order(judged.tolist()) >= IN_ORDER * len(judged):
        return None
    # A row with no time, or a placeholder such as 1970, stays behind the row before it.
    low, high = np.quantile(dated, [0.1, 0.9])
    reach = FAR + high - low
    is_known = (times >= low - reach) & (times <= high + reach)
    rows = np.arange(len(times))
    keys = times[np.maximum.accumulate(np.where(is_known, rows, is_known.argmax()))]
    steps = np.diff(keys)
    runs_backwards = (steps < 0).sum() > 2 * (steps > 0).sum()
    return np.lexsort((-rows if runs_backwards else rows, keys))


def _rearranged(
    batches: Iterable[RowBatch], ranks: np.ndarray, bucket_rows: int
) -> Iterator[RowBatch]:
    """A bucket sort: each row goes to the place that `ranks` gives it."""
    spool, buckets, done = _Spool(), defaultdict(list), 0
    for batch in batches:
        own = ranks[done : (done := done + len(batch))]
        for bucket in np.unique(own // bucket_rows).tolist():
            rows = (own // bucket_rows == bucket).nonzero()[0]
            buckets[bucket].append((spool.put(compacted(batch[rows])), own[rows]))
    for _, parts in sorted(buckets.items()):
        rows = np.concatenate([own for _, own in parts]).argsort()
        whole = RowBatch.join([spool.get(offset) for offset, _ in parts])
        for start in range(0, len(rows), BATCH_ROWS):
            yield compacted(whole[rows[start : start + BATCH_ROWS]])


def compacted(batch: RowBatch) -> RowBatch:
    """A selection of rows has all the texts of its source, which later steps would go through."""
    cells = batch.features
    used, words = np.unique(cells.words[is_text := cells.words >= 0], return_inverse=True)
    renumbered = cells.words.copy()
    renumbered[is_text] = words
    texts = [cells.texts[word] for word in used.tolist()]
    return replace(batch, features=replace(cells, words=renumbered, texts=texts))
