"""The `features` alarm: each column's level, spread and share of missing values."""

from dataclasses import dataclass
from math import isnan, nan

import numpy as np

from driftline.examples import BLOCK, NOTHING
from driftline.features.columns import Columns
from driftline.features.scaling import count_present
from driftline.kernels import (
    DoubleGrid,
    DoubleMatrices,
    DoubleMatrix,
    Doubles,
    Flags,
    checked_kernel,
)
from driftline.monitoring.drift.history import Scores, SignalHistory, Verdict
from driftline.monitoring.drift.messages import Change, inputs_message
from driftline.monitoring.drift.scores import WINDOWS
from driftline.monitoring.drift.seasonality import Seasonality
from driftline.monitoring.drift.summary import MEAN, SEEN, summarise
from driftline.storage.fields import stored

LEVEL, SPREAD, MISSING = range(3)
REACH = 10.0
"""A value counts as at most this many of its column's spreads from its block's median."""
LEAST_RATIO = 1.4
"""A spread must change by this factor. Wandering columns change theirs by less all the time."""
NAMED = 0.8
"""Once an alarm is due, it also names the columns that have reached this share of the threshold."""
KEPT_MOVES = 64


@dataclass
class InputDrift:
    blocks: int = stored("blocks", 0)
    alarmed: int = stored("alarmed", 0)
    """The block of the last alarm."""
    moves: list[int] = stored("moves", list)
    """The rows at which the latest moves were found, with an alarm or without."""
    watched: np.ndarray = stored("watched", NOTHING)
    """Which of [kinds, slots] mean something. Only categories cannot be missing."""
    history: SignalHistory = stored("history", SignalHistory)
    seasonality: Seasonality = stored("habits", Seasonality)

    def check(
        self, block: np.ndarray, columns: Columns, spread: np.ndarray, false_alarms: float
    ) -> tuple[list[str], str] | None:
        """An alarm's columns and message, if one is due for this block of [rows, slots]."""
        self.blocks += 1
        if not len(columns):
            return None
        if self.watched.shape[-1] < len(columns):
            self._add_slots(columns)
        verdict = self.history.add(self._summarise(block, spread), false_alarms, 2, _mask_spreads)
        return verdict and self._explain(verdict, columns)

    def _explain(self, verdict: Verdict, columns: Columns) -> tuple[list[str], str] | None:
        """The columns that moved, most first, and a message, if an alarm is due."""
        scores, strength, limit, crossed = verdict
        self.moves = [*self.moves, self.blocks * BLOCK][-KEPT_MOVES:]
        owners = np.array(columns.owners, object)
        moved = crossed | (strength > max(NAMED * limit, 4))
        order = np.argsort(-(strength * moved).max(0), kind="stable")[: moved.any(0).sum()]
        changes, due = [], False
        for name in dict.fromkeys(owners[order]):
            slots = np.flatnonzero(owners == name)
            change = _change(name, slots, strength * moved, scores, columns)
            sizes = self._sizes(slots, scores)
            if not self.seasonality.explain(change, self.blocks, sizes, moved[:, slots].any(1)):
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
        for slots in columns.histories.values():
            self.watched[LEVEL, list(slots.values())] = True
        self.watched[:, list(columns.numbers.values())] = True
        self.watched[MISSING, list(columns.dates.values())] = True  # Time itself always moves.
        self.history.make_room(3, width)
        for categories in columns.categories.values():
            for slot in categories.values():
                if slot >= known:
                    self.history.backdate(slot, next(iter(categories.values())))

    def _summarise(self, block: np.ndarray, spread: np.ndarray) -> np.ndarray:
        by_slot = np.ascontiguousarray(block.T)
        medians, quantities = np.empty(len(by_slot)), np.empty((BLOCK, 3, len(by_slot)))
        _measure(by_slot, np.sort(by_slot), spread, self.watched, medians, quantities)
        summary = summarise(quantities)
        summary[MEAN, LEVEL] += summary[SEEN, LEVEL] * medians
        return summary

    def _sizes(self, slots: np.ndarray, scores: Scores) -> np.ndarray:
        """How far a column's recent blocks have been from its past, in each kind of signal."""
        seen, values = self.history.recent[:, :2, :, slots].swapaxes(0, 1)
        return (seen * np.abs(values - scores.before[0][:, slots])).max((0, 2))


@checked_kernel
def _measure(
    block: DoubleMatrix,
    ordered: DoubleMatrix,
    spread: Doubles,
    watched: Flags,
    medians: Doubles,
    quantities: DoubleMatrices,
) -> None:
    """Each value's offset from its slot's median, the size of that, and whether it is missing."""
    for slot in range(len(block)):
        has_level, has_spread, can_miss = watched[0, slot], watched[1, slot], watched[2, slot]
        is_category, present = has_level and not can_miss, count_present(ordered[slot])
        medians[slot] = median = 0.0 if is_category or not present else ordered[slot, present // 2]
        reach = 1.0 if is_category else REACH * spread[slot]
        for row in range(BLOCK):
            offset = block[slot, row] - median
            quantities[row, MISSING, slot] = isnan(offset) if can_miss else nan
            if is_category and isnan(offset):  # The row came before the category had a slot.
                offset = 0.0
            offset = reach if offset > reach else -reach if offset < -reach else offset
            quantities[row, LEVEL, slot] = offset if has_level else nan
            quantities[row, SPREAD, slot] = abs(offset) if has_spread else nan


@checked_kernel
def _mask_spreads(z: DoubleMatrices, before: DoubleMatrices, recent: DoubleGrid) -> None:
    """One block is not enough, since a jump of the level widens the block that holds it."""
    for slot in range(z.shape[2]):
        last, second = recent[0, MEAN, SPREAD, slot], recent[1, MEAN, SPREAD, slot]
        for window in range(len(z)):
            usual = before[window, SPREAD, slot]
            if (
                usual / LEAST_RATIO <= max(last, second)
                and min(last, second) <= LEAST_RATIO * usual
            ):
                z[window, SPREAD, slot] = 0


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
    elif slot in columns.derived():
        measure = "group"
    before, after = (float(levels[window, kind, slot]) for levels in (scores.before, scores.after))
    return Change(name, measure, category, before, after, int(WINDOWS[window]) * BLOCK)
