"""A stream's two alarms: `features` when its inputs move, and `concept` when its rule does."""

from dataclasses import dataclass

import numpy as np

from driftline.examples import BLOCK, Examples, widen
from driftline.features.columns import Columns
from driftline.features.scaling import Moments
from driftline.monitoring.drift.concept import ConceptDrift
from driftline.monitoring.drift.inputs import InputDrift
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

Finding = tuple[str, list[str], str]
"""An alarm's kind, the columns that moved, and its message."""


@dataclass
class DriftMonitor:
    inputs: InputDrift = stored("inputs", InputDrift)
    concept: ConceptDrift = stored("concept", ConceptDrift)

    @classmethod
    def starting_at(cls, row: int) -> "DriftMonitor":
        return cls(InputDrift(blocks=-(-row // BLOCK)))  # It dates moves by this count.

    def check(
        self,
        block: np.ndarray | None,
        labelled: Examples,
        columns: Columns,
        moments: Moments,
        settings: ModelSettings,
    ) -> list[Finding]:
        """Look at a window: the rows whose labels came, and any full block of [rows, slots]."""
        scale = (
            widen(moments.centre[0], len(columns), 0.0),
            widen(moments.spread[0], len(columns), 0.0).copy(),
        )
        # Derived slots follow the labels, and would hide a drift. What has no spread is left out.
        scale[1][columns.derived()] = 0
        is_fleet = bool(settings.series and columns.lags)
        if is_fleet and block is not None:  # Its levels and errors are left to monitoring/fleet.
            block = np.where(np.array(columns.owners) == (settings.label or "label"), 0, block)
        moved = block is not None and self.inputs.check(
            block, columns, scale[1], settings.false_alarms
        )
        findings = [("features", *moved)] if moved else []
        if is_fleet:
            return findings
        drifts = self.concept.check(labelled, self.inputs.moves, columns, scale, settings)
        return findings + [("concept", *drift) for drift in drifts]
