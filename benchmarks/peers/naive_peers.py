"""Predictions that need no model."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.data import Table
from benchmarks.peers.prequential import Peer


class Majority(Peer):
    def __init__(self, table: Table) -> None:
        self.counts = np.zeros(len(table.classes))

    def inputs(self, table: Table) -> Iterable[np.ndarray]:
        return table.values

    def predict(self, row: np.ndarray) -> Any:
        return self.counts / self.counts.sum()

    def learn(self, row: np.ndarray, label: Any) -> None:
        self.counts[label] += 1


class LastLabel(Majority):
    """The last label that it was trained on."""

    def learn(self, row: np.ndarray, label: Any) -> None:
        self.counts[:] = 0
        super().learn(row, label)


class LastValue(Peer):
    """A forecast of no change."""

    def inputs(self, table: Table) -> Iterable[float]:
        return table.values[:, -1].tolist()

    def predict(self, row: float) -> float:
        return row

    def learn(self, row: float, label: float) -> None:
        pass


def build(name: str, table: Table, seed: int) -> Peer:
    if name == "last-value":
        return LastValue()
    return {"majority": Majority, "last-label": LastLabel}[name](table)
