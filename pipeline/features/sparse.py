"""Linear models over a row's keys, which learn from each label the moment it comes.

Each weight is a normal belief, with a mean and a variance. A label moves a weight in proportion to
its variance, and narrows it: this is an extended Kalman filter that ignores covariances. So a rare
word or id learns much from its first labels, and a common one is steady.
"""

from dataclasses import dataclass
from math import exp, nan

import numpy as np

from driftline.features.keys import Taught
from driftline.features.table import ABSENT, Parts, Table, claim, has_room, use
from driftline.features.terms import FAMILIES, Terms, list_terms, most_terms, new_terms
from driftline.kernels import (
    DoubleMatrices,
    DoubleMatrix,
    IndexMatrix,
    Indices,
    Matrices,
    Matrix,
    kernel,
)
from driftline.storage.fields import stored

PACES = 2
"""Each family of keys has a steady model and a quick one."""
ADVISERS = FAMILIES * PACES
PRIOR, DRIFT = range(2)
BELIEFS = np.array(
    [
        [[0.01, 0.0002], [0.1, 0.01]],
        [[4.0, 0.0002], [30.0, 0.002]],
        [[0.15, 0.005], [0.3, 0.03]],
    ]
)
"""[families, paces, 2]: a new weight's variance, and the share of it that each label gives back."""
MEAN, NARROWED = range(2)
"""What is kept of a weight. NARROWED is the share of its first variance that it has lost."""
WIDTH = 2 * PACES
"""An entry's numbers for each output."""
MOST_BYTES = 6 * 2**20
FEWEST_KEYS = 4_096
NOISE = 0.5
"""A standardised number's variance around its prediction."""
LEAST_CURVATURE = 0.25
"""Times the error. A confident mistake has almost no curvature, and would take a huge step."""


