"""The `concept` alarm: rises in the errors of a reference model, and of the issued predictions."""

from dataclasses import dataclass
from math import nan

import numpy as np

from driftline.examples import BLOCK, widen
from driftline.features.columns import Columns
from driftline.features.scaling import WILD
from driftline.monitoring.drift.causes import ERROR, LEARNER, REFERENCE, Causes
from driftline.monitoring.drift.history import (
    LOOK_AHEAD,
    WINDOWS,
    Scores,
    SignalHistory,
    Verdict,
    summarise,
)
from driftline.monitoring.drift.messages import Errors, concept_message
from driftline.monitoring.drift.reference import Reference, displacements
from driftline.monitoring.labelled import Labelled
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
NEAR_MISS = ([-1.0, -0.4, -0.1, 0.1], [0.0, 1.0, 1.0, 0.0])
"""A row's weight, by how far its true class leads the others, in standard deviations of leads."""


@dataclass
class ConceptDrift:
    waiting: np.ndarray = stored("waiting", lambda: np.empty((0, VALUES)))
    """The labelled rows that do not yet fill a batch."""
    causes: Causes = stored("causes", Causes)
    reference: Reference = stored("reference", Reference)
    history: SignalHistory = stored("history", lambda: SignalHistory(RECENCY))

    def check(
        self,
        labelled: Labelled,
        moves: list[list[int]],
        columns: Columns,
        scales: np.ndarray,
        settings: ModelSettings,
    ) -> list[tuple[int, list[str], str]]:
        """The window, columns and message of each alarm.

        For each window, `moves` has the rows where inputs moved, and `scales` the columns' moments.
        """
        regression = settings.task == "regression"
        rows = _table(labelled, regression)
        # A batch belongs to the window that completes it.
        windows = labelled.window[BLOCK - 1 - len(self.waiting) :: BLOCK]
        rows = np.concatenate([widen(self.waiting, rows.shape[1]), rows])
        batches = rows[: BLOCK * len(windows)].reshape(-1, BLOCK, rows.shape[1])
        self.waiting, alarms, done = rows[BLOCK * len(windows) :].copy(), [], 0
        while done < len(batches):
            ahead = slice(done, done + LOOK_AHEAD)
            taken, verdict = self._take(batches[ahead], scales[windows[ahead]], settings)
            done += taken
            if verdict is None or not verdict.crossed.any():
                continue
            window, reference = int(windows[done - 1]), self.reference
            moved = self.causes.include(moves[window])
            drift = self.causes.is_drift(
                verdict.scores, verdict.limit, moved, reference.batches, len(reference.mean())
            )
            if drift:
                alarms.append((window, *self._describe(verdict.scores, columns, regression)))
            if drift or moved:
                self._start_again()
        return alarms

    def _start_again(self) -> None:
        self.causes, self.reference, self.history = Causes(), Reference(), SignalHistory(RECENCY)

    def _take(
        self, batches: np.ndarray, scales: np.ndarray, settings: ModelSettings
    ) -> tuple[int, Verdict | None]:
        """Test and train the reference on as many batches as are alike, or until a signal moves."""
        regression, age = settings.task == "regression", self.reference.batches
        if age < WARM_UP:
            batches = batches[:1]
        elif regression:  # A recheck is made on the first of them.
            batches = batches[: RECHECK - (age + 1) % RECHECK]
        targets = batches[..., LABEL, None] if regression else self._one_hot(batches[..., LABEL])
        count = self.reference.admit(
            batches[: len(targets), :, VALUES:], targets, scales[: len(targets)]
        )
        batches, targets = batches[:count], targets[:count]
        terms = self.reference.terms(batches[..., VALUES:], scales[:count])
        references, losses, blind = self._follow(batches, terms, targets, regression)
        if regression and (age + 1) % RECHECK == 0:
            low, high = np.quantile(batches[0, :, LABEL], [0.25, 0.75])
            if 0 < (high - low) * WILD < blind[0]:
                self._start_again()
                return 1, None
        verdict = None
        if age >= WARM_UP:
            unknown = np.isnan(losses)
            losses[unknown] = 0
            summaries = summarise(losses, BLOCK - unknown.sum(1))
            verdict = self.history.add(summaries, settings.false_alarms, sides=1)
            count = verdict.taken
        facts = batches[..., ROW].min(1), blind, *displacements(references[:-1], terms)
        self.causes.note(np.stack(facts, 1)[:count])
        self.reference = references[count]
        return count, verdict

    def _one_hot(self, labels: np.ndarray) -> np.ndarray:
        """The targets of the batches that come before the next one with a new class."""
        groups = labels.astype(int) % GROUPS
        width = max(groups[0].max() + 1, self.reference.cross.shape[-1], 2)
        return np.eye(width)[groups[: np.append(groups.max(1) >= width, True).argmax()]]

    def _follow(
        self, batches: np.ndarray, terms: np.ndarray, targets: np.ndarray, regression: bool
    ) -> tuple[list[Reference], np.ndarray, np.ndarray]:
        """The reference before each batch and after the last, the losses, and the blind errors."""
        references, fitted, learned = [self.reference], np.empty_like(targets), targets.copy()
        residuals = np.empty((*batches.shape[:2], 2))
        for n, batch in enumerate(batches):
            fitted[n] = references[n].predict(terms[n])
            if regression:
                if not references[n].batches:
                    fitted[n] = np.median(targets[n])
                tamed = _tame(targets[n] - np.column_stack([fitted[n], batch[:, ISSUED]]))
                residuals[n] = np.where(np.abs(tamed) < ROUNDING * np.abs(targets[n]), 0, tamed)
                learned[n] = fitted[n] + residuals[n, :, :1]
            references.append(references[n].after(terms[n], learned[n], learned[n] - fitted[n]))
        means = np.array([reference.mean() for reference in references[:-1]])
        if regression:
            losses = np.stack([np.abs(residuals), residuals, -residuals], 3).clip(0)
            return references, losses, np.abs(learned[..., 0] - means).mean(1)
        blind = (targets.argmax(2) != means.argmax(1)[:, None]).mean(1)
        return references, _class_losses(batches, targets, fitted), blind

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


