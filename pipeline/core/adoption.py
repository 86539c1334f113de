"""Gives a stream another model, and moves the rows that it still holds to that model's terms."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan, nan

import numpy as np

from pipeline.core.alarms.watch import Watch
from pipeline.core.context import Context
from pipeline.core.examples import BLOCK, Example, Examples
from pipeline.core.features import DATE_SLOTS, SHARED_SLOTS, Columns
from pipeline.core.memory import Memory
from pipeline.core.metrics import Scoreboard
from pipeline.core.waiting import WaitingRoom


def adopt(memory: Memory, room: WaitingRoom, donor: Memory, views: int) -> None:
    """Take the donor's model, columns and classes. All labelled rows must have been scored."""
    if memory.queue.size or memory.queue.early or memory.ahead:
        for name in memory.classes.names():
            donor.classes.indices.setdefault(name, len(donor.classes.indices))
        if not donor.model.version:  # With no columns, the rows that wait would lose their values.
            donor.columns = memory.columns
    translation = _Translation(memory, donor, views)
    room.rewrite(translation.rows, translation.label)
    memory.recent, memory.ahead = translation.rows(memory.recent), translation.rows(memory.ahead)
    memory.columns, memory.classes = donor.columns, donor.classes
    memory.moments, memory.model = donor.moments, donor.model
    memory.versions.lineage += 1
    restart_measures(memory)


def restart_measures(memory: Memory) -> None:
    memory.context, memory.scoreboard, memory.watch = Context(), Scoreboard(), Watch()
    memory.adopted = memory.arrivals
    memory.watch.inputs.blocks = -(-memory.arrivals // BLOCK)  # It dates moves by this count.


class _Translation:
    def __init__(self, old: Memory, new: Memory, views: int) -> None:
        self._views = views
        had = dict(_slots(old.columns))
        self._width, self._blank = len(old.columns), np.array(new.columns.blank)
        pairs = [(had[meaning], slot) for meaning, slot in _slots(new.columns) if meaning in had]
        self._sources, self._targets = np.array(pairs, int).reshape(-1, 2).T
        self._numbers = old.settings["task"] == "regression"
        self._classes = [new.classes.indices.get(name) for name in old.classes.names()]
        self._outputs = len(new.classes.indices)

    def rows(self, rows: Examples) -> Examples:
        return Examples(map(self._row, rows))

    def label(self, label: float) -> float:
        if self._numbers or isnan(label):
            return label
        return nan if (index := self._classes[int(label)]) is None else index

    def _row(self, example: Example) -> Example:
        values = np.full((self._views, len(self._blank)), nan)
        values[0] = self._blank
        had = Examples([example]).values(self._views, self._width)[0]
        values[:, self._targets] = had[:, self._sources]
        return replace(
            example,
            label=self.label(example.label),
            values=values.T.tobytes(),
            issued=example.issued if self._numbers else self._probabilities(example.issued),
            baselines=[self.label(baseline) for baseline in example.baselines],
        )

    def _probabilities(self, packed: bytes) -> bytes:
        if np.isnan(issued := np.frombuffer(packed)).all():
            return b""
        moved = np.zeros(self._outputs)
        for index, probability in zip(self._classes, issued.tolist(), strict=False):
            if index is not None and not isnan(probability):
                moved[index] = probability
        return moved.tobytes()


def _slots(columns: Columns) -> Iterator[tuple[tuple[str, str, str | int], int]]:
    """What each slot means, and its number."""
    for kind, size in ("numbers", 1), ("dates", DATE_SLOTS), ("shared", SHARED_SLOTS):
        for name, first in getattr(columns, kind).items():
            yield from (((kind, name, part), first + part) for part in range(size))
    for name, slots in columns.categories.items():
        yield from ((("categories", name, text), slot) for text, slot in slots.items())
