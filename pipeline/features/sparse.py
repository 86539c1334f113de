"""Linear models over a row's keys, which learn from each label the moment it comes.

Each weight is a normal belief, with a mean and a variance. A label moves a weight in proportion to
its variance, and narrows it: this is an extended Kalman filter that ignores covariances. So a rare
word or id learns much from its first labels, and a common one is steady.
"""

from dataclasses import dataclass
from math import exp, log, nan, sqrt

import numpy as np
from numpy import float32

from driftline.features.keys import Taught
from driftline.features.table import ABSENT, Parts, Table, claim, has_room, use
from driftline.features.terms import FAMILIES, Terms, list_terms, most_terms, new_terms
from driftline.kernels import (
    DoubleMatrices,
    DoubleMatrix,
    Doubles,
    IndexMatrix,
    Indices,
    Matrices,
    Matrix,
    kernel,
)
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

PACES = 2
"""Each family of keys has a steady model and a quick one."""
ADVISERS = len(FAMILIES) * PACES
PRIOR, DRIFT = range(2)
BELIEFS = np.array(
    [
        [[0.015, 0.0001], [0.06, 0.004]],
        [[1.0, 0.0001], [8.0, 0.0005]],
        [[0.15, 0.002], [0.6, 0.05]],
    ]
)
"""[families, paces, 2]: a new weight's variance, and the share of it that each label gives back."""
MEAN, NARROWED = range(2)
"""What is kept of a weight. NARROWED is the share of its first variance that it has lost."""
WIDTH = 2 * PACES
"""An entry's numbers for each output. One pace's weight for one output is in one lane."""
SCORE, DOUBT, STEP, NARROWING, KEPT = range(5)
"""What is worked out for each lane."""
ROW, LESSON, OUTPUTS = range(3)
MOST_BYTES = 6 * 2**20
FEWEST_KEYS = 4_096
EVEN = 0.5
"""The squared error of an even guess between two classes."""
FIRST_LABELS, REMEMBERED = 50, 5_000
LEAST_ERROR = EVEN / 64
LEAST_CURVATURE = 0.25
"""Times the error. A confident mistake has almost no curvature, and would take a huge step."""


@dataclass
class SparseModels:
    table: Table = stored("table", Table)
    outputs: int = stored("outputs", 0)
    """How many classes they have learned of, or 1 for numbers."""
    errors: np.ndarray = stored("errors", lambda: np.tile([FIRST_LABELS, EVEN], (len(FAMILIES), 1)))
    """A count and a mean, of the squared errors of each family's steady model."""

    def check(self) -> None:
        errors, most = self.errors, self.table.values.shape[1] // WIDTH
        fits = errors.shape == (len(FAMILIES), 2) and errors.dtype == float
        if not (
            fits
            and ((errors >= 0) & (errors <= REMEMBERED)).all()
            and self.outputs in range(most + 1)
        ):
            raise MisfitError("has sparse weights of the wrong shape")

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
        progress = np.array([0, 0, self.outputs], np.int64)
        scratch = new_terms(most), np.empty((5, PACES * room), np.float32)
        work = BELIEFS, self.errors, keys, lessons, regression, progress, scratch, advice
        while needed := _follow(table.parts(), table.values, *work):
            table.reserve(needed)
        self.outputs = int(progress[OUTPUTS])
        return advice


@kernel
def _score(weights: Matrix, terms: Terms, count: int, lanes: int, sums: Matrix) -> None:
    """Each lane's mean in SCORE, and in DOUBT its variance, in units of a new weight's."""
    _, entries, sizes, _ = terms
    squares = float32(0)
    for lane in range(lanes):
        sums[SCORE, lane] = sums[DOUBT, lane] = 0
    for term in range(count):
        entry, size = entries[term], float32(sizes[term])
        squares += size * size
        for lane in range(lanes if entry != ABSENT else 0):
            sums[SCORE, lane] += size * weights[entry, 2 * lane + MEAN]
            sums[DOUBT, lane] += size * size * weights[entry, 2 * lane + NARROWED]
    for lane in range(lanes):
        sums[DOUBT, lane] = max(squares - sums[DOUBT, lane], 0)


