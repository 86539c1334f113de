"""Whether a stream needs a person's attention, and why."""

from collections.abc import Iterable, Mapping
from math import nan, sqrt
from typing import Any, NamedTuple

from driftline.records import DATA_ALARM, MODEL_ALARM

RECENT_WINDOWS = 10
RECENT_ALARM_ROWS = 2_000
FEWEST_SCORED = 50

FINE, NOTICE, WARNING, FAILURE = range(4)
ALARMS = {
    MODEL_ALARM: (FAILURE, "The model failed"),
    DATA_ALARM: (WARNING, "Trouble with the data"),
    "silent": (WARNING, "A series is silent"),
    "stuck": (WARNING, "A series is stuck"),
    "concept": (WARNING, "Recent concept drift"),
    "features": (NOTICE, "Recent feature drift"),
}
SCORES = {
    "accuracy": ("majority_accuracy", "last_label_accuracy"),
    "mae": ("mean_mae", "last_label_mae", "seasonal_mae"),
}
"""Each task's main measure, and its baselines."""


class Concern(NamedTuple):
    level: int
    size: float
    """Orders the concerns of one level."""
    reason: str


def concern(
    row: int,
    scored: int,
    recent: Mapping[str, float],
    so_far: Mapping[str, Any],
    alarms: Iterable[Mapping[str, Any]],
) -> Concern:
    """The worst that is true of a stream. `scored` and `recent` are of its last windows."""
    concerns = [Concern(FINE, 0, "Fine" if scored else "Nothing scored yet")]
    if not scored and row >= 100 * RECENT_WINDOWS - 1:
        concerns.append(Concern(NOTICE, 0, "Nothing scored lately"))
    if scored >= FEWEST_SCORED and so_far.get("majority_accuracy") == 1:
        concerns.append(Concern(WARNING, 0, "Only one class so far"))
    for alarm in alarms:
        still_down = alarm["kind"] == MODEL_ALARM and not scored
        if alarm["kind"] in ALARMS and (still_down or alarm["row"] > row - RECENT_ALARM_ROWS):
            level, reason = ALARMS[alarm["kind"]]
            concerns.append(Concern(level, 0, reason))
    for measure in SCORES.keys() & recent.keys() if scored >= FEWEST_SCORED else ():
        references = [(recent.get(name), "Worse than a baseline") for name in SCORES[measure]]
        for reference, reason in [*references, (so_far.get(measure), "Worse than usual")]:
            if reference is not None:
                shortfall, chance = _shortfall(measure, recent[measure], reference, scored)
                if shortfall > chance:
                    concerns.append(Concern(WARNING, shortfall, reason))
    return max(concerns)


def _shortfall(measure: str, score: float, reference: float, scored: int) -> tuple[float, float]:
    """How far the score is behind, as a share, and how far is too little to mention."""
    if measure == "accuracy":
        return reference - score, 0.01 + 3 * sqrt(abs(reference * (1 - reference)) / scored)
    return 1 - reference / score if score > 0 else nan, 0.1 + 3 / sqrt(scored)
