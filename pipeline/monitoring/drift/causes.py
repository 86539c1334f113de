"""Decides whether a rise in errors is concept drift, or has another cause."""

from dataclasses import dataclass

import numpy as np

from driftline.examples import BLOCK
from driftline.monitoring.drift.history import Scores
from driftline.monitoring.drift.scores import WINDOWS
from driftline.storage.fields import stored

REFERENCE, LEARNER = range(2)
"""The kinds of the concept's signals."""
ERROR = 0
"""The slot of a model's overall error."""
OVERALL = 2
"""For classes, the slots from this one on are each of one class's misses."""

SHADOW = 24
"""For how many batches a move of the inputs can be the cause."""
LATENCY = 6 * BLOCK
"""A move of the inputs is found within this many rows."""
NOVEL = 2.0
"""Inputs this many deviations from those learned are new ground. A counter stays below it."""
SWING = 0.3
"""Inputs this far from their usual mix change the errors of a rule that is only roughly right."""
WIDE_SWING = 1.0
YOUNG = 50
"""A reference of fewer batches may not have seen a whole season: a wide swing is new to it."""
WORSE = 3.0
"""The score from which one signal supports another's alarm."""
OVERWHELMING = 1.6
"""This many times the threshold needs no support."""
RIVAL = 1.15
"""A reference whose errors are within this factor of the learner's is as good a witness."""
AIMLESS = 0.85
"""Errors above this share of those of ignoring the inputs are no sign that a rule was learned."""
USELESS = 1.25
"""A rule whose errors are this many times those of ignoring the inputs is wrong, not just rough."""


@dataclass
class Causes:
    batches: list[list[float]] = stored("batches", list)

    def note(self, row: float, blind: float, novelty: float, swing: float) -> None:
        """Keep a batch's first row, its error when inputs are ignored, and their displacements."""
        self.batches = [*self.batches, [row, blind, novelty, swing]][-SHADOW:]

    def include(self, moves: list[int]) -> bool:
        """Whether the inputs moved in the rows of the latest labels, however late those came."""
        rows = [batch[0] for batch in self.batches]
        return any(min(rows) < row <= max(rows) + LATENCY for row in moves)

    def is_drift(self, scores: Scores, limit: float, moved: bool, age: int, classes: int) -> bool:
        """`age` is the reference's in batches, and `classes` is 1 for regression."""
        window, facts = scores.strongest_window(), np.array(self.batches)
        usual_blind = facts[:, 1].mean()
        _, blind, novelty, swing = facts[-WINDOWS[window] :].mean(0)
        before, evidence = scores.before[window, :, ERROR], scores.z[:, :, ERROR].max(0)
        overall = scores.z[:, :, :OVERALL].max()

        knows = before[REFERENCE] < min(RIVAL * before[LEARNER], usual_blind / USELESS)
        if knows and scores.z[:, REFERENCE].max() < WORSE:
            return False  # Only the learner stumbled.
        if classes > 1 and before.min() > AIMLESS * usual_blind and overall < limit:
            return False  # With no rule to follow, guesses swing between classes, and so do misses.
        if moved or novelty > NOVEL or (age < YOUNG and swing > WIDE_SWING):
            # On new ground a true rule can err more, but hardly more than having no rule.
            blind = max(blind, usual_blind)
            if classes > 1:
                blind = min(blind, 1 - 1 / classes)  # Guessing also ignores the inputs.
            useless = scores.after[window, REFERENCE, ERROR] > USELESS * blind
            return bool(useless and evidence[REFERENCE] > WORSE and evidence[LEARNER] > limit)
        if swing > SWING:
            # A wide swing moves errors between classes, so only their sum counts then.
            strongest = evidence.max() if swing > WIDE_SWING else scores.z.max()
            return bool(evidence.min() > WORSE or strongest > OVERWHELMING * limit)
        return True