@kernel
def _normalise(lanes: int, sums: Matrix) -> None:
    """Turn the scores into log-probabilities."""
    for pace in range(PACES):
        top, total = sums[SCORE, pace], 0.0
        for lane in range(pace, lanes, PACES):
            top = max(top, sums[SCORE, lane])
        for lane in range(pace, lanes, PACES):
            total += exp(sums[SCORE, lane] - top)
        for lane in range(pace, lanes, PACES):
            sums[SCORE, lane] = sums[SCORE, lane] - top - log(total)


@kernel
def _judge(
    label: float, regression: bool, beliefs: DoubleMatrix, errors: Doubles, lanes: int, sums: Matrix
) -> None:
    """Work out how a label moves a new weight in each lane, narrows it, and widens an old one.

    Where errors are small, as with a rare class or a clear rule, effects are taken to be larger.
    """
    noise, squares = max(errors[1], LEAST_ERROR), 0.0
    for lane in range(lanes):
        prior, drift = beliefs[lane % PACES, PRIOR], beliefs[lane % PACES, DRIFT]
        if regression:
            miss = label - sums[SCORE, lane]
            error, curvature = miss / noise, 1 / noise
        else:
            chance = exp(sums[SCORE, lane])
            error = miss = (lane // PACES == label) - chance
            curvature = max(chance * (1 - chance), LEAST_CURVATURE * abs(error))
            prior *= sqrt(EVEN / noise)
        squares += min(miss * miss, 100.0) if lane % PACES == 0 else 0
        gain = prior / (1 + curvature * prior * sums[DOUBT, lane])
        sums[STEP, lane], sums[NARROWING, lane] = gain * error, gain * curvature
        sums[KEPT, lane] = max(1 - drift * curvature, 0)
    errors[0] = min(errors[0] + 1, REMEMBERED)
    errors[1] += (squares - errors[1]) / errors[0]


@kernel
def _update(
    table: Parts, weights: Matrix, terms: Terms, count: int, lanes: int, sums: Matrix
) -> None:
    hashes, entries, sizes, _ = terms
    one = float32(1)
    for term in range(count):  # First, so that a new key does not replace one of the row's own.
        if entries[term] != ABSENT:
            use(table, entries[term])
    for term in range(count):
        entry, size = entries[term], float32(sizes[term])
        if entry == ABSENT:
            entry = claim(table, weights, hashes[term])
        for lane in range(lanes):
            narrowed = min(max(weights[entry, 2 * lane + NARROWED], float32(0)), one)
            share = size * (one - narrowed)
            weights[entry, 2 * lane + MEAN] += share * sums[STEP, lane]
            narrowed += share * share * sums[NARROWING, lane]
            weights[entry, 2 * lane + NARROWED] = narrowed * sums[KEPT, lane]


@kernel
def _follow(
    table: Parts,
    weights: Matrix,
    beliefs: DoubleMatrices,
    errors: DoubleMatrix,
    keys: IndexMatrix,
    lessons: Taught,
    regression: bool,
    progress: Indices,
    scratch: tuple[Terms, Matrix],
    advice: Matrices,
) -> int:
    """Go on from `progress`: the rows and labels done, and the outputs learned of.

    Gives 0 at the end, or stops and gives the room that the table needs.
    """
    (taught, labels, after), (terms, sums) = lessons, scratch
    while progress[ROW] < len(keys) or progress[LESSON] < len(labels):
        row, lesson = progress[ROW], progress[LESSON]
        is_lesson = lesson < len(labels) and (after[lesson] <= row or row == len(keys))
        if is_lesson and not has_room(table, len(terms[0])):
            return len(terms[0])
        progress[LESSON if is_lesson else ROW] += 1
        label, its_keys = (labels[lesson], taught[lesson]) if is_lesson else (nan, keys[row])
        if label == label and (0 <= (0 if regression else label) < advice.shape[2]):
            progress[OUTPUTS] = 1 if regression else max(progress[OUTPUTS], int(label) + 1)
        elif is_lesson:
            continue
        lanes = PACES * progress[OUTPUTS]
        for family in range(len(beliefs) if lanes else 0):
            count = list_terms(table, its_keys, family, terms)
            if not count:
                continue
            _score(weights, terms, count, lanes, sums)
            if not regression:
                _normalise(lanes, sums)
            if is_lesson:
                _judge(label, regression, beliefs[family], errors[family], lanes, sums)
                _update(table, weights, terms, count, lanes, sums)
            for lane in range(0 if is_lesson else lanes):
                advice[row, PACES * family + lane % PACES, lane // PACES] = sums[SCORE, lane]
    return 0
