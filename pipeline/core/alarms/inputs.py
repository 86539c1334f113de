"""The `features` alarm: each column's level, spread and share of missing values."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.core.alarms.habits import Habits
from pipeline.core.alarms.history import WINDOWS, History, Scores, summarise, threshold
from pipeline.core.alarms.messages import Change, inputs_message
from pipeline.core.examples import BLOCK, NOTHING, widen
from pipeline.core.features import Columns
from pipeline.core.scaling import Moments

LEVEL, SPREAD, MISSING = range(3)
REACH = 10.0
"""A value counts as at most this many of its column's spreads from its block's median."""
LEAST_RATIO = 1.4
"""A spread must change by this factor. Wandering columns change theirs by less all the time."""
NAMED = 0.8
"""Once an alarm is due, it also names the columns that have reached this share of the threshold."""
KEPT_MOVES = 64


@dataclass
class Inputs:
    blocks: int = 0
    alarmed: int = 0
    """The block of the last alarm."""
    moves: list[int] = field(default_factory=list)
    """The rows at which the latest moves were found, with an alarm or without."""
    watched: np.ndarray = field(default_factory=lambda: NOTHING)
    """Which of [kinds, slots] mean something. Only categories cannot be missing."""
    history: History = field(default_factory=History)
    habits: Habits = field(default_factory=Habits)

    def check(
        self, block: np.ndarray, columns: Columns, moments: Moments, false_alarms: float
    ) -> tuple[list[str], str] | None:
        """The columns that moved, most first, and a message, if an alarm is due."""
        self.blocks += 1
        if not len(columns):
            return None
        if self.watched.shape[-1] < len(columns):
            self._add_slots(columns)
        scores = self.history.add(self._summarise(block, moments))
        # One block is not enough, since a jump of the level widens the block that holds it.
        before, latest = scores.before[:, SPREAD], self.history.recent[:2, 1, SPREAD]
        wider, narrower = latest.min(0) > LEAST_RATIO * before, latest.max(0) < before / LEAST_RATIO
        scores.z[:, SPREAD] *= wider | narrower
        strength = np.abs(scores.z).max(0)
        limit = threshold(false_alarms, scores, sides=2)
        crossed = self.history.crossed(strength, limit)
        if not crossed.any():
            return None
        self.moves = [*self.moves, self.blocks * BLOCK][-KEPT_MOVES:]
        owners = np.array(columns.owners, object)
        moved = crossed | (strength > max(NAMED * limit, 4))
        order = np.argsort(-(strength * moved).max(0), kind="stable")[: moved.any(0).sum()]
        changes, due = [], False
        for name in dict.fromkeys(owners[order]):
            slots = np.flatnonzero(owners == name)
            change = _change(name, slots, strength * moved, scores, columns)
            sizes = self._sizes(slots, scores)
            if not self.habits.explain(change, self.blocks, sizes, moved[:, slots].any(1)):
                changes.append(change)
                # A move that began before the last alarm is a straggler of that episode.
                began = self.blocks - change.rows // BLOCK
                due |= began >= self.alarmed and bool(crossed[:, slots].any())
            self.history.forget(slots)
        if not due:
            return None
        self.alarmed = self.blocks
        return [change.column for change in changes], inputs_message(changes)

    def _add_slots(self, columns: Columns) -> None:
        known, width = self.watched.shape[-1], len(columns)
        self.watched = np.zeros((3, width), bool)
        self.watched[LEVEL] = np.array(columns.blank) == 0
        self.watched[:, list(columns.numbers.values())] = True
        self.watched[MISSING, list(columns.dates.values())] = True  # Time itself always moves.
        self.history.make_room(3, width)
        for categories in columns.categories.values():
            slots = list(categories.values())
            for slot in slots:
                if slot >= known:
                    self.history.backdate(slot, slots[0])

    def _summarise(self, block: np.ndarray, moments: Moments) -> np.ndarray:
        category = self.watched[LEVEL] & ~self.watched[MISSING]
        missing = np.isnan(block)
        present = len(block) - missing.sum(0)
        median = np.sort(block, 0)[present // 2, np.arange(len(present))]
        median[category | (present == 0)] = 0
        reach = np.where(category, 1, REACH * widen(moments.spread[0], len(present), 0.0))
        quantities = np.empty((len(block), 3, len(present)))
        offsets = np.minimum(np.maximum(block - median, -reach), reach)
        offsets[missing] = 0
        quantities[:, LEVEL], quantities[:, MISSING] = offsets, missing
        quantities[:, SPREAD] = np.abs(offsets)
        counts = self.watched * len(block)
        counts[:MISSING] -= (len(block) - present) * ~category
        summary = summarise(quantities, counts)
        summary[1, LEVEL] += summary[0, LEVEL] * median
        return summary

    def _sizes(self, slots: np.ndarray, scores: Scores) -> np.ndarray:
        """How far a column's recent blocks have been from its past, in each kind of signal."""
        seen, values = self.history.recent[:, :2, :, slots].swapaxes(0, 1)
        return (seen * np.abs(values - scores.before[0][:, slots])).max((0, 2))


def _change(
    name: str, slots: np.ndarray, strength: np.ndarray, scores: Scores, columns: Columns
) -> Change:
    kind, index = np.unravel_index(strength[:, slots].argmax(), (3, len(slots)))
    slot = slots[index]
    window = np.abs(scores.z[:, kind, slot]).argmax()
    measure = ("average", "spread", "missing")[kind]
    category = next((c for c, at in columns.categories.get(name, {}).items() if at == slot), None)
    if columns.blank[slot] == 0:
        measure = "share"
    before, after = (float(levels[window, kind, slot]) for levels in (scores.before, scores.after))
    return Change(name, measure, category, before, after, int(WINDOWS[window]) * BLOCK)
