"""What each of a row's columns adds to the sparse models' scores.

It is noted as a row is scored, since the very next label changes the weights.
"""

from math import exp, inf, isnan, log

from driftline.features.kalman import MEAN
from driftline.features.keys import FIRST_WORD, KIND
from driftline.features.relevance import MODELS
from driftline.features.table import ABSENT
from driftline.features.terms import ENTRY, FIRST_KEY, SECOND_KEY, Terms
from driftline.kernels import Indices, Matrices, Matrix, checked_kernel, kernel

MOST_CREDITED = 100
"""Further classes get no credits."""


@kernel
def find_sources(keys: Indices, owners: Indices, first_text: int, sources: Indices) -> None:
    """Each key's source: its owner, or for a word `first_text` plus the number of its text."""
    text = first_text - 1
    for at in range(len(keys)):
        text += keys[at] & KIND == FIRST_WORD
        sources[at] = owners[at] if at < len(owners) else text


@kernel
def credit(
    weights: Matrix,
    terms: Terms,
    sizes: Matrix,
    count: int,
    family: int,
    sources: Indices,
    credits: Matrices,
) -> None:
    """Add to [sources, advisers, outputs]. A term of two columns would go with either of them."""
    found = terms[0]
    for term in range(count - 1):  # The last is the constant.
        entry = found[term, ENTRY]
        first, second = sources[found[term, FIRST_KEY]], sources[found[term, SECOND_KEY]]
        if entry == ABSENT or not (0 <= first < len(credits) and 0 <= second < len(credits)):
            continue
        for output in range(credits.shape[2]):
            for model in range(MODELS):
                part = sizes[term, model] * weights[entry, 2 * (MODELS * output + model) + MEAN]
                credits[first, MODELS * family + model, output] += part
                if second != first:
                    credits[second, MODELS * family + model, output] += part


@checked_kernel
def withdraw(credits: Matrices, regression: bool, advice: Matrices) -> None:
    """Make [rows, advisers, outputs] what it would have been without the terms of these credits."""
    for row in range(len(advice)):
        for adviser in range(credits.shape[1]):
            votes, top, total = advice[row, adviser], -inf, 0.0
            for output in range(credits.shape[2]):
                votes[output] -= credits[row, adviser, output]
            for vote in votes:
                top = vote if vote > top else top
            for vote in votes:
                total += 0 if isnan(vote) else exp(vote - top)
            for output in range(len(votes) if total and not regression else 0):
                votes[output] -= top + log(total)
