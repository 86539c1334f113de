"""The committee: nets, neighbours, trees and simpler members, mixed by how well each does lately.

Kernels trust their arguments' shapes. So `restore` checks a stored state, and `predict` and
`learn` check what comes with it.
"""

from itertools import accumulate, compress, pairwise
from operator import gt

import numpy as np
from numpy import float32

from driftline.kernels import Matrix, Vector, load_kernels
from driftline.learners.committee import bulk, migration, options, pace, replay
from driftline.learners.committee.inputs import VIEWS, Scaler, interleave
from driftline.learners.committee.linear import Linear
from driftline.learners.committee.member import Members
from driftline.learners.committee.mixer import Ballot, Mixer
from driftline.learners.committee.neighbours import Neighbours
from driftline.learners.committee.nets import build_nets
from driftline.learners.committee.pace import Pace
from driftline.learners.committee.sleep import VERDICT_LABELS, Sleep
from driftline.learners.committee.threshold import Threshold
from driftline.learners.committee.trees.member import Trees
from driftline.learners.estimator import (
    Arrays,
    Encoding,
    Estimator,
    Shape,
    StateFitError,
    Window,
    embed,
    layout_of,
)
from driftline.settings.model import ModelSettings

WIDE = 512
"""A stream with more columns than this remembers fewer rows, and so takes no more memory."""
MOST_COUNTED = 2**62


