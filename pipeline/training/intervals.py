"""A 90% interval around any learner's numbers, by adaptive conformal inference.

Gibbs and Candès (2021): take a quantile of recent errors, and move its level by the misses.
"""

from dataclasses import dataclass

import numpy as np

from driftline.examples import NOTHING, Examples
from driftline.storage.fields import stored

COVERAGE = 0.9
REMEMBERED = 500
STEP = 0.002
NORMAL_QUANTILE = 1.645


@dataclass
class Interval:
    errors: np.ndarray = stored("errors", NOTHING)
    level: float = stored("level", COVERAGE)
    radius: float = stored("radius", 0.0)

    def learn(self, window: Examples, spread: float) -> None:
        """Adapt to a window's errors. Until there are enough, go by the labels' spread."""
        if (issued := window.issued).size:
            scored = ~np.isnan(issued[:, 0])
            (centre, lower, upper), labels = issued[scored].T, window.labels[scored]
            self.errors = np.append(self.errors, np.abs(labels - centre))[-REMEMBERED:]
            surplus = np.sum(((labels < lower) | (labels > upper)) - (1 - COVERAGE))
            self.level = float(np.clip(self.level + STEP * surplus, 0.5, 1))
        enough = len(self.errors) >= 20
        self.radius = float(
            np.quantile(self.errors, self.level) if enough else NORMAL_QUANTILE * spread
        )

    def around(self, predictions: np.ndarray) -> np.ndarray:
        """[rows, 3] for [rows, 1]: each prediction and its bounds."""
        return predictions + np.array([0, -self.radius, self.radius])
