"""How much each group of terms matters: a factor on their sizes, learned along with the weights.

If a group's weights have fitted noise, new labels tend to contradict them, and its factor falls. If
they have been too timid, labels confirm them, and it rises. So one default suits a column that
decides the label and a column that says nothing.
"""

from math import exp

import numpy as np

from driftline.features.terms import GROUP, GROUPS, Terms
from driftline.kernels import Doubles, Matrix, kernel

MODELS = 2
BOLD, WARY = range(MODELS)
"""Each family's two models. The wary one takes no factor above 1: late labels also confirm effects
that last for a shorter time than a label takes to come, and those predict nothing."""
FACTOR, EVIDENCE = range(2)
LEAST_FACTOR, MOST_FACTOR = 0.05, 10.0
FIRMNESS, KEPT = 5.0, 0.9997
"""The evidence that a factor starts with, and the share of the rest that one more label leaves."""


def new_relevance() -> np.ndarray:
    return np.tile(np.array([1, 0], np.float32), (GROUPS, 1))


@kernel
def weigh(relevance: Matrix, terms: Terms, count: int, weighed: Matrix) -> None:
    """Fill in each term's size for the bold model and for the wary one."""
    found, sizes, _ = terms
    for term in range(count):
        factor = relevance[found[term, GROUP], FACTOR]
        weighed[term, BOLD] = sizes[term] * factor
        weighed[term, WARY] = sizes[term] * min(factor, 1)


@kernel
def reweigh(relevance: Matrix, terms: Terms, count: int, pulls: Doubles) -> None:
    """An online Newton step on each factor's logarithm. `pulls` are the gradients, and are zeroed.

    The last term is the constant, whose size stays.
    """
    for term in range(count):
        group = terms[0][term, GROUP]
        pull, pulls[group] = pulls[group], 0
        if pull and term < count - 1:
            evidence = KEPT * relevance[group, EVIDENCE] + pull * pull
            factor = relevance[group, FACTOR] * exp(pull / (FIRMNESS + evidence))
            relevance[group, FACTOR] = min(max(factor, LEAST_FACTOR), MOST_FACTOR)
            relevance[group, EVIDENCE] = evidence
