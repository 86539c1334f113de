"""Raises an alarm when a stream's error rate rises."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.examples import Examples
from pipeline.core.features import Columns
from pipeline.core.scaling import Moments
from pipeline.settings.model import ModelSettings

Finding = tuple[str, list[str], str]
"""An alarm's kind, the columns that moved, and its message."""


@dataclass
class Watch:
    rows: int = 0
    errors: int = 0

    def check(
        self,
        block: np.ndarray,
        labelled: Examples,
        columns: Columns,
        moments: Moments,
        settings: ModelSettings,
    ) -> list[Finding]:
        """Look at the last 100 arrivals, as [rows, slots], and the labels that came with them."""
        if settings.task == "regression" or not labelled or not (issued := labelled.issued()).size:
            return []
        wrong = int((np.fmax(issued, 0).argmax(1) != labelled.labels()).sum())
        before = (self.errors + 1) / (self.rows + 2)
        self.rows, self.errors = self.rows + len(labelled), self.errors + wrong
        if wrong - before * len(labelled) < 4 * (len(labelled) * before * (1 - before)) ** 0.5:
            return []
        self.rows = self.errors = 0
        return [("concept", [], f"Errors rose from {before:.0%} to {wrong / len(labelled):.0%}.")]
