"""The stage that flags predictions and gives their reasons. No model depends on it."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from driftline.decisions.choice import Budget, Importance
from driftline.decisions.effects import Evidence, Occlusion
from driftline.decisions.flagging import Flagging
from driftline.decisions.wording import Wording
from driftline.examples import widen
from driftline.features.encoding import read_date
from driftline.features.stage import FeatureStage
from driftline.output import PredictionBatch
from driftline.records import Reason
from driftline.storage.fields import stored
from driftline.training.faults import is_the_streams
from driftline.training.stage import Trainer
from driftline.training.steps import Steps

REASONS = 3
"""For each explained row, unless `explain` says otherwise."""
LONGEST_VALUE = 200
MOST_EFFECTS = 20_000
"""That are worked out at once."""


@dataclass
class DecisionState:
    flagging: Flagging = stored("flagging", Flagging)
    budget: Budget = stored("budget", Budget)
    importance: Importance = stored("importance", Importance)


class Decider:
    def __init__(
        self, state: DecisionState, steps: Steps, features: FeatureStage, trainer: Trainer
    ) -> None:
        """It only reads `features` and `trainer`."""
        self.state, self._steps, self._features, self._trainer = state, steps, features, trainer
        self._occlusion: Occlusion | None = None

    def decide(self, batch: PredictionBatch, evidence: Evidence, record: bool) -> PredictionBatch:
        """With its flags and reasons, by the model that has just predicted it.

        Without `record`, it takes each row as if it were the next, and changes nothing.
        """
        state, settings, count = self.state, self._steps.settings, len(batch.ids)
        if not (batch.model_version and count):
            return batch
        batch = state.flagging.decide(
            batch, self._trainer.state.model.class_counts, settings, record
        )
        if settings.explain == 0:
            return batch
        if self._occlusion is None or self._occlusion.deriver is not self._features.deriver():
            self._occlusion = Occlusion(self._features.deriver(), self._steps)
        occlusion, flagged = self._occlusion, batch.flagged
        told = state.budget.choose(
            batch.first_row, flagged, count, occlusion.cost, settings, record
        )
        sampled = state.importance.sample(flagged, count, occlusion.cost) if record else []
        rows, effects = sorted({*told, *sampled}), dict[int, np.ndarray]()
        size = 1 if self._steps.learner.looks_back else max(MOST_EFFECTS // occlusion.cost, 1)
        for at in range(0, len(rows), size):
            effects |= self._effects(occlusion, batch, evidence, rows[at : at + size], record)
        for row in filter(effects.__contains__, sampled):
            state.importance.add(occlusion.names, effects[row].tolist())
        told_effects = {row: effects[row] for row in told if row in effects}
        if not told_effects:
            return batch
        return batch._replace(reasons=self._reasons(occlusion.names, told_effects, batch, evidence))

    def facts(self) -> dict[str, Any]:
        """The fields of the next `Metrics`."""
        state = self.state
        return {"flagged": state.flagging.flagged, "importance": state.importance.take_news()}

    def _effects(
        self,
        occlusion: Occlusion,
        batch: PredictionBatch,
        evidence: Evidence,
        rows: list[int],
        record: bool,
    ) -> dict[int, np.ndarray]:
        """A row has none if the model fails on a variant of it, which is no cause to heal it."""
        earlier = evidence.values[:0]
        if self._steps.learner.sequential:
            earlier = self._trainer.lead_up(batch.first_row + rows[0] * record)
            earlier = widen(earlier, evidence.values.shape[2])
        try:
            model = self._trainer.state.model
            found = occlusion.effects(model, batch, evidence, np.array(rows), earlier)
        except Exception as error:
            if not is_the_streams(error):
                raise
            singles = [[row] for row in rows] if len(rows) > 1 else []
            parts = (self._effects(occlusion, batch, evidence, one, record) for one in singles)
            return {row: effects for part in parts for row, effects in part.items()}
        return dict(zip(rows, found, strict=True))

    def _reasons(
        self,
        names: list[str],
        effects: dict[int, np.ndarray],
        batch: PredictionBatch,
        evidence: Evidence,
    ) -> dict[int, list[Reason]]:
        scale, width = self._trainer.state.model.scale, evidence.values.shape[2]
        centre, spread = (widen(part[0], width).tolist() for part in (scale.centre, scale.spread))
        wording = Wording(self._features.state.columns, centre, spread, batch.classes)
        rows, table = list(effects), np.array(list(effects.values()))
        strongest = (-abs(table)).argsort(1, kind="stable")[
            :, : self._steps.settings.explain or REASONS
        ]
        records = evidence.cells[np.array(evidence.places)[rows]].records()
        found = zip(
            rows,
            records,
            strongest.tolist(),
            table.tolist(),
            evidence.values[rows, 0].tolist(),
            strict=True,
        )
        reasons: dict[int, list[Reason]] = {}
        for row, record, columns, moves, slots in found:
            reasons[row] = own = []
            for name, effect in ((names[at], moves[at]) for at in columns if moves[at]):
                value = record.get(name)
                if isinstance(value, str):
                    value = _spelt_alike(value)
                elif value is not None and not isfinite(value):
                    value = None
                text = wording.tell(name, value, slots, effect)
                own.append(Reason(name, value, float(f"{effect:.4g}"), text))
        return reasons


def _spelt_alike(text: str) -> str:
    """A date is written in one way, whichever source it came from."""
    if moment := read_date(text):
        return moment.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")
    return text[:LONGEST_VALUE]