@dataclass
class SparseModels:
    table: Table = stored("table", Table)
    outputs: int = stored("outputs", 0)
    """How many classes they have learned of, or 1 for numbers."""

    def fit(self, outputs: int) -> None:
        """Make room for this many outputs. The more there are, the fewer keys are kept."""
        width = max(WIDTH * outputs, self.table.values.shape[1])
        self.table.fit(width, max(MOST_BYTES // (4 * width + 9), FEWEST_KEYS))

    def follow(self, keys: np.ndarray, lessons: Taught, regression: bool) -> np.ndarray:
        """[rows, advisers, outputs]: log-probabilities or standardised numbers, or NaN for none.

        Without labels, nothing changes.
        """
        table, most = self.table, most_terms(max(keys.shape[1], lessons[0].shape[1]))
        room = table.values.shape[1] // WIDTH
        advice = np.full((len(keys), ADVISERS, room), nan, np.float32)
        progress = np.array([0, 0, min(max(self.outputs, 0), room)])
        scratch = new_terms(most), np.empty((3, PACES, room))
        while needed := _follow(
            table.parts(),
            table.values,
            BELIEFS,
            keys,
            lessons,
            regression,
            progress,
            *scratch,
            advice,
        ):
            table.reserve(needed)
        self.outputs = int(progress[2])
        return advice


@kernel
def _score(
    weights: Matrix,
    beliefs: DoubleMatrix,
    terms: Terms,
    count: int,
    outputs: int,
    sums: DoubleMatrices,
) -> None:
    """Each output's mean in sums[0], and its variance in sums[1]."""
    _, entries, sizes, _ = terms
    for output in range(outputs):
        for pace in range(PACES):
            at, mean, variance = WIDTH * output + 2 * pace, 0.0, 0.0
            for term in range(count):
                entry, size, left = entries[term], sizes[term], 1.0
                if entry != ABSENT:
                    mean += size * weights[entry, at + MEAN]
                    left -= weights[entry, at + NARROWED]
                variance += size * size * left
            sums[0, pace, output] = mean
            sums[1, pace, output] = max(variance, 0.0) * beliefs[pace, PRIOR]


@kernel
def _normalise(logits: DoubleMatrix, outputs: int) -> None:
    """Into log-probabilities."""
    for pace in range(PACES):
        top, total = logits[pace, 0], 0.0
        for output in range(outputs):
            top = max(top, logits[pace, output])
        for output in range(outputs):
            total += exp(logits[pace, output] - top)
        for output in range(outputs):
            logits[pace, output] -= top + np.log(total)


@kernel
def _judge(label: float, regression: bool, outputs: int, sums: DoubleMatrices) -> None:
    """Turn the means into steps, and put in sums[2] how much the label narrows each output."""
    if not regression:
        _normalise(sums[0], outputs)
    for pace in range(PACES):
        for output in range(outputs):
            if regression:
                error, curvature = (label - sums[0, pace, 0]) / NOISE, 1 / NOISE
            else:
                chance = exp(sums[0, pace, output])
                error = (output == label) - chance
                curvature = max(chance * (1 - chance), LEAST_CURVATURE * abs(error))
            damping = 1 + curvature * sums[1, pace, output]
            sums[0, pace, output], sums[2, pace, output] = error / damping, curvature / damping


@kernel
def _update(
    table: Parts,
    weights: Matrix,
    beliefs: DoubleMatrix,
    terms: Terms,
    count: int,
    outputs: int,
    sums: DoubleMatrices,
) -> None:
    hashes, entries, sizes, _ = terms
    for term in range(count):  # First, so that a new key does not replace one of the row's own.
        if entries[term] != ABSENT:
            use(table, entries[term])
    for term in range(count):
        entry, size = entries[term], sizes[term]
        if entry == ABSENT:
            entry = claim(table, weights, hashes[term])
        for output in range(outputs):
            for pace in range(PACES):
                at = WIDTH * output + 2 * pace
                left = min(max(1.0 - weights[entry, at + NARROWED], 0.0), 1.0)
                gain = size * left * beliefs[pace, PRIOR]
                weights[entry, at + MEAN] += gain * sums[0, pace, output]
                left *= 1 - size * gain * sums[2, pace, output]
                weights[entry, at + NARROWED] = (1 - left) * (
                    1 - beliefs[pace, DRIFT] * sums[2, pace, output]
                )


@kernel
def _follow(
    table: Parts,
    weights: Matrix,
    beliefs: DoubleMatrices,
    keys: IndexMatrix,
    lessons: Taught,
    regression: bool,
    progress: Indices,
    terms: Terms,
    sums: DoubleMatrices,
    advice: Matrices,
) -> int:
    """Go on from `progress`: the rows and labels done, and the outputs learned of.

    Gives 0 at the end, or stops and gives the room that the table needs.
    """
    taught, labels, after = lessons
    row, lesson, outputs = progress[0], progress[1], progress[2]
    while row < len(keys) or lesson < len(labels):
        is_lesson = lesson < len(labels) and (after[lesson] <= row or row == len(keys))
        if is_lesson and not has_room(table, len(terms[0])):
            return len(terms[0])
        label, its_keys = (labels[lesson], taught[lesson]) if is_lesson else (nan, keys[row])
        if is_lesson and not regression and 0 <= label < sums.shape[2]:
            outputs = max(outputs, int(label) + 1)
        elif is_lesson and regression and label == label:
            outputs = 1
        for family in range(FAMILIES if outputs else 0):
            count = list_terms(table, its_keys, family, terms)
            if not count:
                continue
            _score(weights, beliefs[family], terms, count, outputs, sums)
            if label == label:
                _judge(label, regression, outputs, sums)
                _update(table, weights, beliefs[family], terms, count, outputs, sums)
            elif not is_lesson:
                if not regression:
                    _normalise(sums[0], outputs)
                for pace in range(PACES):
                    for output in range(outputs):
                        advice[row, PACES * family + pace, output] = sums[0, pace, output]
        row, lesson = row + (not is_lesson), lesson + is_lesson
        progress[0], progress[1], progress[2] = row, lesson, outputs
    return 0
