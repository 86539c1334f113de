"""Synthetic streams whose drifts are known. The same seed gives the same rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftline.cells import Cells
from driftline.producers.table import CHUNK_ROWS, Table

Draw = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Generator:
    draw: Callable[[np.random.Generator, int], Draw]
    rows: int
    drifts: tuple[int, ...]
    """The first row of each new concept, from 0. For a gradual drift, the middle of the change."""
    width: int
    """How many rows a change takes: 0 if it is abrupt."""
    about: str
    credit: str

    def arrays(self, seed: int) -> Draw:
        """The features as [rows, columns], and the labels as 0.0 or 1.0."""
        features, labels = self.draw(np.random.default_rng(seed), self.rows)
        return features, labels.astype(float)

    def table(self, seed: int) -> Table:
        features, labels = self.arrays(seed)
        columns = {f"f{n + 1}": column for n, column in enumerate(features.T)} | {"label": labels}
        cells, read = Cells.of_columns(columns), {"format": f"generated with seed {seed}"}
        chunks = (cells[at : at + CHUNK_ROWS] for at in range(0, self.rows, CHUNK_ROWS))
        return Table(list(columns), lambda _: chunks, self.rows, read)


def _sea(rng: np.random.Generator, rows: int) -> Draw:
    x = rng.uniform(0, 10, (rows, 3))
    thresholds = np.repeat([8, 9, 7, 9], rows // 4)
    return x, (x[:, 1] + x[:, 2] > thresholds) ^ (rng.random(rows) < 0.1)


def _sine1(rng: np.random.Generator, rows: int) -> Draw:
    x = rng.random((rows, 2))
    return x, (x[:, 1] < np.sin(x[:, 0])) ^ (np.arange(rows) >= rows // 2)


def _sine2(rng: np.random.Generator, rows: int) -> Draw:
    """The ILSTM paper's Sine 2: Sine 1's curve, two columns of noise, and a gradual reversal."""
    x = rng.random((rows, 4))
    return x, (x[:, 1] < np.sin(x[:, 0])) ^ _in_new_concept(rng, rows, rows // 2, 500)


def _hyperplane(rng: np.random.Generator, rows: int) -> Draw:
    x = rng.random((rows, 4))
    old, other = rng.normal(size=(2, 4))
    # At right angles, the planes disagree on about half of the rows, whatever the seed.
    new = other - old * (other @ old) / (old @ old)
    weights = np.where(_in_new_concept(rng, rows, 50_000, 20_000)[:, None], new, old)
    return x, (((x - 0.5) * weights).sum(1) > 0) ^ (rng.random(rows) < 0.05)


def _in_new_concept(rng: np.random.Generator, rows: int, middle: int, width: int) -> np.ndarray:
    """MOA's gradual drift: row t is of the new concept with chance 1 / (1 + exp(-4 (t-p) / w))."""
    return rng.random(rows) < 1 / (1 + np.exp(-4 * (np.arange(rows) - middle) / width))


GENERATORS = {
    "sea": Generator(
        _sea,
        60_000,
        (15_000, 30_000, 45_000),
        0,
        "f2 + f3 > 8, 9, 7, then 9; 10% noise",
        "Street and Kim 2001",
    ),
    "sine1": Generator(
        _sine1, 10_000, (5_000,), 0, "f2 < sin(f1), reversed at once", "Gama et al. 2004"
    ),
    "sine2": Generator(
        _sine2,
        10_000,
        (5_000,),
        500,
        "f2 < sin(f1), reversed gradually; two columns of noise",
        "Gama et al. 2004",
    ),
    "hyperplane": Generator(
        _hyperplane,
        120_000,
        (50_000,),
        20_000,
        "One random plane gives way to another; 5% noise",
        "After Hulten, Spencer and Domingos 2001",
    ),
}
