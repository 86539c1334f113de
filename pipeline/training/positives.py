"""Where only positives are reported, a model learns of each row at once, and not once it matures.

Every row trains as the default class when it arrives, and a positive trains again when it is
reported. So a row whose chance is p gives 1 + p examples, of which p are positive. The model learns
q = p / (1 + p), and the chance is q / (1 - q). Ktena et al. (2019) call this fake negative
calibration.

Positives are days older than the fake negatives beside them, and may come in batches. A model that
could tell when a row came would learn that, and not the rule. So such slots are hidden from it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from driftline.storage.fields import stored

REMEMBERED = 500
"""About how many labels it takes a model to get used to the one way of training, or the other."""
SURE = 0.9
"""Noise in q can make a chance pass 1. Above this they are pressed together, in order."""


@dataclass
class FakeNegatives:
    default: int = stored("default", 0)
    """The class that every row first trains as."""
    share: float = stored("share", 0.0)
    """Of a model's recent training, how much was done this way."""
    hidden: list[int] = stored("hidden", list)

    def note(self, default: float | None, labels: int, learned: int) -> None:
        """A window of so many labels, of all that are `learned`, had this default class or none."""
        if default is not None:
            self.default = int(default)
        weight = min(labels / min(learned, REMEMBERED), 1)
        self.share += ((default is not None) - self.share) * weight
        if self.share < 1e-3:
            self.share, self.hidden = 0.0, []

    def hide(self, slots: Iterable[int]) -> None:
        self.hidden = sorted({*self.hidden, *slots})

    def blind(self, values: np.ndarray) -> np.ndarray:
        """Make the hidden slots of [rows, views, slots] missing, in place."""
        if self.hidden:
            values[..., [slot for slot in self.hidden if slot < values.shape[2]]] = np.nan
        return values

    def calibrate(self, chances: np.ndarray) -> np.ndarray:
        """[rows, classes]"""
        if not self.share or self.default >= chances.shape[1]:
            return chances
        others = np.delete(chances, self.default, 1).sum(1, keepdims=True).clip(1e-300, 1 - 1e-9)
        positive = others / (1 - self.share * others)
        pressed = 1 - (1 - SURE) ** 2 / (1 - SURE + np.maximum(positive - SURE, 0))
        positive = np.where(positive > SURE, pressed, positive)
        calibrated = chances * (positive / others)
        calibrated[:, self.default] = 1 - positive[:, 0]
        return calibrated
