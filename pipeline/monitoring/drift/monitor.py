"""A stream's two alarms: `features` when its inputs move, and `concept` when its rule does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftline.examples import BLOCK, widen
from driftline.features.columns import Columns
from driftline.features.scaling import Moments
from driftline.monitoring.drift.concept import ConceptDrift
from driftline.monitoring.drift.inputs import InputDrift
from driftline.monitoring.labelled import Labelled
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

Finding = tuple[int, str, list[str], str]
"""An alarm's window, its kind, the columns that moved, and its message."""


@dataclass
class DriftMonitor:
    inputs: InputDrift = stored("inputs", InputDrift)
    concept: ConceptDrift = stored("concept", ConceptDrift)

    @classmethod
    def starting_at(cls, row: int) -> "DriftMonitor":
        return cls(InputDrift(blocks=-(-row // BLOCK)))  # It dates moves by this count.

    def check(
        self,
        blocks: np.ndarray,
        labelled: Labelled,
        columns: Columns,
        moments: Sequence[Moments],
        settings: ModelSettings,
    ) -> list[Finding]:
        """Look at some windows: their arrivals, as [windows, rows, slots], and their labels.

        What it finds does not depend on how many windows come together.
        """
        pairs = np.array([(each.centre[0], each.spread[0]) for each in moments])
        scales = widen(pairs, len(columns), 0.0)
        moved, moves = self.inputs.check(blocks, columns, scales[:, 1], settings.false_alarms)
        drifts = self.concept.check(labelled, moves, columns, scales, settings)
        findings = [(window, "features", names, text) for window, names, text in moved]
        findings += [(window, "concept", names, text) for window, names, text in drifts]
        return sorted(findings, key=lambda finding: finding[0])
