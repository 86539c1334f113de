"""Linear models over a row's keys, which learn from each label the moment it comes."""

from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from driftline.features.credits import MOST_CREDITED, credit, find_sources
from driftline.features.kalman import (
    EVEN,
    FIRST_LABELS,
    SCORE,
    SUMS,
    WIDTH,
    judge,
    normalise,
    score,
    update,
)
from driftline.features.keys import Taught
from driftline.features.relevance import MODELS, new_relevance, reweigh, weigh
from driftline.features.table import LARGEST, Parts, Table, has_room
from driftline.features.terms import (
    FAMILIES,
    GROUPS,
    Terms,
    list_terms,
    new_terms,
)
from driftline.kernels import (
    DoubleMatrices,
    DoubleMatrix,
    Doubles,
    IndexMatrix,
    Indices,
    Matrices,
    Matrix,
    MatrixBatches,
    kernel,
)
from driftline.learners.committee.borrowing import borrowed
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

ADVISERS = len(FAMILIES) * MODELS
BELIEFS = np.array(
    [
        [[0.015, 0.0001], [0.02, 0.002]],
        [[1.0, 0.0001], [5.0, 0.0005]],
        [[0.15, 0.002], [0.6, 0.05]],
    ]
)
"""[families, models, 2]: a new weight's variance, and how fast an old one gets it back."""
ROW, LESSON, OUTPUTS = range(3)
MOST_BYTES = 6 * 2**20
FEWEST_KEYS = 4_096


class Advice(NamedTuple):
    votes: np.ndarray
    """[rows, advisers, outputs]: log-probabilities or standardised numbers, or NaN for none."""
    credits: np.ndarray
    """[rows, sources, advisers, outputs]: what each added to the scores behind those."""


class Sources(NamedTuple):
    """What gets credits: some columns, and then each of a row's texts."""

    owners: np.ndarray
    """For each of a row's keys that come before its words, the index of a column, or -1."""
    columns: int
    texts: int

    def blank(self, rows: int, outputs: int) -> Advice:
        sizes = self.columns + self.texts, ADVISERS, min(outputs, MOST_CREDITED)
        votes = np.full((rows, ADVISERS, outputs), nan, np.float32)
        return Advice(votes, np.zeros((rows, *sizes), np.float32))


@dataclass
class SparseModels:
    table: Table = stored("table", Table)
    outputs: int = stored("outputs", 0)
    """How many classes they have learned of, or 1 for numbers."""
    errors: np.ndarray = stored("errors", lambda: np.tile([FIRST_LABELS, EVEN], (len(FAMILIES), 1)))
    """A count and a mean, of the squared errors of each family's bold model."""
    relevance: np.ndarray = stored("relevance", lambda: new_relevance()[:0])
    """Empty in a stream that has no use for it."""

    def check(self) -> None:
        relevance = new_relevance()[: GROUPS if self.table.values.shape[1] else 0]
        for array, like in (self.errors, SparseModels().errors), (self.relevance, relevance):
            is_like = (array.shape, array.dtype) == (like.shape, like.dtype)
            if not (is_like and ((array >= 0) & (array < LARGEST)).all()):
                raise MisfitError("has impossible numbers in its sparse models")
        if self.outputs not in range(self.table.values.shape[1] // WIDTH + 1):
            raise MisfitError("has sparse weights of the wrong shape")

    def fit(self, outputs: int) -> None:
        """Make room for this many outputs. The more there are, the fewer keys are kept."""
        width = max(WIDTH * outputs, self.table.values.shape[1])
        self.relevance = self.relevance if self.relevance.size else new_relevance()
        self.table.fit(width, max(MOST_BYTES // (4 * width + 9), FEWEST_KEYS))

    def follow(
        self, keys: np.ndarray, lessons: Taught, regression: bool, sources: Sources
    ) -> Advice:
        """Without labels, nothing changes."""
        table, terms = self.table, new_terms(max(keys.shape[1], lessons[0].shape[1]))
        room = table.values.shape[1] // WIDTH
        advice = sources.blank(len(keys), room)
        progress = np.array([0, 0, self.outputs], np.int64)
        scratch = (
            terms,
            np.empty((SUMS, MODELS * room), np.float32),
            np.zeros(GROUPS),
            np.empty((len(terms[0]), MODELS), np.float32),
        )
        work = (
            BELIEFS,
            self.errors,
            self.relevance,
            keys,
            lessons,
            regression,
            progress,
            scratch,
            (sources.owners, sources.columns, np.empty(keys.shape[1], np.int64)),
            *advice,
        )
        while needed := _follow(table.parts(), table.values, *work):
            table.reserve(needed)
        self.outputs = int(progress[OUTPUTS])
        return advice


@kernel
def _follow(
    table: Parts,
    weights: Matrix,
    beliefs: DoubleMatrices,
    errors: DoubleMatrix,
    relevance: Matrix,
    keys: IndexMatrix,
    lessons: Taught,
    regression: bool,
    progress: Indices,
    scratch: tuple[Terms, Matrix, Doubles, Matrix],
    sources: tuple[Indices, int, Indices],
    advice: Matrices,
    credits: MatrixBatches,
) -> int:
    """Go on from `progress`: the rows and labels done, and the outputs learned of.

    Gives 0 at the end, or stops and gives the room that the table needs.
    """
    table, weights, beliefs, errors, relevance = borrowed(
        (table, weights, beliefs, errors, relevance)
    )
    keys, sources, credits = borrowed((keys, sources, credits))
    (taught, labels, after), (terms, sums, pulls, sizes) = borrowed((lessons, scratch))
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
        lanes = MODELS * progress[OUTPUTS]
        if not is_lesson:
            find_sources(its_keys, sources[0], sources[1], sources[2])
        for family in range(len(beliefs) if lanes else 0):
            count = list_terms(table, its_keys, family, terms)
            if not count:
                continue
            weigh(relevance, terms, count, sizes)
            score(weights, terms, sizes, count, lanes, sums)
            if not regression:
                normalise(lanes, sums)
            if is_lesson:
                judge(label, regression, beliefs[family], errors[family], lanes, sums)
                update(table, weights, terms, sizes, count, lanes, sums, pulls)
                reweigh(relevance, terms, count, pulls)
            else:
                credit(weights, terms, sizes, count, family, sources[2], credits[row])
            for lane in range(0 if is_lesson else lanes):
                advice[row, MODELS * family + lane % MODELS, lane // MODELS] = sums[SCORE, lane]
    return 0
