"""Tracks where the bulk of each input lies: its median, and its width in spreads."""

import numpy as np

from driftline.kernels import Matrix, Vector
from driftline.learners.committee import replay
from driftline.learners.committee.inputs import VIEWS, WITH_CONTEXT, Scaler
from driftline.learners.estimator import Arrays, Shape

SAMPLE = 31
"""Remembered rows from which the medians and widths are corrected."""
SETTLING_ROWS = 5_000
NARROWEST = 0.05
"""The least width. A column that is mostly zeros has none."""
DEVIATIONS_PER_SPREAD = 1.5
"""A normal distribution's spread, in median absolute deviations."""


def init(shape: Shape) -> Arrays:
    inputs = VIEWS * shape.columns
    return {"bulk.median": np.zeros(inputs, np.float32), "bulk.width": np.ones(inputs, np.float32)}


def update(state: Arrays, scaler: Scaler, rows: int) -> None:
    """`rows` is how many have come since the last call."""
    share = min(rows / min(replay.seen(state), SETTLING_ROWS), 1)
    at, _ = replay.spread_out(state, SAMPLE)
    z = scaler.standardised(state["replay.rows"], at, WITH_CONTEXT)
    median = scaler.standardised(state["bulk.median"][None], np.zeros(1, int), WITH_CONTEXT)[:, 0]
    median += (_medians(z) - median) * share
    width = state["bulk.width"]
    width += (_medians(np.abs(z - median[:, None])) * DEVIATIONS_PER_SPREAD - width) * share
    np.maximum(width, NARROWEST, out=width)
    # In stored units, so that it stays on a column's commonest value when the scale moves.
    centre, spread, _, _ = scaler.scales
    stored = centre + median * spread
    state["bulk.median"][:] = np.where(np.isfinite(stored), stored, 0)


def _medians(z: Matrix) -> Vector:
    return np.sort(z)[:, SAMPLE // 2]
