"""Rows as plain vectors, for the peers that cannot take text or unscaled numbers."""

from collections.abc import Iterator

import numpy as np

from benchmarks.data import Table, running_moments

LIMIT = 6.0


def vectors(table: Table) -> Iterator[np.ndarray]:
    """Numbers standardised by the rows so far, categories one-hot, and a 1 for the intercept."""
    numeric = [name not in table.categories for name in table.names]
    moments = running_moments(chunk[:, numeric] for chunk in table.chunks())
    for chunk, (distance, spread) in zip(table.chunks(), moments, strict=True):
        scaled = np.nan_to_num(distance / np.where(spread > 0, spread, 1)).clip(-LIMIT, LIMIT)
        one_hot = [
            chunk[:, [table.names.index(name)]] == np.arange(len(texts))
            for name, texts in table.categories.items()
        ]
        yield from np.column_stack([scaled, *one_hot, np.ones(len(chunk))])
