"""Turns the members' votes into one prediction, in two stages.

The first averages the votes, with shares that follow each member's recent squared error. It moves
within a window or two. The second is a regression of the label on that average and on the votes,
in logarithms for classes. It calibrates, and it lets members that know different things add up.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from driftline.kernels import IndexMatrix, Matrices, Matrix, Single, Vector, kernel
from driftline.learners.committee.elementwise import log, softmax
from driftline.learners.committee.matmul import matmul, matmul_into
from driftline.learners.committee.transpose import transpose
from driftline.learners.committee.whitening import inverse_cholesky, mean_diagonal
from driftline.learners.estimator import Arrays

SHARPNESS = 5.0
LEAST_SHARE = float32(1e-20)
"""Keeps the average defined, whichever members are left to vote."""
LOSS_KEPT = 0.6
EVIDENCE_KEPT = 0.95
PRIOR = 120.0
"""How firmly the second stage holds to its starting weights, in about rows of evidence."""
TRUST = 0.7
"""The average's starting weight, for classes. The members share the rest."""
DOUBT = 0.01
"""Probability spread over the classes before taking logarithms, so that no vote is a veto."""
LEAST_BRIER = 0.01
LEAST_SQUARED_ERROR = 1e-8
TEMPERING = 3.0
"""A number's errors are seldom independent, so count this many rows as one."""

Pooling = tuple[Matrix, Vector, Vector, Matrix]
"""The first four arguments of `_pool`."""


class Ballot(NamedTuple):
    """Votes that were cast before the members saw these rows' labels."""

    votes: Matrices
    voting: Vector
    """For each member, 1 if it voted, or else 0."""
    targets: Matrix
    """[rows, outputs]"""
    classes: int


