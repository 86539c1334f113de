"""Values become codes of two bytes, in which rows are kept, and codes become bins for one fit.

A code is a short float, so its meaning never goes stale. Bins are cut anew for each fit.
"""

from typing import Annotated

import numba
import numpy as np
from numpy import float32, int32, uint64

from driftline.kernels import Indices, Matrix, kernel
from driftline.learners.committee.inputs import VIEWS

Codes = Annotated[np.ndarray, numba.int16[:, ::1]]
Bins = Annotated[np.ndarray, numba.uint8[:, ::1]]

MISSING, HIGHEST = -(2**15), 2**15 - 1
"""A missing value is below all others. No value is above the highest code."""
DROPPED_BITS = 14
"""Of a float32's mantissa, which leaves 9."""
LEAST = int(float32(2.0**-31).view(int32)) >> DROPPED_BITS
"""Smaller sizes have the code 0. That leaves 6 bits for the exponent."""
BINS = 32
EDGE_ROWS = 512
AGE = 0
"""The trees' first column is the row's age, negated, and the stream's columns follow it."""


@kernel
def encode(rows: Matrix, at: Indices) -> Codes:
    """`rows[at]` without their context, as [rows, columns] of codes in the order of the values."""
    codes = np.empty((len(at), rows.shape[1] // VIEWS), np.int16)
    for i in range(len(at)):
        row = uint64(at[i])
        for j in range(codes.shape[1]):
            value = rows[row, uint64(j * VIEWS)]
            size = int32(float32(abs(value)).view(int32) >> DROPPED_BITS) - int32(LEAST)
            size = min(max(int32(size), int32(0)), int32(HIGHEST))
            codes[i, j] = (size if value > 0 else -size) if value == value else MISSING
    return codes


@kernel
def by_column(codes: Codes, ages: Indices) -> Codes:
    """[1 + columns, rows] for [rows, columns] and their ages."""
    rows, columns = codes.shape
    turned = np.empty((1 + columns, rows), np.int16)
    for i in range(rows):
        turned[AGE, i] = -min(ages[i], HIGHEST)
        for j in range(columns):
            turned[uint64(1 + j), i] = codes[i, j]
    return turned


def choose_edges(codes: Codes, jitter: float) -> Codes:
    """[columns, BINS] for [columns, rows]: quantiles, closer together in the tails.

    Rare classes are often in the tails. Each fit has other edges, so the forest cuts finely.
    """
    rows = codes.shape[1]
    picked = ((np.arange(EDGE_ROWS) + jitter) * (rows / EDGE_ROWS)).astype(np.int64)
    ranks = (1 - np.cos(np.pi * (np.arange(BINS) + jitter) / (BINS - 1))) / 2
    edges = np.sort(codes.take(picked, 1)).take((ranks * (EDGE_ROWS - 1)).astype(np.int64), 1)
    edges[:, 0], edges[:, -1] = MISSING, HIGHEST
    return edges


@kernel
def bin_codes(codes: Codes, edges: Codes) -> Bins:
    """[rows, columns] for [columns, rows]: how many of its column's edges each code is above."""
    columns, rows = codes.shape
    bins, counts = np.empty((rows, columns), np.uint8), np.empty(rows, np.int16)
    for j in range(columns):
        for i in range(rows):
            counts[i] = 0
        for n in range(edges.shape[1]):
            edge = edges[j, n]
            for i in range(rows):
                counts[i] += np.int16(codes[j, i] > edge)
        for i in range(rows):
            bins[i, j] = counts[i]
    return bins
