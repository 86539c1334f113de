"""The trees as a member: when they are fitted, on which rows, and how they vote.

The forest is never fitted from nothing. In each fit its trees fade, the oldest are dropped, and
new ones are grown on the loss that the rest leave.

The trees also get each row's age as a column. So they can set apart the rows from before a drift,
and where there was none they learn from all rows alike. They vote for the age 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32

from driftline.kernels import Matrices, Matrix
from driftline.learners.committee import replay
from driftline.learners.committee.elementwise import softmax
from driftline.learners.committee.inputs import Batch, Scaler
from driftline.learners.committee.member import Members
from driftline.learners.committee.pace import Pace
from driftline.learners.committee.trees import archive, boosting
from driftline.learners.committee.trees.archive import Rows
from driftline.learners.committee.trees.binning import AGE, MISSING, by_column, encode
from driftline.learners.committee.trees.predictor import DEPTH, LEAVES, Forest, add_forest
from driftline.learners.estimator import Arrays, Shape, embed

TREES, NEW_TREES = 128, 16
FADING = float32(0.75)
WAIT_SHARE, LEAST_WAIT, LONGEST_WAIT = 1 / 6, 100, 1_000
"""Fits are this share of the stream's labels apart, within these counts for each class."""
AGE_UNIT = 100
"""Ages are in steps of this many labels."""
ARCHIVE_SHARE = 1.6
"""The archive's rows for each one of a full replay buffer."""
MOST_CLASSES = 32
"""Time and bytes rise with the classes. With more than these, there are no trees."""
UNSEEN_SCORE = -10
"""For a class that has come since the last fit."""

FOREST = "trees.columns", "trees.cuts", "trees.values"


class Trees(Members):
    names = ("trees",)
    wage, first_nap, lasting, cautious = 0.007, 16_000, True, True

    def __init__(self, most_rows: Callable[[int], int], window: int) -> None:
        self._most_rows, self._window = most_rows, window

    def init(self, shape: Shape) -> Arrays:
        return _blank(shape, trees=0, archived=0)

    def room_for(self, state: Arrays, shape: Shape) -> Arrays:
        """Blank arrays in this shape, for as many trees and archived rows as the state has."""
        return _blank(shape, len(state["trees.cuts"]), len(state["archive.labels"]))

    def fits(self, state: Arrays, shape: Shape) -> bool:
        """Whether a stored state has no more trees and archived rows than could have been made."""
        trees = TREES if shape.outputs <= MOST_CLASSES else 0
        archived = len(state["archive.labels"])
        return len(state["trees.cuts"]) <= trees and archived in (0, self._room(shape.columns))

    def in_range(self, state: Arrays, shape: Shape) -> dict[str, Any]:
        """Whether each of a stored state's arrays has possible numbers. Any cut is possible."""
        _, labels, weights, numbers = archive.read(state)
        columns, seen, archived = (
            state["trees.columns"],
            replay.seen(state),
            state["trees.archived"].item(),
        )
        possible = np.isin(labels, range(shape.outputs)) if shape.outputs > 1 else ~np.isnan(labels)
        return {
            "trees.columns": ((columns >= 0) & (columns <= shape.columns)).all(),
            "trees.fitted": 0 <= state["trees.fitted"].item() <= seen,
            "trees.archived": 0 <= archived <= seen,
            "archive.labels": possible.all(),
            "archive.weights": ((weights >= 1) & (weights <= archive.MOST_WEIGHT)).all(),
            "archive.numbers": ((numbers >= 0) & (numbers < archived)).all(),
        }

    def grown(self, state: Arrays, shape: Shape, renumbered: bool) -> Arrays:
        """Its arrays in other room. With `renumbered`, the replay buffer's count has changed."""
        if shape.outputs > MOST_CLASSES:
            return self.init(shape)
        fresh = self.room_for(state, shape)
        grown = {name: embed(state[name], array) for name, array in fresh.items()}
        if renumbered or not self.fits(grown, shape):
            grown |= archive.blank(0, shape.columns)
            grown["trees.fitted"][0], grown["trees.archived"][0] = replay.seen(state), 0
        return grown

    def can_vote(self, state: Arrays) -> bool:
        return len(state["trees.cuts"]) > 0

    def vote(self, state: Arrays, scaler: Scaler, batch: Batch, votes: Matrices) -> None:
        rows = len(batch.rows)
        codes = by_column(encode(batch.rows, np.arange(rows)), np.zeros(rows, np.int64))
        votes[0] = _predictions(_scores(state, codes, scaler.classes), scaler.classes).T

    def learn(self, state: Arrays, scaler: Scaler, pace: Pace) -> None:
        seen, fitted = replay.seen(state), state["trees.fitted"].item()
        most = self._most_rows(columns := state["archive.codes"].shape[1])
        if (
            seen - fitted < _wait(fitted, scaler.classes, most)
            or len(state["trees.base"]) > MOST_CLASSES
        ):
            return
        rows = archive.read(state).joined(_latest(state))
        if not len(rows.labels):
            return
        _age_forest(state, _age(fitted - 1, seen))
        state["trees.fitted"][0] = seen
        errors = _fit(state, rows, scaler)
        # Rows are archived now if the replay buffer could drop them before the next fit.
        end = min(seen + _wait(seen, scaler.classes, most) + self._window - most, seen)
        leaving = (rows.numbers >= state["trees.archived"]) & (rows.numbers < end)
        if leaving.any():
            room, jitter = self._room(columns), replay.jitter(state)
            archive.offer(state, rows.picked(leaving), errors[leaving], room, jitter)
            state["trees.archived"][0] = end

    def _room(self, columns: int) -> int:
        """The most rows in the archive."""
        return int(self._most_rows(columns) * ARCHIVE_SHARE)


