"""Precision and recall over all thresholds, from the histogram of a stream's scores.

Every curve takes its thresholds from the same list, so that those of streams can be added up.
"""

from collections.abc import Iterable

import numpy as np

from driftline.monitoring.sums import SCORE_EDGES

Curve = dict[str, list[float]]
"""For each of its `thresholds`, from the lowest: the `rows` that reach it, their `precision`, and
the `recall`. A threshold that flags the same rows as the next is left out."""

_STEPS = np.arange(len(SCORE_EDGES)) - len(SCORE_EDGES) // 2
_EDGES = np.flatnonzero(_STEPS % np.where(abs(_STEPS) <= 64, 4, 16) == 0)
"""Steps of a quarter in the log-odds between 2% and 98%, and steps of 1 beyond."""
FIRST_BINS = np.append(0, _EDGES + 1)
THRESHOLDS = np.array([0.0, *(float(f"{edge:.9g}") for edge in SCORE_EDGES[_EDGES])])


def curve_of(histogram: np.ndarray) -> Curve:
    """From [truly positive, bin]."""
    return _curve(np.add.reduceat(histogram, FIRST_BINS, 1))


def merge_curves(curves: Iterable[Curve]) -> Curve:
    """That of all their rows together."""
    counts = np.zeros((2, len(THRESHOLDS)))
    for curve in filter(None, curves):
        found = np.multiply(curve["rows"], curve["precision"]).round()
        reaching = np.array([curve["rows"] - found, found])
        counts[:, THRESHOLDS.searchsorted(curve["thresholds"])] -= np.diff(reaching, append=0)
    return _curve(counts)


def _curve(counts: np.ndarray) -> Curve:
    """From [truly positive, threshold]: the rows between each threshold and the next."""
    used = (counts[0] + counts[1]).nonzero()[0]
    false, found = counts[:, used[::-1]].cumsum(1)[:, ::-1]
    if not len(used) or not found[0]:
        return {}
    rows = false + found
    points = THRESHOLDS[used], rows, found / rows, found / found[0]
    return dict(
        zip(
            ("thresholds", "rows", "precision", "recall"),
            map(np.ndarray.tolist, points),
            strict=True,
        )
    )
