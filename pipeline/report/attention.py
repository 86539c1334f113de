"""Whether a stream or a series needs a person's attention, and why."""

from collections.abc import Iterable, Iterator
from math import exp, log, sqrt
from statistics import median
from typing import NamedTuple

from driftline.report.verdict import (
    AHEAD,
    BEHIND,
    BETTER,
    WORSE,
    Scores,
    judge,
    measure_of,
    outcome,
)

FINE, NOTICE, WARNING, FAILURE = range(4)
FEWEST_PEERS = 5
TIMES = 3
"""An error stands out if it is this many times what it was, or what its peers' is."""
LEAST_ERROR_RATE = 0.01
SPREADS = 6
"""How many median deviations from its peers is unusual: 4 standard deviations of a normal."""


class Concern(NamedTuple):
    level: int
    size: float
    """From 0 to 1. It orders the concerns of one level."""
    reason: str


def error_of(scores: Scores) -> float | None:
    """The average error, or the share of wrong predictions."""
    if scores.get("accuracy") is None:
        return scores.get("mae")
    return max(1 - scores["accuracy"], LEAST_ERROR_RATE)


class Peers:
    """What is usual among streams, or among a stream's series. The more they differ, as large and
    small shops do, the further one must be from the rest to stand out."""

    def __init__(self, everyone: Iterable[Scores], fewest_scored: int) -> None:
        judged = [scores for scores in everyone if scores.get("scored", 0) >= fewest_scored]
        self._fewest_scored = fewest_scored
        self._error, spread = _centre([log(e) for e in map(error_of, judged) if e and e > 0])
        self._error_limit = self._error + max(log(TIMES), SPREADS * spread)
        self._scored, spread = _centre([scores["scored"] for scores in judged])
        self._scored_limit = self._scored - max(0.1 * self._scored, SPREADS * spread)

    def concerns(self, so_far: Scores, recent: Scores) -> Iterator[Concern]:
        error = error_of(recent) if recent["scored"] >= self._fewest_scored else None
        if error and log(error) > self._error_limit:
            yield from _multiple(recent, exp(self._error), "its peers'")
        scored = so_far.get("scored", 0)
        if error and scored < self._scored_limit - 4 * self._fewest_scored:
            reason = f"{self._scored - scored:,.0f} fewer rows scored than its peers"
            yield Concern(NOTICE, 1 - scored / self._scored, reason)


def _centre(values: list[float]) -> tuple[float, float]:
    """The median and the median deviation from it. With too few values, nothing stands out."""
    if len(values) < FEWEST_PEERS:
        return 0.0, float("inf")
    centre = median(values)
    return centre, median(abs(value - centre) for value in values)


def score_concerns(
    so_far: Scores, recent: Scores, lowest_error: float | None, fewest_scored: int
) -> Iterator[Concern]:
    """Against the baselines and its own past. `lowest_error` is the least that `so_far` had."""
    if so_far.get("scored", 0) < fewest_scored or not (overall := judge(so_far)):
        yield Concern(FINE, 1, "Too short to judge" if so_far.get("scored") else "Nothing scored")
        return
    yield Concern(FINE, 0, "Fine")
    if so_far.get("majority_accuracy") == 1:
        yield Concern(WARNING, 1, "Only one class so far")
    is_rare = measure_of(so_far) == "pr_auc"
    lately = None if is_rare or recent["scored"] < fewest_scored else judge(recent)
    if lately and recent.get("last_label_mae") == 0:
        yield Concern(WARNING, 1, "Its label does not change")
    for verdict in lately, overall:
        if verdict and verdict.outcome == WORSE:
            shortfall = _shortfall(verdict.score, verdict.reference)
            yield Concern(WARNING, shortfall, "Worse than a baseline")
        elif verdict and verdict.outcome == BETTER:
            break  # A poor start is forgiven.
    else:
        if overall.outcome == BEHIND:
            yield Concern(NOTICE, 0, "No better than a baseline")
        elif overall.outcome == AHEAD:
            yield Concern(FINE, 0.5, "Not clearly better than a baseline")
    if is_rare:
        yield from _rare_class(so_far, recent)
    elif lately:
        if outcome(lately.measure, lately.score, overall.score, recent) == WORSE:
            yield Concern(WARNING, _shortfall(lately.score, overall.score), "Worse than usual")
        if lowest_error:
            yield from _multiple(recent, lowest_error, "what it was")


def _rare_class(so_far: Scores, recent: Scores) -> Iterator[Concern]:
    """Its positives are the rows that count, and finding one is being right."""
    usual, positives = so_far.get("recall") or 0, recent.get("positives", 0)
    if usual < 0.05:
        yield Concern(WARNING, 0.5, "Flags almost no positives")
    elif positives:
        lately = recent["found"] / positives
        if outcome("accuracy", lately, usual, {"scored": positives}) == WORSE:
            yield Concern(WARNING, _shortfall(lately, usual), "Finds fewer positives than usual")


def _multiple(recent: Scores, usual: float, whose: str) -> Iterator[Concern]:
    times = (error_of(recent) or 0) / usual
    # A few mistakes more are a large multiple of a low rate.
    chance = 4 / sqrt(usual * recent["scored"]) if "accuracy" in recent else 0
    if times > TIMES + chance:
        yield Concern(WARNING, 1 - 0.1 / times, f"Error is {times:,.0f} times {whose}")


def _shortfall(score: float, reference: float) -> float:
    return 0.9 * abs(score - reference) / max(score, reference)