def _blank(shape: Shape, trees: int, archived: int) -> Arrays:
    return archive.blank(archived, shape.columns) | {
        "trees.columns": np.zeros((trees, DEPTH), np.int64),
        "trees.cuts": np.zeros((trees, DEPTH), np.int16),
        "trees.values": np.zeros((trees, shape.outputs, LEAVES), float32),
        "trees.base": np.full(shape.outputs, UNSEEN_SCORE, float32),
        # These two are counts of the replay buffer's rows.
        "trees.fitted": np.zeros(1, np.int64),
        "trees.archived": np.zeros(1, np.int64),
    }


def _wait(seen: int, classes: int, most_rows: int) -> float:
    """The labels from a fit to the next."""
    least, longest = (wait * max(classes, 2) for wait in (LEAST_WAIT, LONGEST_WAIT))
    return min(max(seen * WAIT_SHARE, least), longest, most_rows / 2)


def _age(number: Any, seen: int) -> Any:
    """Of the row with this number, or of several. The newest row's is 0."""
    return (seen - 1) // AGE_UNIT - number // AGE_UNIT


def _latest(state: Arrays) -> Rows:
    """The labelled rows of the replay buffer that were not yet offered to the archive."""
    seen = replay.seen(state)
    numbers = np.arange(max(state["trees.archived"].item(), seen - replay.size(state)), seen)
    at, labels = replay.find(state, seen - 1 - numbers)
    known = ~np.isnan(labels)
    weights = np.ones(np.count_nonzero(known), float32)
    return Rows(encode(state["replay.rows"], at[known]), labels[known], weights, numbers[known])


def _forest(state: Arrays) -> Forest:
    return state["trees.columns"], state["trees.cuts"], state["trees.values"]


def _age_forest(state: Arrays, steps: int) -> None:
    """Fade the trees and drop the oldest. Cuts on the age move, to stay between the same rows."""
    columns, cuts, values = (array[NEW_TREES - TREES :] for array in _forest(state))
    moved = np.maximum(cuts.astype(np.int64) - steps, MISSING).astype(np.int16)
    aged = columns, np.where((columns == AGE) & (cuts < 0), moved, cuts), values * FADING
    state.update(zip(FOREST, aged, strict=True))


def _fit(state: Arrays, rows: Rows, scaler: Scaler) -> np.ndarray:
    """Add the new trees. Gives the size of the error that is then left on each row."""
    seen, classes = replay.seen(state), scaler.classes
    codes = by_column(rows.codes, _age(rows.numbers, seen))
    targets = scaler.targets(rows.labels).T.copy()
    totals, weight = (targets * rows.weights).sum(1), rows.weights.sum() + 1
    base = np.log((totals + 1 / classes) / weight) if classes else totals / weight
    state["trees.base"][: len(base)] = base
    scores = _scores(state, codes, classes)
    examples, outputs = (codes, targets, rows.weights), len(state["trees.base"])
    new = boosting.boost(examples, scores, classes, (NEW_TREES, outputs), replay.jitter(state))
    state.update(
        zip(FOREST, map(np.concatenate, zip(_forest(state), new, strict=True)), strict=True)
    )
    return np.abs(targets - _predictions(scores, classes)).sum(0)


def _scores(state: Arrays, codes: np.ndarray, classes: int) -> Matrix:
    """[outputs, rows]: logits, or standardised numbers."""
    scores = state["trees.base"][: max(classes, 1), None].repeat(codes.shape[1], 1)
    add_forest(_forest(state), codes, scores)
    return scores


def _predictions(scores: Matrix, classes: int) -> Matrix:
    if classes:
        softmax(scores, classes)
    return scores
