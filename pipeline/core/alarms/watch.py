"""A stream's two alarms: `features` when its inputs move, and `concept` when its rule does."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.core.alarms.concept import Concept
from pipeline.core.alarms.inputs import Inputs
from pipeline.core.examples import Examples
from pipeline.core.features import Columns
from pipeline.core.scaling import Moments
from pipeline.settings.model import ModelSettings

Finding = tuple[str, list[str], str]
"""An alarm's kind, the columns that moved, and its message."""


@dataclass
class Watch:
    inputs: Inputs = field(default_factory=Inputs)
    concept: Concept = field(default_factory=Concept)

    def check(
        self,
        block: np.ndarray,
        labelled: Examples,
        columns: Columns,
        moments: Moments,
        settings: ModelSettings,
    ) -> list[Finding]:
        """Look at the last 100 arrivals, as [rows, slots], and the labels that came with them."""
        findings: list[Finding] = []
        if moved := self.inputs.check(block, columns, moments, settings.false_alarms):
            findings.append(("features", *moved))
        drifts = self.concept.check(labelled, self.inputs.moves, columns, moments, settings)
        return findings + [("concept", *drift) for drift in drifts]