@kernel
def _pool(
    votes: Matrix, shares: Vector, voting: Vector, weights: Matrix, classes: int
) -> tuple[Matrix, Matrix]:
    """Both stages, for votes that are [members, rows * outputs].

    Gives what the second stage weighs, which is a term for each member and then the average, and
    its result as [rows, outputs]. `voting` is 1 or 0. The average stands in for a member with 0.
    """
    members, size = votes.shape
    terms = np.empty((members + 1, size), np.float32)
    parts, total = np.empty((1, members), np.float32), float32(0)
    for member in range(members):
        parts[0, member] = max(shares[member], LEAST_SHARE) * voting[member]
        total += parts[0, member]
    for member in range(members):
        parts[0, member] /= total
    average, floor = matmul(parts, votes), float32(DOUBT / max(classes, 1))
    for term in range(members + 1):
        given = votes[term] if term < members and voting[term] else average[0]
        if classes:
            for n in range(size):
                terms[term, n] = log(given[n] + floor)
        else:
            for n in range(size):
                terms[term, n] = given[n] - average[0, n] if term < members else given[n]
    outputs = max(classes, 1)
    pooled = matmul(weights.T, terms).reshape(size // outputs, outputs)
    if not classes:
        return terms, pooled
    logits = transpose(pooled)
    softmax(logits, classes)
    return terms, transpose(logits)


@kernel
def _squared_error(given: Matrix, targets: Matrix) -> float:
    flat, wanted, total = given.ravel(), targets.ravel(), 0.0
    for n in range(len(wanted)):
        total += (flat[n] - wanted[n]) ** 2
    return total


@kernel
def _earnings(
    pooling: Pooling, classes: int, targets: Matrix, groups: IndexMatrix
) -> tuple[Vector, float]:
    """How much higher the squared error would be without each group of members, and that error.

    Each of `groups` is a range of members. An empty one earns nothing.
    """
    votes, shares, voting, weights = pooling
    error = _squared_error(_pool(votes, shares, voting, weights, classes)[1], targets)
    earnings, others = np.zeros(len(groups), np.float32), np.empty(len(voting), np.float32)
    for group in range(len(earnings)):
        first, end = groups[group, 0], groups[group, 1]
        if first < end and voting[first]:
            for member in range(len(voting)):
                others[member] = 0 if first <= member < end else voting[member]
            without = _pool(votes, shares, others, weights, classes)[1]
            earnings[group] = _squared_error(without, targets) - error
    return earnings, error


@kernel
def _subtract_expectation(terms: Matrices, probabilities: Matrix) -> None:
    """Centre [terms, rows, classes] on each row's mean under these probabilities."""
    count, rows, classes = terms.shape
    for term in range(count):
        for i in range(rows):
            mean = float32(0)
            for c in range(classes):
                mean += terms[term, i, c] * probabilities[i, c]
            for c in range(classes):
                terms[term, i, c] -= mean


@kernel
def _update_shares(
    standing: tuple[Vector, Vector, Vector],
    votes: Matrices,
    targets: Matrix,
    kept: float,
    floor: float,
) -> float:
    """Average in each member's squared error, and give the best one's, plus the floor.

    A member that does not vote gets no share, and the worst loss of those that do.
    """
    (losses, shares, voting), worst = standing, float32(0)
    least, total = np.inf, 0.0
    for member in range(len(losses)):
        loss = _squared_error(votes[member], targets)
        losses[member] += (loss / len(targets) - losses[member]) * (1 - kept)
        if voting[member]:
            least, worst = min(least, losses[member] + floor), max(worst, losses[member])
    for member in range(len(losses)):
        losses[member] = losses[member] if voting[member] else worst
        shares[member] = voting[member] * np.exp(-SHARPNESS * min(losses[member] / least, 10))
        total += shares[member]
    for member in range(len(losses)):
        shares[member] /= total
    return least


@kernel
def _update_correction(
    sums: tuple[Matrix, Matrix, Matrix], terms: Matrix, pulls: Matrix, weights: Vector, kept: Single
) -> None:
    """Go to the minimum of all windows' losses, each as a quadratic and discounted by age.

    `slope` and `bend` are the new window's, at the present correction. `total` sums the bends.
    """
    correction, evidence, total = sums
    slope, unweighted = matmul(terms, pulls), transpose(terms)
    for term in range(len(terms)):
        for n in range(len(weights)):
            terms[term, n] *= weights[n]
    bend = matmul(terms, unweighted)
    shift = matmul(bend, correction)
    for i in range(len(total)):
        evidence[i, 0] = evidence[i, 0] * kept + slope[i, 0] + shift[i, 0]
        for j in range(len(total)):
            total[i, j] = total[i, j] * kept + bend[i, j]
    # The second term keeps the matrix positive in float32, however alike the members are.
    half = inverse_cholesky(total, PRIOR + 1e-4 * mean_diagonal(total))
    matmul_into(half.T, matmul(half, evidence), correction)


class Mixer:
    """Votes are [members, rows, outputs]."""

    def __init__(self, members: int, regression: bool, window: int) -> None:
        self._members, hundreds = members, window / 100
        self._loss_kept, self._evidence_kept = LOSS_KEPT**hundreds, EVIDENCE_KEPT**hundreds
        self._least_loss = LEAST_SQUARED_ERROR if regression else LEAST_BRIER
        trust = 1.0 if regression else TRUST
        # The last member, the trees, can vote only later. So it starts with no weight of its own.
        others = [(1 - trust) / (members - 1)] * (members - 1)
        self._start = np.array([*others, 0, trust], float32)[:, None]

    def init(self) -> Arrays:
        members, terms = self._members, self._members + 1
        return {
            "mixer.losses": np.zeros(members, float32),
            "mixer.shares": np.full(members, 1 / members, float32),
            "mixer.curvature": np.zeros((terms, terms), float32),
            "mixer.evidence": np.zeros((terms, 1), float32),
            "mixer.correction": np.zeros((terms, 1), float32),
        }

    def mix(self, state: Arrays, votes: Matrices, voting: Vector, classes: int) -> Matrix:
        """[rows, outputs]"""
        return _pool(*self._pooling(state, votes, voting), classes)[1]

    def earnings(self, state: Arrays, ballot: Ballot, groups: IndexMatrix) -> tuple[Vector, float]:
        """What each group of members took off the squared error, and the error that was left."""
        votes, voting, targets, classes = ballot
        return _earnings(self._pooling(state, votes, voting), classes, targets, groups)

    def learn(self, state: Arrays, ballot: Ballot) -> None:
        votes, voting, targets, classes = ballot
        terms, pooled = _pool(*self._pooling(state, votes, voting), classes)
        standing = state["mixer.losses"], state["mixer.shares"], voting
        least = _update_shares(standing, votes, targets, self._loss_kept, self._least_loss)
        if classes:
            _subtract_expectation(terms.reshape(len(terms), *targets.shape), pooled)
            # Counting the true class keeps a step short where the pool was sure and wrong.
            weights, pulls = (pooled + targets) / 2, targets
        else:
            # Huber's weights, in units of the best member's error.
            unit, errors = least**0.5, targets - pooled
            weights = 1 / (TEMPERING * unit * np.maximum(np.abs(errors), unit / 2))
            pulls = weights * errors
        sums = state["mixer.correction"], state["mixer.evidence"], state["mixer.curvature"]
        _update_correction(sums, terms, pulls.reshape(-1, 1), weights.ravel(), self._evidence_kept)

    def _pooling(self, state: Arrays, votes: Matrices, voting: Vector) -> Pooling:
        weights = state["mixer.correction"] + self._start
        return votes.reshape(len(votes), -1), state["mixer.shares"], voting, weights
