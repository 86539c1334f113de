"""Makes the metrics and alarms of several windows at once, for little more than those of one.

Neither feeds back into the model, so they can wait until the rows at hand have been predicted.
"""

from itertools import chain
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from pipeline.core.examples import Examples, Labelled
from pipeline.core.features import Columns
from pipeline.core.memory import Memory
from pipeline.core.scaling import Moments
from pipeline.records import Alarm, Metrics, Output
from pipeline.settings.model import ModelSettings

MOST_WINDOWS, MOST_SLOTS = 40, 1_000
"""The windows that wait together have at most this many slots and classes between them."""


class _Window(NamedTuple):
    labelled: Examples
    block: np.ndarray | None
    """The last 100 arrivals, as [rows, slots], if they are due to be checked for drift."""
    moments: Moments
    facts: dict[str, Any]
    """The fields of its metrics that are not measures."""


class Reports:
    def __init__(self, stream: str, memory: Memory, settings: ModelSettings, views: int) -> None:
        self._stream, self._memory, self._settings, self._views = stream, memory, settings, views
        self._windows: list[_Window] = []
        self._columns, self._classes = Columns(), list[str]()
        """As they were in those windows."""

    def add(self, block: np.ndarray | None, gauges: dict[str, float], output: Output) -> None:
        """End a window with the stream's latest row."""
        memory, queue, windows = self._memory, self._memory.queue, self._windows
        sizes = len(memory.columns), len(memory.classes.indices)
        grown = sizes != (len(self._columns), len(self._classes))
        if windows and (grown or (block is None) != (windows[-1].block is None)):
            self.flush(output)
        if grown:
            self._columns, self._classes = memory.columns.layout(), memory.classes.names()
        facts = {
            "stream": self._stream,
            "row": memory.arrivals - 1,
            "model_version": memory.model.version,
            "waiting": queue.size,
            "expired": queue.expired,
            "unmatched_labels": len(queue.early) + queue.dropped_labels,
            "learner": {name: value for name, value in gauges.items() if isfinite(value)},
        }
        windows.append(_Window(memory.unscored, block, memory.moments, facts))
        memory.unscored, memory.reported = Examples(), memory.arrivals
        if len(windows) >= min(MOST_WINDOWS, MOST_SLOTS / max(*sizes, 1)):
            self.flush(output)

    def flush(self, output: Output) -> None:
        if not self._windows:
            return
        memory, settings, labelled = self._memory, self._settings, self._labelled()
        _, blocks, moments, facts = zip(*self._windows, strict=True)
        self._windows.clear()
        scores = memory.scoreboard.score(labelled, len(facts), self._classes, settings)
        output.metrics += [Metrics(**a, **b) for a, b in zip(scores, facts, strict=True)]
        if blocks[0] is not None:
            findings = memory.watch.check(
                np.array(blocks), labelled, self._columns, moments, settings
            )
            output.alarms += [Alarm(self._stream, facts[f[0]]["row"], *f[1:]) for f in findings]

    def _labelled(self) -> Labelled:
        counts = [len(window.labelled) for window in self._windows]
        rows = Examples(chain.from_iterable(window.labelled for window in self._windows))
        return Labelled(
            window=np.repeat(np.arange(len(counts)), counts),
            row=np.array([example.row for example in rows], int),
            label=rows.labels(),
            baselines=rows.baselines(),
            values=rows.values(self._views, len(self._columns))[:, 0],
            issued=rows.issued(),
        )
