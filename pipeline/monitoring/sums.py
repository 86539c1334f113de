"""The sums over scored rows from which all measures follow. They add up over windows.

A row is scored if it has a label and had a prediction. With no model, that is NaN or absent.
"""

from math import isnan, log, nan

import numpy as np

from driftline.examples import Examples, widen
from driftline.kernels import DoubleMatrices, DoubleMatrix, Doubles, Indices, Matrix, checked_kernel
from driftline.records import CONFIDENCE_BINS

Sums = dict[str, np.ndarray]

LEAST_PROBABILITY = 1e-7
SCORE_EDGES = 1 / (1 + np.exp(-np.linspace(-16, 16, 511)))
"""PR-AUC comes from a histogram of the probabilities, in even steps of their log-odds."""


def scored(rows: Examples) -> Examples:
    if not rows.issued.size:
        return rows[:0]
    unpredicted = np.isnan(rows.issued[:, 0])
    return rows[~unpredicted] if np.count_nonzero(unpredicted) else rows


def class_sums(rows: Examples, classes: int) -> tuple[Sums, np.ndarray]:
    """And each row's predicted class."""
    counts, by_class, guesses = np.zeros(5), np.zeros((2, classes)), np.empty(len(rows), np.int64)
    by_confidence = np.zeros((3, CONFIDENCE_BINS))
    _add_classes(rows.issued, rows.labels, rows.baselines, guesses, counts, by_class, by_confidence)
    return {"rows": counts, "classes": by_class, "calibration": by_confidence}, guesses


def positive_sums(rows: Examples, tracked: list[int], threshold: float) -> Sums:
    """Both are [place in `tracked`, truly positive, bin].

    `threshold` is for rows that have no decision, such as those of a state of format 1.
    """
    flags = widen(rows.flags, 1)
    scores, flagged = np.zeros((2, 2, len(SCORE_EDGES) + 1)), np.zeros((2, 2, 2))
    _add_positives(rows.issued, rows.labels, flags, np.array(tracked), threshold, scores, flagged)
    return {"scores": scores, "flagged": flagged}


def number_sums(rows: Examples, origin: float) -> Sums:
    sums = np.zeros(9)
    _add_numbers(rows.issued, rows.labels, rows.baselines, origin, sums)
    return {"rows": sums}


@checked_kernel
def probability(issued: Doubles, index: int) -> float:
    """0 for a class that the model did not yet know."""
    return issued[index] if 0 <= index < len(issued) and not isnan(issued[index]) else 0.0


@checked_kernel
def most_probable(issued: Doubles) -> int:
    best = 0
    for index in range(1, len(issued)):
        if issued[index] > issued[best]:
            best = index
    return best


@checked_kernel
def _add_classes(
    issued: DoubleMatrix,
    labels: Doubles,
    baselines: DoubleMatrix,
    guesses: Indices,
    counts: Doubles,
    by_class: DoubleMatrix,
    by_confidence: DoubleMatrix,
) -> None:
    for row in range(len(labels)):
        label, guesses[row] = int(labels[row]), most_probable(issued[row])
        is_right, confidence = guesses[row] == label, issued[row, guesses[row]]
        counts[0] += 1
        counts[1] += is_right
        counts[2] += baselines[row, 0] == label
        counts[3] += baselines[row, 1] == label
        counts[4] -= log(max(probability(issued[row], label), LEAST_PROBABILITY))
        by_class[0, label] += 1
        by_class[1, label] += is_right
        place = int(min(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1.0))
        by_confidence[0, place] += 1
        by_confidence[1, place] += confidence
        by_confidence[2, place] += is_right


@checked_kernel
def _add_positives(
    issued: DoubleMatrix,
    labels: Doubles,
    flags: Matrix,
    tracked: Indices,
    threshold: float,
    scores: DoubleMatrices,
    flagged: DoubleMatrices,
) -> None:
    for row in range(len(labels)):
        for place in range(len(tracked)):
            score, truth = (
                probability(issued[row], tracked[place]),
                int(labels[row] == tracked[place]),
            )
            below, step = 0, (len(SCORE_EDGES) + 1) // 2
            while step:  # A binary search for how many edges the score reaches.
                below += step * (SCORE_EDGES[below + step - 1] <= score)
                step //= 2
            scores[place, truth, below] += 1
            flag = flags[row, 0]
            is_flagged = score >= threshold if isnan(flag) else 0 <= flag == tracked[place]
            flagged[place, truth, int(is_flagged)] += 1


@checked_kernel
def _add_numbers(
    issued: DoubleMatrix, labels: Doubles, baselines: DoubleMatrix, origin: float, sums: Doubles
) -> None:
    for row in range(len(labels)):
        label = labels[row]
        sums[0] += 1
        sums[1] += abs(issued[row, 0] - label)
        sums[2] += (issued[row, 0] - label) ** 2
        sums[3] += issued[row, 1] <= label <= issued[row, 2]
        sums[4] += abs(baselines[row, 0] - label)
        sums[5] += abs(baselines[row, 1] - label)
        sums[6] += label - origin
        sums[7] += (label - origin) ** 2
        sums[8] += abs(baselines[row, 2] - label) if baselines.shape[1] > 2 else nan
