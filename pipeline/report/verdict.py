"""Whether a model beats its best baseline, or another model, by more than chance explains.

Only totals are known here, and not on which rows two guessers differ. So each margin takes their
mistakes to be unrelated, which errs on the side of calling no winner.
"""

from collections.abc import Mapping, Sequence
from math import hypot, sqrt
from typing import Any, NamedTuple

Scores = Mapping[str, Any]
"""The fields of `Measures`, and `positives`: how many scored rows are of the positive class."""

STANDARD_ERRORS = 3
RARE = 0.2
"""A positive class with less than this share of the labels is judged by PR-AUC."""
NORMAL_SPREAD = 0.76
"""The standard deviation of a normal error's size, over its mean."""

BASELINES = {
    "accuracy": {
        "majority_accuracy": "the commonest class",
        "last_label_accuracy": "the last label",
    },
    "mae": {
        "mean_mae": "the running mean",
        "last_label_mae": "the last label",
        "seasonal_mae": "the value a season before",
    },
}
SIGNS = {"accuracy": 1, "pr_auc": 1, "mae": -1}
WORDING = {"accuracy": "an accuracy of {:.2%}", "pr_auc": "a PR-AUC of {:.3g}"}
WORDING["mae"] = "an average error of {:,.5g}"

BETTER, AHEAD, BEHIND, WORSE = "better", "ahead", "behind", "worse"
"""Chance could explain being ahead or behind. A tie is behind."""


class Verdict(NamedTuple):
    measure: str
    score: float
    baseline: str
    """The best one, in words."""
    reference: float
    """That baseline's score."""
    outcome: str


def positives_in(curve: Mapping[str, list[float]] | None) -> int:
    return round(curve["rows"][0] * curve["precision"][0]) if curve else 0


def measure_of(scores: Scores) -> str:
    if scores.get("mae") is not None:
        return "mae"
    is_rare = 0 < scores.get("positives", 0) < RARE * scores.get("scored", 0)
    return "pr_auc" if is_rare and scores.get("pr_auc") is not None else "accuracy"


def judge(scores: Scores) -> Verdict | None:
    """None if there is no score."""
    measure = measure_of(scores)
    if not scores.get("scored") or (score := scores.get(measure)) is None:
        return None
    baseline, reference = _best_baseline(measure, scores)
    return Verdict(measure, score, baseline, reference, outcome(measure, score, reference, scores))


def outcome(measure: str, score: float, reference: float, scores: Scores) -> str:
    """How one score stands to another, if both are of the rows that `scores` describes."""
    if measure == "accuracy":
        wrong = min(2 - score - reference, score + reference)
        error = sqrt(max(wrong, 0) / scores["scored"])
    elif measure == "pr_auc":
        error = sqrt(abs(reference * (1 - reference)) / scores["positives"])
    else:
        mae, rmse = scores["mae"], scores.get("rmse")
        spread = sqrt(max(rmse / mae * rmse / mae - 1, 0)) if mae and rmse else 0
        error = max(spread, NORMAL_SPREAD) * hypot(score, reference) / sqrt(scores["scored"])
    lead, margin = SIGNS[measure] * (score - reference), STANDARD_ERRORS * error
    if lead > 0:
        return BETTER if lead > margin else AHEAD
    return WORSE if -lead > margin else BEHIND


def _best_baseline(measure: str, scores: Scores) -> tuple[str, float]:
    if measure != "pr_auc":
        names = BASELINES[measure]
        known = [(names[name], scores[name]) for name in names if scores.get(name) is not None]
        return max(known, key=lambda baseline: SIGNS[measure] * baseline[1])
    share, last = scores["positives"] / scores["scored"], scores["last_label_accuracy"]
    if outcome("accuracy", last, 1 - share, scores) != BETTER:
        return "chance", share
    # Positives come in runs. The last label misses the start of each, and overshoots its end.
    found = 1 - (1 - last) / (2 * share)
    return "the last label", found * found + (1 - found) * share


def winner(summaries: Sequence[Scores]) -> tuple[str | None, str]:
    """From the summaries of learners that had the same rows: the best, if any, and why."""
    judged = [
        (verdict, scores)
        for scores in ({**s, "positives": positives_in(s.get("curve"))} for s in summaries)
        if not scores.get("failed_streams") and (verdict := judge(scores))
    ]
    if not judged:
        return None, "No learner ended with a score."
    measure = judged[0][0].measure
    judged = [pair for pair in judged if pair[0].measure == measure]
    judged.sort(key=lambda pair: -SIGNS[measure] * pair[0].score)
    (best, scores), worded = judged[0], WORDING[measure].format
    name, baseline = scores["model"], f"{best.baseline}, with {worded(best.reference)}"
    if best.outcome != BETTER:
        verb = "beats" if best.outcome != AHEAD else "clearly beats"
        return None, f"No learner {verb} {baseline}. The best has {worded(best.score)}."
    tied = [
        its["model"]
        for other, its in judged[1:]
        if outcome(measure, best.score, other.score, scores) != BETTER
    ]
    if tied:
        return None, (
            f"No clear winner: {name} leads with {worded(best.score)}, but chance could explain "
            f"its lead over {' and '.join(tied)}. It beats {baseline}."
        )
    return name, f"{name} did best, with {worded(best.score)}. It beats {baseline}."
