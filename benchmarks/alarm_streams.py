"""Generated streams for the alarms, and a way to watch them without the cost of a learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from driftline.cells import Cells
from driftline.examples import BLOCK, NO_EXAMPLES, NO_LESSONS, NOTHING, Examples
from driftline.features.columns import Columns
from driftline.features.scaling import Moments
from driftline.features.stage import FeatureStage, FeatureState
from driftline.kernels import load_kernels
from driftline.learners.estimator import Traits
from driftline.monitoring.drift.monitor import DriftMonitor
from driftline.records import Alarm
from driftline.settings.model import ModelSettings

Shape = tuple[int, ...]
Window = tuple[np.ndarray, Examples, Columns, Moments]
NOISES: dict[str, Callable[[Generator, Shape], np.ndarray]] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape) * 12**0.5,
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape) / (np.e**2 - np.e) ** 0.5,
    "Student's t(3)": lambda rng, shape: rng.standard_t(3, shape) / 3**0.5,
    "1% flags": lambda rng, shape: (rng.random(shape) < 0.01) / 0.0099**0.5,
}
"""Each has a standard deviation of 1."""
SEASONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sine": lambda turn: np.sin(2 * np.pi * turn),
    "square": lambda turn: np.sign(turn % 1 - 0.5),
    "sawtooth": lambda turn: 2 * (turn % 1),
    "pulse": lambda turn: 2.0 * (turn % 1 < 0.1),
}


@dataclass
class Case:
    values: np.ndarray
    """[rows, columns], named x0, x1 and so on. An array of objects may hold text."""
    labels: np.ndarray | None = None
    issued: np.ndarray | None = None
    """What a learner predicted, as [rows, classes] or [rows, 1]."""
    regression: bool = False
    delay: int = 0
    """How many blocks late the labels come."""

    def windows(self) -> Iterator[Window]:
        """What a stream would hand to `DriftMonitor.check`."""
        arrivals = self._arrivals()
        for number, (block, columns, moments) in enumerate(arrivals):
            if self.labels is None or (earlier := number - self.delay) < 0:
                yield block, NO_EXAMPLES, columns, moments
                continue
            rows, values = np.arange(BLOCK) + BLOCK * earlier, arrivals[earlier][0][:, None]
            issued = np.empty((BLOCK, 0)) if self.issued is None else self.issued[rows]
            labelled = Examples(rows, self.labels[rows].astype(float), NOTHING, values, issued)
            yield block, labelled, columns, moments

    def alarms(self, false_alarms: float = 1.0) -> list[Alarm]:
        monitor, settings = DriftMonitor(), replace(self.settings(), false_alarms=false_alarms)
        return [
            Alarm("generated", number * BLOCK - 1, *finding)
            for number, window in enumerate(self.windows(), 1)
            for finding in monitor.check(*window, settings)
        ]

    def settings(self) -> ModelSettings:
        return ModelSettings(task="regression" if self.regression else "classification")

    def _arrivals(self) -> list[tuple[np.ndarray, Columns, Moments]]:
        load_kernels()
        stage, arrivals = FeatureStage(FeatureState(), Traits(), ModelSettings()), []
        state, names = stage.state, [f"x{n}" for n in range(self.values.shape[1])]
        for start in range(0, len(self.values) - BLOCK + 1, BLOCK):
            values = self.values[start : start + BLOCK]
            if values.dtype == object or not start:
                cells = Cells.of_columns(dict(zip(names, values.T.tolist(), strict=True)))
                for _, rows, _ in stage.encode(cells, np.ones(BLOCK, bool), 2):
                    blank = np.full((len(rows), 2), np.nan)
                    stage.record(rows, blank[:, 0], blank, NO_LESSONS, frozen=False)
                block = stage.close_block()
                assert block is not None
            else:
                block = values.take([names.index(name) for name in state.columns.owners], 1)
                state.moments = state.moments.including(block[:, None])
            arrivals.append((block, state.columns, state.moments))
        return arrivals


def labelled(rng: Generator, values: np.ndarray, task: str = "two classes") -> Case:
    """Labels from one noisy, curved rule, and the predictions of a learner that knows it."""
    first, second, third = values[:, :3].clip(-8, 8).T
    rule = first - second + 0.3 * third**2
    noisy = rule + 0.5 * rng.standard_t(4, len(rule))
    if task == "regression":
        return Case(values, noisy, rule[:, None], regression=True)
    shares = {"two classes": [0.5], "1% positives": [0.99], "five classes": [0.3, 0.6, 0.9, 0.99]}
    edges = np.quantile(noisy, shares[task])
    issued = np.eye(len(edges) + 1)[np.searchsorted(edges, rule)]
    return Case(values, np.searchsorted(edges, noisy), 0.8 * issued + 0.2 / issued.shape[1])


def mixed_noise(rng: Generator, rows: int, columns: int) -> np.ndarray:
    """Every kind of noise in turn, with some values of the last column missing."""
    noises = list(NOISES.values())
    values = np.column_stack([noises[n % len(noises)](rng, (rows,)) for n in range(columns)])
    values[rng.random(rows) < 0.05, -1] = np.nan
    return values


def autocorrelated(rng: Generator, shape: Shape, phi: float) -> np.ndarray:
    """Stationary AR(1) noise with a standard deviation of 1."""
    values = rng.normal(size=shape)
    values[1:] *= (1 - phi**2) ** 0.5
    lag = 1
    while lag < len(values):  # The recursion, by doubling.
        values[lag:] += phi**lag * values[:-lag]
        lag *= 2
    return values


def seasonal(rng: Generator, rows: int, season: str, period: float) -> np.ndarray:
    """Six columns in random phases, from faint seasons to nearly noiseless ones."""
    turns = np.arange(rows)[:, None] / period + rng.random(6)
    return SEASONS[season](turns) + rng.normal(size=turns.shape) * [3, 2, 1, 0.5, 0.2, 0.02]


def shifted(rng: Generator, noise: str, at: int, rows: int) -> np.ndarray:
    """Twenty columns, of which x7 moves by one standard deviation."""
    if noise != "categories":
        values = NOISES[noise](rng, (rows, 20))
        values[at:, 7] += rng.choice([-1, 1])
        return values
    codes = rng.integers(5, size=(rows, 20))
    codes[at:, 7] *= rng.random(rows - at) < 0.5  # The first category goes from 20% to 60%.
    return np.array(list("abcde"), object)[codes]
