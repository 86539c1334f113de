"""Decides how much work a window gets: little, while the committee does as well as usual."""

from enum import Enum, auto

import numpy as np

from driftline.learners.committee import replay
from driftline.learners.estimator import Arrays

REFIT_LABELS, REFIT_SHARE = 400, 1 / 3
"""A refit waits for this many labels since the last, or for this share of a young stream's."""
MOST_SKIMMED = 900
"""The most labels between two refits."""
YOUTH = 200
"""None of a stream's first labels are skimmed: this many for each of its classes."""
RISE, LEAST_RISE = 1.15, 0.01
"""The best member's recent loss is unusual above this multiple of its average, plus this much."""
JUMP = 1.5
"""Above this multiple, it has jumped."""
USUAL_LABELS = 1_000


class Pace(Enum):
    SKIM = auto()
    """The nets take half their steps."""
    TRAIN = auto()
    """They take all their steps."""
    REFIT = auto()
    """And what changes slowly is fitted anew: whitening, medians, metric and threshold."""


def init() -> Arrays:
    return {
        "pace.usual_loss": np.zeros(1, np.float32),
        "pace.skimmed": np.zeros(1, np.int64),
        "pace.may_skim": np.zeros(1, np.int64),
    }


def since_refit(state: Arrays, labels: int) -> int:
    """The labels since the last refit, with those of the present window."""
    return state["pace.skimmed"].item() + labels


def choose(state: Arrays, labels: int, classes: int) -> Pace:
    """For a window of so many labels, which has been remembered."""
    if not classes:  # A number's error goes on falling with more work, long after a class's stops.
        return Pace.REFIT
    if state["pace.may_skim"].item():
        return Pace.SKIM
    wait = min(REFIT_LABELS, replay.seen(state) * REFIT_SHARE)
    return Pace.REFIT if since_refit(state, labels) >= wait else Pace.TRAIN


def has_jumped(state: Arrays) -> bool:
    """Call once the members have been judged."""
    return min(state["mixer.losses"].tolist()) > state["pace.usual_loss"].item() * JUMP + LEAST_RISE


def note(state: Arrays, labels: int, classes: int, pace: Pace) -> None:
    """Call once the members have been judged on a window of so many labels, and trained."""
    age = replay.seen(state) - YOUTH * classes
    count = 0 if pace is Pace.REFIT else since_refit(state, labels)
    loss, usual = min(state["mixer.losses"].tolist()), state["pace.usual_loss"].item()
    unusual = age > 0 and loss > usual * RISE + LEAST_RISE
    due = age < 0 or count + labels > MOST_SKIMMED
    state["pace.skimmed"][0], state["pace.may_skim"][0] = count, not (unusual or due)
    averaged_over = max(min(age, USUAL_LABELS), labels)
    state["pace.usual_loss"][0] = usual + (loss - usual) * labels / averaged_over