def _table(labelled: Labelled, regression: bool) -> np.ndarray:
    table = np.full((len(labelled.row), VALUES + labelled.values.shape[1]), nan)
    table[:, ROW], table[:, LABEL] = labelled.row, labelled.label
    table[:, VALUES:] = labelled.values
    issued = widen(labelled.issued, 1)
    if regression:
        table[:, ISSUED] = issued[:, 0]
    else:
        labels = labelled.label.astype(int)
        chances = np.fmax(widen(issued, labels.max(initial=0) + 1), 0)
        table[:, ISSUED] = chances.argmax(1)
        table[:, CHANCE] = chances[np.arange(len(labels)), labels]
        table[np.isnan(issued[:, 0]), ISSUED:VALUES] = nan
    return table


def _tame(residuals: np.ndarray) -> np.ndarray:
    """Clip the few that are far beyond the rest of their batch."""
    reach = 4 * np.sort(np.fmax(np.abs(residuals), 0), 0)[-BLOCK // 20]
    return np.minimum(np.maximum(residuals, -reach), reach)


def _class_losses(batches: np.ndarray, targets: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """[batches, rows, models, signals]: an error, a squared loss, and a miss of each class.

    A moved boundary raises one class's misses even where less noise lowers the sum of all.
    The reference counts the near ones alone, since the far ones are mostly noise.
    """
    # With the classes first, a reduction over them is ten times faster.
    truth, scores = (np.ascontiguousarray(np.moveaxis(a, 2, 0)) for a in (targets, fitted))
    own = (scores * truth).sum(0)
    lead = own - (scores - 1e9 * truth).max(0)
    near = np.interp(lead / (2 * scores.std(2).max(0)[:, None] + 1e-9), *NEAR_MISS)
    wrong = np.sign(np.abs(batches[..., ISSUED] - batches[..., LABEL]))
    losses = np.empty((2, 2 + len(truth), *own.shape))
    losses[REFERENCE] = [lead < 0, np.square(1 - own.clip(0, 1)), *(truth * near)]
    losses[LEARNER] = [wrong, np.square(1 - batches[..., CHANCE]), *(truth * wrong)]
    return np.ascontiguousarray(losses.transpose(2, 3, 0, 1))
