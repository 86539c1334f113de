"""Many rows as columns. Every source gives its rows in this form, and streams take no other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from driftline.cells import Cells, is_given, objects
from driftline.records import Label, Row

NO_TIME = -(2**63)
BATCH_ROWS = 1_000


@dataclass(frozen=True, slots=True)
class RowBatch:
    """Each array has an item for each `Row`. Those of text or labels hold objects, or None."""

    features: Cells
    streams: np.ndarray
    """The streams' names. None where the caller sends each row to its stream by itself."""
    ids: np.ndarray
    has_features: np.ndarray
    """False for a late label. A command has features if it has arguments."""
    labels: np.ndarray
    times: np.ndarray
    """int64, with NO_TIME for none."""
    commands: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[Row], streams: Sequence[str] | None = None) -> "RowBatch":
        if isinstance(rows, RowBatch):
            return rows
        rows = list(rows)
        return cls(
            Cells.of_records([row.features or {} for row in rows]),
            objects(streams or [None] * len(rows)),
            objects([row.id for row in rows]),
            np.array([row.features is not None for row in rows], bool),
            objects([row.label for row in rows]),
            np.array([NO_TIME if row.time is None else row.time for row in rows], np.int64),
            objects([row.command for row in rows]),
        )

    @classmethod
    def of_table(
        cls,
        features: Cells,
        streams: Sequence[str] | None = None,
        ids: Sequence[str | None] | None = None,
        labels: Sequence[Label | None] | None = None,
    ) -> Self:
        """Rows that all have features, and no times."""
        count = len(features)
        blank, times = np.full(count, None), np.full(count, NO_TIME)
        names, keys, targets = (objects(part) if part else blank for part in (streams, ids, labels))
        return cls(features, names, keys, np.ones(count, bool), targets, times, blank)

    @classmethod
    def join(cls, parts: Sequence["RowBatch"]) -> "RowBatch":
        if len(parts) == 1:
            return parts[0]
        heads = map(np.concatenate, zip(*(part._heads() for part in parts), strict=True))
        return cls(Cells.join([part.features for part in parts]), *heads)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | np.ndarray) -> "RowBatch":
        """A run of rows, or the rows at some indices."""
        return RowBatch(self.features[rows], *[head[rows] for head in self._heads()])

    def __iter__(self) -> Iterator[Row]:
        heads = zip(*(head.tolist() for head in self._heads()), strict=True)
        for head, features in zip(heads, self.features.records(), strict=True):
            _, id, has_features, label, time, command = head
            time = None if time == NO_TIME else time
            yield Row(id, features if has_features else None, label, time, command)

    def row(self, at: int) -> Row:
        return next(iter(self[at : at + 1]))

    def predicted(self, rejected: Iterable[tuple[int, str]]) -> list[int]:
        """The indices of the rows that have predictions, once a stream has refused these."""
        is_predicted = self.has_features & ~is_given(self.commands)
        is_predicted[[at for at, _ in rejected]] = False
        return is_predicted.nonzero()[0].tolist()

    def by_stream(self) -> dict[str, np.ndarray]:
        """The indices of each stream's rows."""
        found = defaultdict(list)
        for at, stream in enumerate(self.streams.tolist()):
            found[stream].append(at)
        return {stream: np.array(places) for stream, places in found.items()}

    def _heads(self) -> tuple[np.ndarray, ...]:
        return self.streams, self.ids, self.has_features, self.labels, self.times, self.commands


def in_batches(rows: Iterable[tuple[str, Row]], size: int = BATCH_ROWS) -> Iterator[RowBatch]:
    """From rows with their streams' names."""
    rows = iter(rows)
    while chunk := list(islice(rows, size)):
        yield RowBatch.of([row for _, row in chunk], [stream for stream, _ in chunk])


def in_rows(batches: Iterable[RowBatch]) -> Iterator[tuple[str, Row]]:
    """Each row with its stream's name."""
    for batch in batches:
        yield from zip(batch.streams.tolist(), batch, strict=True)
