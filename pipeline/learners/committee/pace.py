"""Decides which windows the committee may skim: most, for as long as it does as well as usual."""

import numpy as np

from driftline.learners.committee import replay
from driftline.learners.estimator import Arrays

MOST_SKIMMED = 900
"""The most labels between two windows that are learned in full."""
YOUTH = 200
"""None of a stream's first labels are skimmed: this many for each of its classes."""
RISE, LEAST_RISE = 1.15, 0.01
"""The best member's recent loss is unusual above this multiple of its average, plus this much."""
USUAL_LABELS = 1_000


def init() -> Arrays:
    return {
        "pace.usual_loss": np.zeros(1, np.float32),
        "pace.skimmed": np.zeros(1, np.int64),
        "pace.may_skim": np.zeros(1, np.int64),
    }


def note(state: Arrays, labels: int, classes: int, skimmed: bool) -> None:
    """Call once the members have been judged on a window of so many labels, and trained."""
    age = replay.seen(state) - YOUTH * classes
    count = state["pace.skimmed"].item() + labels if skimmed else 0
    loss, usual = float(state["mixer.losses"].min()), state["pace.usual_loss"].item()
    unusual = age > 0 and loss > usual * RISE + LEAST_RISE
    due = age < 0 or count + labels > MOST_SKIMMED
    state["pace.skimmed"][0], state["pace.may_skim"][0] = count, not (unusual or due)
    averaged_over = max(min(age, USUAL_LABELS), labels)
    state["pace.usual_loss"][0] = usual + (loss - usual) * labels / averaged_over
