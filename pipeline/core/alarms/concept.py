"""The `concept` alarm: rises in the errors of a reference model, and of the issued predictions."""

from dataclasses import dataclass, field
from math import nan

import numpy as np

from pipeline.core.alarms.causes import ERROR, LEARNER, REFERENCE, Causes
from pipeline.core.alarms.history import WINDOWS, History, Scores, summarise, threshold
from pipeline.core.alarms.messages import Errors, concept_message
from pipeline.core.alarms.reference import Reference
from pipeline.core.examples import BLOCK, Examples, widen
from pipeline.core.features import Columns
from pipeline.core.scaling import WILD, Moments
from pipeline.settings.model import ModelSettings

ROW, LABEL, ISSUED, CHANCE, VALUES = range(5)
"""The fields of a labelled row. CHANCE is the probability that was issued for its class."""
ABOVE, BELOW = 1, 2
"""In regression, the slots of the residuals' positive and negative parts."""
GROUPS = 16
"""Further classes share the reference's outputs and the signals of these."""
WARM_UP = 2
"""The batches that a new reference learns before its errors count."""
RECHECK = 10
"""Once in this many batches, a numeric reference is checked for having learned error codes."""
ROUNDING = 1e-11
RECENCY = 2
"""Models err more while they are young, so their first errors should fade."""
NEAR_MISS = ([-1.0, -0.4, -0.1, 0.1], [0.0, 1.0, 1.0, 0.0])
"""A row's weight, by how far its true class leads the others, in standard deviations of leads."""


@dataclass
class Concept:
    waiting: np.ndarray = field(default_factory=lambda: np.empty((0, VALUES)))
    """The labelled rows that do not yet fill a batch."""
    causes: Causes = field(default_factory=Causes)
    reference: Reference = field(default_factory=Reference)
    history: History = field(default_factory=lambda: History(RECENCY))

    def check(
        self,
        labelled: Examples,
        moves: list[int],
        columns: Columns,
        moments: Moments,
        settings: ModelSettings,
    ) -> list[tuple[list[str], str]]:
        """The columns and the message of each alarm. `moves` has the rows where inputs moved."""
        if not labelled:
            return []
        regression = settings.task == "regression"
        rows = _table(labelled, len(columns), regression)
        rows = np.concatenate([widen(self.waiting, rows.shape[1]), rows])
        alarms = []
        while len(rows) >= BLOCK:
            batch, rows = rows[:BLOCK], rows[BLOCK:]
            if (scores := self._score(batch, moments, regression)) is None:
                continue
            strength = np.maximum(scores.z.max(0), 0)
            limit = threshold(settings.false_alarms, scores, sides=1)
            if not self.history.crossed(strength, limit).any():
                continue
            moved, reference = self.causes.include(moves), self.reference
            drift = self.causes.is_drift(
                scores, limit, moved, reference.batches, len(reference.mean())
            )
            if drift:
                alarms.append(self._describe(scores, columns, regression))
            if drift or moved:
                self._start_again()
        self.waiting = rows.copy()
        return alarms

    def _start_again(self) -> None:
        self.causes, self.reference, self.history = Causes(), Reference(), History(RECENCY)

    def _score(self, batch: np.ndarray, moments: Moments, regression: bool) -> Scores | None:
        """Test the reference on a batch, then train it."""
        reference, labels = self.reference, batch[:, LABEL]
        if regression:
            targets = labels[:, None]
        else:
            groups = labels.astype(int) % GROUPS
            targets = np.eye(max(groups.max() + 1, reference.cross.shape[-1], 2))[groups]
        terms = reference.terms(batch[:, VALUES:], targets, moments)
        fitted = reference.predict(terms)
        if regression:
            if not reference.batches:
                fitted[:] = np.median(labels)
            residuals = _tame(np.column_stack([targets - fitted, labels - batch[:, ISSUED]]))
            residuals[np.abs(residuals) < ROUNDING * np.abs(targets)] = 0
            targets = fitted + residuals[:, :1]
            losses = np.stack([np.abs(residuals), residuals, -residuals], 2).clip(0)
            blind = np.abs(targets - reference.mean()).mean()
        else:
            losses = _class_losses(batch, targets, fitted)
            blind = (groups != reference.mean().argmax()).mean()
        self.causes.note(batch[:, ROW].min(), blind, *reference.displacement(terms))
        reference.learn(terms, targets, targets - fitted)
        if regression and reference.batches % RECHECK == 0:
            low, high = np.quantile(labels, [0.25, 0.75])
            if 0 < (high - low) * WILD < blind:
                self._start_again()
                return None
        if reference.batches <= WARM_UP:
            return None
        unknown = np.isnan(losses)
        losses[unknown] = 0
        return self.history.add(summarise(losses, BLOCK - unknown.sum(0)))

    def _describe(
        self, scores: Scores, columns: Columns, regression: bool
    ) -> tuple[list[str], str]:
        window = scores.strongest_window()
        before, after = scores.before[window], scores.after[window]
        reference, learner = (
            Errors(before[model, ERROR], after[model, ERROR], scores.z[window, model].max())
            for model in (REFERENCE, LEARNER)
        )
        effects: dict[str, bool | None] = {}
        for slot, upwards in self.reference.changed_effects():
            name = columns.owners[slot]
            directed = regression and columns.numbers.get(name) == slot
            effects.setdefault(name, upwards if directed else None)
        bias = after[REFERENCE, ABOVE] - after[REFERENCE, BELOW] if regression else None
        labels = int(WINDOWS[window]) * BLOCK
        return list(effects), concept_message(labels, reference, learner, bias, effects)


