"""The last stages of a committee's prediction, which are judged on what was really issued.

The committee's own mixer judges today's members on the rows that have just got their labels. If
those are a week old, it comes to trust members that know last week. So each row keeps the terms
that its prediction was made of, and the stacks here learn from them when its label comes.

The first stack weighs the committee, its members and the hashed models. A second corrects that by
the latest labels. There is one for each band of their ages, so that a model which was trained on
prompt labels does not lean on them once they come late, or not at all.
"""

from dataclasses import dataclass
from math import inf, isnan

import numpy as np
from numpy import float32

from driftline.features.sparse import ADVISERS
from driftline.kernels import Doubles, Matrices, Matrix, Single, Vector, checked_kernel, kernel
from driftline.learners.committee.elementwise import exp, log
from driftline.storage.fields import stored
from driftline.training import recent_labels
from driftline.training.stacking import LOG, Prior, Stack

MOST_CLASSES = 100
"""With more, the terms would make each waiting row too large, and the committee speaks alone."""
BANDS = ((1, 1), (2, 7), (8, recent_labels.ROWS))
"""How many rows back the latest label is."""
FIRST_PRIOR, RECENT_PRIOR = Prior(150.0, 0.99995), Prior(15.0, 0.9997, leverage=4.0)
DOUBT, LEAST_DOUBT = 0.01, 1e-4
"""A member's chance counts as at least this share of the class's own, so that no vote is a veto.
The committee as a whole is doubted less."""
START, PRIOR, MEMBERS = range(3)
"""The first stack's terms. After the members' come the hashed models'. A regression's last
is a constant."""
OFFSET = 10.0
"""That constant. It is large so that firmness hardly holds its weight, and no bias stays."""
CAUTIOUS_LAG = 5_000
"""With labels this many rows late, the first stack starts halfway from the committee to its most
cautious member. It must wait that long for evidence, and the nets are the first to go stale."""
ABSENT = float32(-30)
"""The logit of a class that was not yet known."""


@dataclass
class Mixing:
    issued: Stack = stored("issued", Stack)
    prompt: Stack = stored("prompt", Stack)
    soon: Stack = stored("soon", Stack)
    later: Stack = stored("later", Stack)
    lag: float = stored("lag", 0.0)
    """How many rows late the labels of the last training were."""

    def weigh(self, terms: Matrices, regression: bool) -> Matrix:
        """The first stack, for `first_terms`."""
        return self.issued.combine(terms, regression)

    def correct(self, outputs: Matrix, recent: Matrices, regression: bool) -> Matrix:
        """The second, for the first's outputs and the terms of `RecentLabels`."""
        gaps, outputs = recent[-1, :, 0], outputs.copy()
        for stack, (least, most) in zip(self._banded(), BANDS, strict=True):
            if stack.sums.size and (rows := (gaps >= least) & (gaps <= most)).any():
                outputs[rows] = stack.combine(recent[:-1], regression)[rows]
        return outputs

    def learn(self, votes: Matrix, labels: Vector, voters: int, loss: int) -> None:
        """From `pack`'s rows, of which the first stack had this many terms."""
        size, regression = voters + recent_labels.TERMS, loss != LOG
        by_class = np.ascontiguousarray(votes).reshape(len(votes), -1, size)
        terms, taught = _unpack(by_class, labels, 0, voters, 0, inf, regression)
        self.issued.learn(terms, taught, loss, FIRST_PRIOR)
        for stack, band in zip(self._banded(), BANDS, strict=True):
            terms, taught = _unpack(by_class, labels, voters, size - 1, *band, regression)
            stack.learn(terms, taught, loss, RECENT_PRIOR)

    def fits(self, voters: int) -> bool:
        """For a state that was just loaded."""
        banded = (stack.fits(recent_labels.TERMS - 1) for stack in self._banded())
        return self.lag >= 0 and self.issued.fits(voters) and all(banded)

    def is_finite(self) -> bool:
        return all(np.isfinite(stack.sums).all() for stack in (self.issued, *self._banded()))

    def _banded(self) -> tuple[Stack, ...]:
        return self.prompt, self.soon, self.later


def pack(first: Matrices, recent: Matrices) -> Matrix:
    """Both stacks' terms as `Examples.votes`, in which a new class's come last."""
    return np.concatenate([first, recent]).transpose(1, 2, 0).reshape(first.shape[1], -1)


@kernel
def _take_logs(chances: Vector, floor: Single) -> None:
    for i in range(len(chances)):
        chances[i] = log(chances[i] + floor)


@checked_kernel
def first_terms(
    votes: Matrices, advice: Matrices, usual: Vector, lag: float, regression: bool
) -> Matrices:
    """The opinion to start from, and how each other one differs from it.

    `votes` is [1 + members, rows, outputs], and `usual` each class's share or the mean label.
    `advice` is [rows, advisers, outputs]: log-probabilities or numbers, and NaN for none.
    """
    members, rows, caution = len(votes) - 1, votes.shape[1], float32(lag / (lag + CAUTIOUS_LAG))
    terms = np.zeros(
        (MEMBERS + members + advice.shape[1] + regression, rows, len(usual)), np.float32
    )
    opinions = np.empty((1 + members, rows), np.float32)
    for c in range(len(usual)):
        prior, doubt = usual[c] if regression else log(usual[c]), usual[c] * float32(DOUBT)
        for voter in range(1 + members):
            for i in range(rows):
                opinions[voter, i] = votes[voter, i, c] if c < votes.shape[2] else 0
            if not regression:
                _take_logs(opinions[voter], doubt if voter else usual[c] * float32(LEAST_DOUBT))
        for i in range(rows):
            start = opinions[0, i] + caution * (opinions[members, i] - opinions[0, i])
            if advice.shape[1] > ADVISERS and not isnan(advice[i, ADVISERS, c]):
                start = advice[i, ADVISERS, c]  # A forecast starts from its blend.
            terms[START, i, c], terms[PRIOR, i, c] = start, prior - start
            if regression:
                terms[-1, i, c] = OFFSET
            for member in range(members):
                terms[MEMBERS + member, i, c] = opinions[1 + member, i] - start
            for adviser in range(advice.shape[1] if c < advice.shape[2] else 0):
                opinion = advice[i, adviser, c]
                if not isnan(opinion):
                    opinion = opinion if regression else log(exp(max(opinion, ABSENT)) + doubt)
                    terms[MEMBERS + members + adviser, i, c] = opinion - start
    return terms


@checked_kernel
def _unpack(
    votes: Matrices, labels: Vector, start: int, stop: int, least: float, most: float, numbers: bool
) -> tuple[Matrices, Doubles]:
    """Some of the terms of [rows, outputs, terms], and the labels, of the rows in a band."""
    chosen, count = np.empty(len(labels), np.int64), 0
    for i in range(len(labels)):
        own = 0 if numbers or isnan(labels[i]) else int(labels[i])
        if not isnan(labels[i]) and own < votes.shape[1] and least <= votes[i, own, -1] <= most:
            chosen[count] = i
            count += 1
    terms, taught = np.empty((stop - start, count, votes.shape[1]), np.float32), np.empty(count)
    for n in range(count):
        taught[n] = labels[chosen[n]]
        for c in range(votes.shape[1]):
            for term in range(stop - start):
                vote = votes[chosen[n], c, start + term]
                terms[term, n, c] = (0 if term else ABSENT) if isnan(vote) else vote
    return terms, taught
