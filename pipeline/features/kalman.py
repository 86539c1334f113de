"""How a sparse model scores a row's terms, and learns from its label.

Each weight is a normal belief, with a mean and a variance. A label moves a weight in proportion to
its variance, and narrows it: this is an extended Kalman filter that ignores covariances. So a rare
word or id learns much from its first labels, and a common one is steady.
"""

from math import exp, log, sqrt

from numpy import float32

from driftline.features.relevance import BOLD, MODELS
from driftline.features.table import ABSENT, Parts, claim, use
from driftline.features.terms import ENTRY, GROUP, HASH, Terms
from driftline.kernels import (
    DoubleMatrix,
    Doubles,
    Matrix,
    kernel,
)

PRIOR, DRIFT = range(2)
MEAN, NARROWED = range(2)
"""What is kept of a weight. NARROWED is the share of its first variance that it has lost."""
WIDTH = 2 * MODELS
"""An entry's numbers for each output. One model's weight for one output is in one lane."""
SUMS = 6
SCORE, DOUBT, ERROR, STEP, NARROWING, KEPT = range(SUMS)
"""What is worked out for each lane."""
EVEN = 0.5
"""The squared error of an even guess between two classes."""
FIRST_LABELS, REMEMBERED = 50, 5_000
LEAST_ERROR = EVEN / 64
LEAST_CURVATURE = 0.25
"""Times the error. A confident mistake has almost no curvature, and would take a huge step."""


@kernel
def score(
    weights: Matrix, terms: Terms, sizes: Matrix, count: int, lanes: int, sums: Matrix
) -> None:
    """Each lane's mean in SCORE, and in DOUBT its variance, in units of a new weight's."""
    found = terms[0]
    for lane in range(lanes):
        sums[SCORE, lane] = sums[DOUBT, lane] = 0
    for term in range(count):
        entry = found[term, ENTRY]
        for lane in range(lanes):
            size, left = sizes[term, lane % MODELS], float32(1)
            if entry != ABSENT:
                sums[SCORE, lane] += size * weights[entry, 2 * lane + MEAN]
                left -= weights[entry, 2 * lane + NARROWED]
            sums[DOUBT, lane] += size * size * max(left, float32(0))


@kernel
def normalise(lanes: int, sums: Matrix) -> None:
    """Turn the scores into log-probabilities."""
    for model in range(MODELS):
        top, total = sums[SCORE, model], 0.0
        for lane in range(model, lanes, MODELS):
            top = max(top, sums[SCORE, lane])
        for lane in range(model, lanes, MODELS):
            total += exp(sums[SCORE, lane] - top)
        for lane in range(model, lanes, MODELS):
            sums[SCORE, lane] = sums[SCORE, lane] - top - log(total)


@kernel
def judge(
    label: float, regression: bool, beliefs: DoubleMatrix, errors: Doubles, lanes: int, sums: Matrix
) -> None:
    """Work out how a label moves a new weight in each lane, narrows it, and widens an old one.

    Where errors are small, as with a rare class or a clear rule, effects are taken to be larger.
    """
    noise, squares = max(errors[1], LEAST_ERROR), 0.0
    for lane in range(lanes):
        prior, drift = beliefs[lane % MODELS, PRIOR], beliefs[lane % MODELS, DRIFT]
        if regression:
            miss = label - sums[SCORE, lane]
            error, curvature = miss / noise, 1 / noise
            prior *= 2  # A number has one weight where the odds between classes have two.
        else:
            chance = exp(sums[SCORE, lane])
            error = miss = (lane // MODELS == label) - chance
            curvature = max(chance * (1 - chance), LEAST_CURVATURE * abs(error))
            prior *= sqrt(EVEN / noise)
        squares += min(miss * miss, 100.0) if lane % MODELS == BOLD else 0
        gain = prior / (1 + curvature * prior * sums[DOUBT, lane])
        sums[STEP, lane], sums[NARROWING, lane] = gain * error, gain * curvature
        sums[ERROR, lane] = error
        sums[KEPT, lane] = max(1 - drift * curvature, 0)
    errors[0] = min(errors[0] + 1, REMEMBERED)
    errors[1] += (squares - errors[1]) / errors[0]


@kernel
def update(
    table: Parts,
    weights: Matrix,
    terms: Terms,
    sizes: Matrix,
    count: int,
    lanes: int,
    sums: Matrix,
    pulls: Doubles,
) -> None:
    found = terms[0]
    one = float32(1)
    for term in range(count):  # First, so that a new key does not replace one of the row's own.
        if found[term, ENTRY] != ABSENT:
            use(table, found[term, ENTRY])
    for term in range(count):
        entry = found[term, ENTRY]
        if entry == ABSENT:
            entry = claim(table, weights, found[term, HASH])
        for lane in range(BOLD, lanes, MODELS):
            pulls[found[term, GROUP]] += (
                sizes[term, BOLD] * weights[entry, 2 * lane + MEAN] * sums[ERROR, lane]
            )
        for lane in range(lanes):
            narrowed = min(max(weights[entry, 2 * lane + NARROWED], float32(0)), one)
            share = sizes[term, lane % MODELS] * (one - narrowed)
            weights[entry, 2 * lane + MEAN] += share * sums[STEP, lane]
            narrowed += share * share * sums[NARROWING, lane]
            weights[entry, 2 * lane + NARROWED] = narrowed * sums[KEPT, lane]
