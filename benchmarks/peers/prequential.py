"""Runs a peer under a protocol: predict a window, then train on the labels that have come."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from importlib import import_module
from math import nan
from typing import Any

import numpy as np

from benchmarks.data import Table
from benchmarks.jobs import Job, Protocol, Result
from benchmarks.scoring import score
from benchmarks.stopwatch import Stopwatch


class Peer(ABC):
    @abstractmethod
    def inputs(self, table: Table) -> Iterable[Any]:
        """Each row in the form that this learner takes. Making them is not timed."""

    @abstractmethod
    def predict(self, row: Any) -> Sequence[float] | float | None:
        """Each class's probability, or a number. None if it cannot say."""

    @abstractmethod
    def learn(self, row: Any, label: Any) -> None: ...


def run(job: Job, table: Table) -> Result:
    """A peer is named FAMILY-MEMBER, and built by the `build` of this package's FAMILY_peers."""
    family, member = job.learner.split("-", 1)
    if job.protocol.horizon:
        table = table.forecasting(job.protocol.horizon)
    peer = import_module(f"benchmarks.peers.{family}_peers").build(member, table, job.seed)
    watch = Stopwatch()
    issued = predictions(peer, watch.untimed(peer.inputs(table)), table, job.protocol)
    speed = len(issued) / watch.seconds()
    result = score(table, issued, job.protocol)
    result.scores["speed"] = speed
    return result


def predictions(peer: Peer, rows: Iterable[Any], table: Table, protocol: Protocol) -> np.ndarray:
    issued = np.full((len(table.labels), len(table.classes) or 3), nan)
    answers = issued if table.classes else issued[:, 0]
    waiting: deque[tuple[Any, Any]] = deque()
    trained = False
    for place, (row, label) in enumerate(zip(rows, table.labels.tolist(), strict=True)):
        if trained and (answer := peer.predict(row)) is not None:
            answers[place] = answer
        waiting.append((row, label))
        if len(waiting) == protocol.delay + protocol.window:
            for _ in range(protocol.window):
                peer.learn(*waiting.popleft())
            trained = True
    return issued
