"""The `concept` alarm: rises in the errors of a reference model, and of the issued predictions."""

from dataclasses import dataclass, field
from math import nan
from typing import Literal

import numpy as np

from pipeline.core.alarms.history import WINDOWS, History, Scores, summarise, threshold
from pipeline.core.alarms.messages import Errors, concept_message
from pipeline.core.alarms.reference import Reference
from pipeline.core.examples import BLOCK, Examples, widen
from pipeline.core.features import Columns
from pipeline.core.scaling import WILD, Moments
from pipeline.settings.model import ModelSettings

ROW, LABEL, ISSUED, CHANCE, VALUES = range(5)
"""The fields of a labelled row. CHANCE is the probability that was issued for its class."""
REFERENCE, LEARNER = range(2)
ERROR, ABOVE, BELOW = range(3)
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
SHADOW = 24
"""For how many batches a move of the inputs can be the cause of a rise in errors."""
LATENCY = 6 * BLOCK
"""A move of the inputs is found within this many rows."""
NOVEL = 2.0
"""Inputs this novel have moved, if too slowly for an alarm. A counter stays below it."""
SWING = 0.3
"""Inputs this far from their usual mix change the errors of a rule that is only roughly right."""
WORSE = 3.0
"""The score from which a model's overall error supports another signal's alarm."""
RIVAL = 1.15
"""A reference whose errors are within this factor of the learner's is as good a witness."""
OVERWHELMING = 1.6
"""This many times the threshold needs no such support."""
USELESS = 1.25
"""A rule whose errors are this many times those of ignoring the inputs is wrong, not just rough."""


@dataclass
class Concept:
    waiting: np.ndarray = field(default_factory=lambda: np.empty((0, VALUES)))
    """The labelled rows that do not yet fill a batch."""
    batches: list[list[float]] = field(default_factory=list)
    """For the latest batches: first row, error of ignoring the inputs, and displacements."""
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
            window = int(scores.z.max((1, 2)).argmax())
            inputs = self._inputs(window, moves)
            if drift := self._is_drift(scores, window, inputs, limit):
                alarms.append(self._describe(scores, window, columns, regression))
            if drift or inputs == "moved":
                self._start_again()
        self.waiting = rows.copy()
        return alarms

    def _start_again(self) -> None:
        self.batches, self.reference, self.history = [], Reference(), History(RECENCY)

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
        facts = [float(batch[:, ROW].min()), float(blind), *reference.displacement(terms)]
        self.batches = [*self.batches, facts][-SHADOW:]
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

    def _inputs(self, window: int, moves: list[int]) -> Literal["steady", "swinging", "moved"]:
        rows, _, novelty, swing = np.array(self.batches).T
        latest = slice(-WINDOWS[window], None)
        found = any(rows.min() < row <= rows.max() + LATENCY for row in moves)
        if found or novelty[latest].mean() > NOVEL:
            return "moved"
        return "swinging" if swing[latest].mean() > SWING else "steady"

    def _is_drift(self, scores: Scores, window: int, inputs: str, limit: float) -> bool:
        """Other inputs can make a true rule err more, but hardly more than having no rule."""
        blinds = np.array(self.batches)[:, 1]
        if _only_the_learner_stumbled(scores, window, blinds.mean()):
            return False
        if inputs == "steady":
            return True
        both_worse = scores.z[:, :, ERROR].max(0).min() > WORSE
        if inputs == "swinging":
            return bool(both_worse or scores.z.max() > OVERWHELMING * limit)
        blind = max(blinds.mean(), blinds[-WINDOWS[window] :].mean())
        if (groups := len(self.reference.mean())) > 1:
            blind = min(blind, 1 - 1 / groups)  # Guessing also ignores the inputs.
        useless = scores.after[window, REFERENCE, ERROR] > USELESS * blind
        return bool(both_worse and useless)

    def _describe(
        self, scores: Scores, window: int, columns: Columns, regression: bool
    ) -> tuple[list[str], str]:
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


def _only_the_learner_stumbled(scores: Scores, window: int, blind: float) -> bool:
    """Whether a reference that knows the rule about as well as the learner noticed nothing."""
    reference, learner = scores.before[window, :, ERROR]
    knows = reference < RIVAL * learner and USELESS * reference < blind
    return bool(knows and scores.z[:, REFERENCE].max() < WORSE)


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
