"""The `features` alarm: each column's level, spread and share of missing values."""

from dataclasses import dataclass

import numpy as np

from driftline.examples import BLOCK, NOTHING
from driftline.features.columns import Columns
from driftline.monitoring.drift.history import WINDOWS, Scores, SignalHistory, Verdict, summarise
from driftline.monitoring.drift.messages import Change, inputs_message
from driftline.monitoring.drift.seasonality import Seasonality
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
        self, blocks: np.ndarray, columns: Columns, spreads: np.ndarray, false_alarms: float
    ) -> tuple[list[tuple[int, list[str], str]], list[list[int]]]:
        """Each alarm's block, columns and message, and `moves` as it is after each block."""
        if not len(columns):
            self.blocks += len(blocks)
            return [], [self.moves] * len(blocks)
        if self.watched.shape[-1] < len(columns):
            self._add_slots(columns)
        summaries, alarms, moves = self._summarise(blocks, spreads), [], list[list[int]]()
        while len(moves) < len(blocks):
            verdict = self.history.add(summaries[len(moves) :], false_alarms, 2, _mask_spreads)
            self.blocks += verdict.taken
            moves += [self.moves] * (verdict.taken - 1)
            if verdict.crossed.any() and (alarm := self._explain(verdict, columns)):
                alarms.append((len(moves), *alarm))
            moves.append(self.moves)
        return alarms, moves

    def _explain(self, verdict: Verdict, columns: Columns) -> tuple[list[str], str] | None:
        """The columns that moved, most first, and a message, if an alarm is due."""
        _, scores, strength, limit, crossed = verdict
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
        self.watched[:, list(columns.numbers.values())] = True
        self.watched[MISSING, list(columns.dates.values())] = True  # Time itself always moves.
        self.history.make_room(3, width)
        for categories in columns.categories.values():
            slots = list(categories.values())
            for slot in slots:
                if slot >= known:
                    self.history.backdate(slot, slots[0])

    def _summarise(self, blocks: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        category = self.watched[LEVEL] & ~self.watched[MISSING]
        missing = np.isnan(blocks)
        present = BLOCK - missing.sum(1, keepdims=True)
        median = np.take_along_axis(np.sort(blocks, 1), present // 2, 1)
        median[category | (present == 0)] = 0
        reach = np.where(category, 1, REACH * spreads[:, None])
        offsets = np.minimum(np.maximum(blocks - median, -reach), reach)
        offsets[missing] = 0
        counts = np.tile(self.watched * BLOCK, (len(blocks), 1, 1))
        counts[:, :MISSING] -= (BLOCK - present) * ~category
        summaries = summarise(np.stack([offsets, np.abs(offsets), missing], 2), counts)
        summaries[:, 1, LEVEL] += summaries[:, 0, LEVEL] * median[:, 0]
        return summaries

    def _sizes(self, slots: np.ndarray, scores: Scores) -> np.ndarray:
        """How far a column's recent blocks have been from its past, in each kind of signal."""
        seen, values = self.history.recent[:, :2, :, slots].swapaxes(0, 1)
        return (seen * np.abs(values - scores.before[0][:, slots])).max((0, 2))


def _mask_spreads(scores: Scores, recents: np.ndarray) -> None:
    """One block is not enough, since a jump of the level widens the block that holds it."""
    before, latest = scores.before[:, :, SPREAD], recents[:, None, :2, 1, SPREAD]
    wider, narrower = latest.min(2) > LEAST_RATIO * before, latest.max(2) < before / LEAST_RATIO
    scores.z[:, :, SPREAD] *= wider | narrower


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