def _table(labelled: Examples, width: int, regression: bool) -> np.ndarray:
    table = np.full((len(labelled), VALUES + width), nan)
    table[:, ROW], table[:, LABEL] = [example.row for example in labelled], labelled.labels()
    table[:, VALUES:] = labelled.values(width)[:, 0]
    issued = widen(labelled.issued(), 1)
    if regression:
        table[:, ISSUED] = issued[:, 0]
    else:
        chances, labels = np.fmax(issued, 0), table[:, LABEL].astype(int)
        table[:, ISSUED] = chances.argmax(1)
        table[:, CHANCE] = widen(chances, labels.max() + 1, 0.0)[np.arange(len(labels)), labels]
        table[np.isnan(issued[:, 0]), ISSUED:VALUES] = nan
    return table


def _tame(residuals: np.ndarray) -> np.ndarray:
    """Clip the few that are far beyond the rest of their batch."""
    reach = 4 * np.sort(np.fmax(np.abs(residuals), 0), 0)[-BLOCK // 20]
    return np.minimum(np.maximum(residuals, -reach), reach)


def _class_losses(batch: np.ndarray, targets: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """[rows, models, signals]: an error, a squared loss, and a miss of each class.

    A moved boundary raises one class's misses even where less noise lowers the sum of all.
    The reference counts the near ones alone, since the far ones are mostly noise.
    """
    own = fitted[targets > 0]
    lead = own - (fitted - 1e9 * targets).max(1)
    losses = np.empty((len(batch), 2, 2 + targets.shape[1]))
    losses[:, REFERENCE, ERROR] = lead < 0
    losses[:, LEARNER, ERROR] = np.sign(np.abs(batch[:, ISSUED] - batch[:, LABEL]))
    losses[:, REFERENCE, 1] = np.square(1 - own.clip(0, 1))
    losses[:, LEARNER, 1] = np.square(1 - batch[:, CHANCE])
    near = np.interp(lead / (2 * fitted.std(0).max() + 1e-9), *NEAR_MISS)
    losses[:, REFERENCE, 2:] = targets * near[:, None]
    losses[:, LEARNER, 2:] = targets * losses[:, LEARNER, :1]
    return losses
