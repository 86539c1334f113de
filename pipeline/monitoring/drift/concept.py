"""The `concept` alarm: rises in the errors of a reference model, and of the issued predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, isnan, nan, sqrt

import numpy as np

from driftline.examples import BLOCK, Examples
from driftline.features.columns import Columns
from driftline.features.scaling import WILD
from driftline.kernels import DoubleMatrices, DoubleMatrix, Doubles, Indices, checked_kernel
from driftline.monitoring.drift.causes import ERROR, LEARNER, REFERENCE, Causes
from driftline.monitoring.drift.history import Scores, SignalHistory, Verdict
from driftline.monitoring.drift.messages import Errors, concept_message
from driftline.monitoring.drift.reference import Reference
from driftline.monitoring.drift.scores import WINDOWS
from driftline.monitoring.drift.summary import summarise
from driftline.monitoring.sums import most_probable, probability
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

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
ONE_HOT = np.eye(GROUPS)


@dataclass
class ConceptDrift:
    waiting: np.ndarray = stored("waiting", lambda: np.empty((0, VALUES)))
    """The labelled rows that do not yet fill a batch."""
    causes: Causes = stored("causes", Causes)
    reference: Reference = stored("reference", Reference)
    history: SignalHistory = stored("history", lambda: SignalHistory(RECENCY))

    def check(
        self,
        labelled: Examples,
        moves: list[int],
        columns: Columns,
        scale: tuple[np.ndarray, np.ndarray],
        settings: ModelSettings,
    ) -> Iterator[tuple[list[str], str]]:
        """The columns and message of each alarm.

        `moves` has the rows where inputs moved, and `scale` the slots' centres and spreads.
        """
        regression = settings.task == "regression"
        rows = np.full((len(self.waiting) + len(labelled), VALUES + len(columns)), nan)
        rows[: len(self.waiting), : self.waiting.shape[1]] = self.waiting
        new, values = rows[len(self.waiting) :], labelled.values[:, 0]
        _tabulate(labelled.rows, labelled.labels, labelled.issued, regression, new)
        new[:, VALUES : VALUES + values.shape[1]] = values
        whole = len(rows) - len(rows) % BLOCK
        self.waiting = rows[whole:].copy()
        for start in range(0, whole, BLOCK):
            if verdict := self._take(rows[start : start + BLOCK], scale, settings):
                moved, reference = self.causes.include(moves), self.reference
                drift = self.causes.is_drift(
                    verdict.scores, verdict.limit, moved, reference.batches, len(reference.mean())
                )
                if drift:
                    yield self._describe(verdict.scores, columns, regression)
                if drift or moved:
                    self._start_again()

    def _start_again(self) -> None:
        self.causes, self.reference, self.history = Causes(), Reference(), SignalHistory(RECENCY)

    def _take(
        self, batch: np.ndarray, scale: tuple[np.ndarray, np.ndarray], settings: ModelSettings
    ) -> Verdict | None:
        """Test the reference on a batch, and then train it."""
        reference, regression = self.reference, settings.task == "regression"
        age, values = reference.batches, np.ascontiguousarray(batch[:, VALUES:])
        targets = batch[:, LABEL, None] if regression else self._one_hot(batch[:, LABEL])
        reference.admit(values, targets, *scale)
        fitted = reference.predict(terms := reference.terms(values, *scale))
        if regression:
            if not age:
                fitted[:] = np.median(targets)
            losses, targets = _number_losses(batch, fitted)
            blind = float(np.abs(targets - reference.mean()).mean())
            if (age + 1) % RECHECK == 0:
                low, high = np.quantile(batch[:, LABEL], [0.25, 0.75])
                if 0 < (high - low) * WILD < blind:
                    self._start_again()
                    return None
        else:
            losses = np.empty((BLOCK, 2, 2 + targets.shape[1]))
            blind = _class_losses(batch, fitted, int(reference.mean().argmax()), losses)
        self.causes.note(float(batch[:, ROW].min()), blind, *reference.displacements(terms))
        reference.learn(terms, targets, targets - fitted)
        if age < WARM_UP:
            return None
        return self.history.add(summarise(losses), settings.false_alarms, sides=1)

    def _one_hot(self, labels: np.ndarray) -> np.ndarray:
        groups = labels.astype(int) % GROUPS
        return ONE_HOT[groups, : max(groups.max() + 1, self.reference.cross.shape[-1], 2)]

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


@checked_kernel
def _tabulate(
    rows: Indices, labels: Doubles, issued: DoubleMatrix, regression: bool, table: DoubleMatrix
) -> None:
    """Fill in the fields before VALUES. ISSUED and CHANCE stay NaN if there was no model."""
    for at in range(len(rows)):
        table[at, ROW], table[at, LABEL] = rows[at], labels[at]
        if not issued.shape[1] or isnan(issued[at, 0]):
            continue
        if regression:
            table[at, ISSUED] = issued[at, 0]
        else:
            table[at, ISSUED] = most_probable(issued[at])
            table[at, CHANCE] = probability(issued[at], int(labels[at]))


def _number_losses(batch: np.ndarray, fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[rows, models, signals]: a residual's size and its two parts. Then the targets to learn."""
    targets = batch[:, LABEL, None]
    residuals = targets - np.column_stack([fitted, batch[:, ISSUED]])
    # Clip the few that are far beyond the rest of their batch.
    reach = 4 * np.sort(np.fmax(np.abs(residuals), 0), 0)[-BLOCK // 20]
    residuals = np.minimum(np.maximum(residuals, -reach), reach)
    residuals[np.abs(residuals) < ROUNDING * np.abs(targets)] = 0
    losses = np.maximum(np.stack([np.abs(residuals), residuals, -residuals], 2), 0)
    return losses, fitted + residuals[:, :1]


@checked_kernel
def _class_losses(
    batch: DoubleMatrix, fitted: DoubleMatrix, commonest: int, losses: DoubleMatrices
) -> float:
    """[rows, models, signals]: an error, a squared loss, and a miss of each class.

    A moved boundary raises one class's misses even where less noise lowers the sum of all.
    The reference counts the near ones alone, since the far ones are mostly noise.
    Gives the error rate of always guessing the commonest class.
    """
    groups, widest, blind = fitted.shape[1], 0.0, 0
    for group in range(groups):
        mean, squares = 0.0, 0.0
        for row in range(BLOCK):
            mean += fitted[row, group] / BLOCK
        for row in range(BLOCK):
            squares += (fitted[row, group] - mean) ** 2
        widest = max(widest, sqrt(squares / BLOCK))
    for row in range(BLOCK):
        truth, rival = int(batch[row, LABEL]) % GROUPS, -inf
        for group in range(groups):
            rival = rival if group == truth else max(rival, fitted[row, group])
        own = fitted[row, truth]
        # A miss is near, in full, from 0.1 to 0.4 deviations of the lead, and not past 1.
        lead = (own - rival) / (2 * widest + 1e-9)
        near = min(max(min((lead + 1) / 0.6, (0.1 - lead) / 0.2), 0.0), 1.0)
        guess = batch[row, ISSUED]
        wrong = nan if isnan(guess) else 1.0 if guess != batch[row, LABEL] else 0.0
        losses[row, REFERENCE, 0], losses[row, LEARNER, 0] = own < rival, wrong
        losses[row, REFERENCE, 1] = (1 - min(max(own, 0.0), 1.0)) ** 2
        losses[row, LEARNER, 1] = (1 - batch[row, CHANCE]) ** 2
        for group in range(groups):
            losses[row, REFERENCE, 2 + group] = near * (group == truth)
            losses[row, LEARNER, 2 + group] = wrong * (group == truth)
        blind += truth != commonest
    return blind / BLOCK