class Committee(Estimator):
    Options = options.Options  # type: ignore[assignment]
    views = VIEWS
    stacked = True
    snug = True  # Whitening's cost rises with the square of the columns.

    def __init__(self, options: options.Options, settings: ModelSettings) -> None:
        load_kernels(settings.compile_cache)
        self.options, self.memory = options, options.memory
        self._regression = settings.task == "regression"
        self._nets = nets = build_nets(options, settings)
        neighbours = Neighbours(min(options.neighbours, self.memory), settings.window, nets[-1])
        self._groups: list[Members] = [*nets, neighbours, Threshold()]
        if self._regression:
            self._groups.append(Linear())
        self._trees = Trees(self.most_rows, settings.window)
        self._groups.append(self._trees)
        self.names = [name for group in self._groups for name in group.names]
        self.members = len(self.names)
        sizes = [len(group.names) for group in self._groups]
        self._group_of = np.arange(len(sizes)).repeat(sizes)
        self._seats = [slice(*pair) for pair in pairwise(accumulate(sizes, initial=0))]
        seated = zip(self._groups, self._seats, strict=True)
        self._waged = np.array([(s.start, s.stop) if g.wage else (0, 0) for g, s in seated])
        self._sleep = Sleep(self._groups)
        self._mixer = Mixer(self.members, self._regression, settings.window)
        # All the floats but remembered rows. Nothing computes those, and NaN marks what is missing.
        floats = (name for name, a in self.init(Shape(1, 1, 1)).items() if a.dtype == float32)
        self._finite = [name for name in floats if not name.startswith(("replay.", "archive."))]

    def init(self, shape: Shape) -> Arrays:
        state = replay.init(shape) | bulk.init(shape) | self._mixer.init() | pace.init()
        state |= self._sleep.init()
        for group in self._groups:
            state |= group.init(shape)
        return state

    @np.errstate(all="ignore")  # The core checks that the outputs and the state are finite.
    def predict(self, state: Arrays, values: np.ndarray, encoding: Encoding) -> np.ndarray:
        rows, scaler = self._read(state, values, encoding)
        outputs = np.zeros((1 + self.members, len(rows), max(scaler.classes, 1)), float32)
        batch, votes, voting = scaler.batch(rows), outputs[1:], self._voting(state)
        for group, seats in zip(self._groups, self._seats, strict=True):
            if voting[seats.start]:
                group.vote(state, scaler, batch, votes[seats])
        outputs[0] = self._mixer.mix(state, votes, voting, scaler.classes)
        votes[voting == 0] = outputs[0]
        if self._regression:  # In stored units, since the scale moves before they are judged.
            votes *= encoding.label_spread if np.isfinite(encoding.label_spread) else 0
            votes += encoding.label_centre
        return outputs

    @np.errstate(all="ignore")
    def learn(self, state: Arrays, window: Window, encoding: Encoding) -> None:
        (rows, scaler), labels = self._read(state, window.values, encoding), window.labels
        before = self._sleep.awake(state)
        if replay.seen(state):  # Before that the members know nothing.
            self._judge(state, scaler, window)
        awake = self._sleep.awake(state)
        replay.remember(state, rows, labels)
        chosen = pace.choose(state, len(labels), scaler.classes)
        has_woken = any(map(gt, awake, before))
        if has_woken or not all(net.is_whitened(state) for net in compress(self._nets, awake)):
            chosen = Pace.REFIT
        if chosen is Pace.REFIT:
            bulk.update(state, scaler, pace.since_refit(state, len(labels)))
        for group in compress(self._groups, awake):
            group.learn(state, scaler, chosen)
        pace.note(state, len(labels), scaler.classes, chosen)

    def _judge(self, state: Arrays, scaler: Scaler, window: Window) -> None:
        """Let the mixer learn from a window's votes, and decide who sleeps."""
        given, labels = window.votes, window.labels
        if np.count_nonzero(missing := np.isnan(labels)):
            given, labels = given[:, ~missing], labels[~missing]
        if not (count := len(labels)):
            return
        votes = np.zeros((self.members, count, max(scaler.classes, 1)), float32)
        votes[..., : given.shape[2]] = given  # A class that is new in this window got no votes.
        if self._regression:
            votes = (votes - scaler.coding[1]) / scaler.coding[2]
        ballot = Ballot(votes, self._voting(state), scaler.targets(labels), scaler.classes)
        self._sleep.book(state, *self._mixer.earnings(state, ballot, self._waged), count)
        self._mixer.learn(state, ballot)
        if pace.has_jumped(state):
            self._sleep.alarm(state)
        elif replay.seen(state) % VERDICT_LABELS < count:
            self._sleep.judge(state, window.lag, window.values.shape[2])

    def most_rows(self, columns: int) -> int:
        return min(self.memory, max(self.memory * WIDE // columns, 256))

    def grow(self, state: Arrays, old: Shape, new: Shape) -> Arrays:
        """The preconditioners' blocks may change, so they are left blank for a refit."""
        fresh, seen = self.init(new), replay.seen(state)
        if new.rows != old.rows:
            state = state | replay.unwound(state, new.rows)
        trees = self._trees.grown(state, new, renumbered=replay.seen(state) != seen)
        kept = (name for name in fresh if not (name.endswith(".preconditioner") or name in trees))
        return fresh | trees | {name: embed(state[name], fresh[name]) for name in kept}

    def restore(self, stored: Arrays, shape: Shape) -> Arrays:
        try:
            state = stored
            if migration.is_format_1(stored):
                state = migration.from_format_1(stored)
                state |= self._trees.init(_shape_of(state)) | self._sleep.init()
            # This comes first, so that a new state is only made in a shape that the arrays have.
            fits = shape.rows > 0 and shape == _shape_of(state) and self._trees.fits(state, shape)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            fits = False
        fresh = self.init(shape) | self._trees.room_for(state, shape) if fits else {}
        if not fits or layout_of(state) != layout_of(fresh):
            raise StateFitError("does not fit the learner's options")
        labels = state["replay.labels"][~np.isnan(state["replay.labels"])]
        in_range = {
            "replay.seen": 0 <= replay.seen(state) < MOST_COUNTED,
            "replay.labels": self._regression or np.isin(labels, range(shape.outputs)).all(),
            "pace.skimmed": 0 <= state["pace.skimmed"].item() <= pace.MOST_SKIMMED,
            "threshold.column": 0 <= state["threshold.column"].item() < shape.columns,
        }
        in_range |= self._trees.in_range(state, shape) | self._sleep.in_range(state)
        for name, holds in in_range.items():
            if not holds:
                raise StateFitError(f"has an impossible number in its array {name!r}")
        return {name: embed(state[name], array) for name, array in fresh.items()}

    def not_finite(self, state: Arrays) -> str | None:
        joined = b"".join([state[name] for name in self._finite])  # Quicker than np.concatenate.
        if np.isfinite(np.frombuffer(joined, float32)).all():
            return None
        return next(name for name in self._finite if not np.isfinite(state[name]).all())

    def gauges(self, state: Arrays) -> dict[str, float]:
        shares = state["mixer.shares"].tolist()
        return {f"share_{name}": share for name, share in zip(self.names, shares, strict=True)}

    def _voting(self, state: Arrays) -> Vector:
        """For each member, 1 if it votes, or else 0."""
        awake = zip(self._groups, self._sleep.awake(state), strict=True)
        groups = [is_awake and group.can_vote(state) for group, is_awake in awake]
        return np.array(groups, float32)[self._group_of]

    def _read(self, state: Arrays, values: np.ndarray, encoding: Encoding) -> tuple[Matrix, Scaler]:
        """The values as [rows, inputs], and how to scale them."""
        shape, classes = _shape_of(state), encoding.classes
        sizes = {values.shape[1:], encoding.centre.shape, encoding.spread.shape}
        if sizes != {(VIEWS, shape.columns)}:
            raise ValueError("The values or their scale do not have the model's columns.")
        if not (classes == 0 if self._regression else 0 < classes <= shape.outputs):
            raise ValueError(f"The model has no room for {classes} classes.")
        centre, spread = encoding.centre.T.ravel(), encoding.spread.T.ravel()
        scales = centre, spread, state["bulk.median"], state["bulk.width"]
        coding = classes, encoding.label_centre, encoding.label_spread
        return interleave(values), Scaler(scales, classes, coding)


class LargeCommittee(Committee):
    Options = options.LargeOptions


def _shape_of(state: Arrays) -> Shape:
    rows, inputs = state["replay.rows"].shape
    return Shape(inputs // VIEWS, state["threshold.sides"].shape[1], rows)
