"""The stage that makes a stream's metrics and alarms.

Neither feeds back into the model. So windows wait until the batch at hand has been predicted, and
are then done together, for little more than the cost of one.
"""

from dataclasses import dataclass
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from driftline.examples import MOST_HELD_VALUES, ExampleQueue, Examples, widen
from driftline.features.columns import Columns
from driftline.features.scaling import Moments
from driftline.features.stage import FeatureState
from driftline.labels.classes import Classes, known_name
from driftline.monitoring.drift.monitor import DriftMonitor
from driftline.monitoring.labelled import Labelled
from driftline.monitoring.metrics import Scoreboard
from driftline.records import DATA_ALARM, Alarm, Metrics
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

MOST_WINDOWS, MOST_SLOTS = 40, 1_000
"""The windows that wait together have at most this many slots and classes between them."""


@dataclass
class MonitorState:
    reported: int = stored("reported", 0)
    """The stream's arrivals at its last metrics."""
    unscored: ExampleQueue = stored("unscored", ExampleQueue)
    scoreboard: Scoreboard = stored("scoreboard", Scoreboard)
    drift: DriftMonitor = stored("drift", DriftMonitor)
    absent_positive: str | None = stored("absent_positive")
    """The value of `positive` that an alarm has said to be no class."""


class _Window(NamedTuple):
    labelled: Examples
    block: np.ndarray | None
    """The last 100 arrivals, as [rows, slots], if they are due to be checked for drift."""
    moments: Moments
    facts: dict[str, Any]
    """The fields of its metrics that are not measures."""


class Monitor:
    def __init__(
        self, state: MonitorState, stream: str, features: FeatureState, settings: ModelSettings
    ) -> None:
        """It only reads `features`."""
        self.state, self._stream, self._features, self._settings = state, stream, features, settings
        self._windows: list[_Window] = []
        self._columns, self._classes = Columns(), list[str]()
        """As they were in those windows."""
        self._metrics: list[Metrics] = []
        self._alarms: list[Alarm] = []

    def room(self) -> int:
        """How many more labelled rows it can hold before a window must end."""
        return MOST_HELD_VALUES // (len(self._features.columns) + 1) + 1 - len(self.state.unscored)

    def collect(self, labelled: Examples) -> None:
        self.state.unscored.append(labelled)

    def has_news(self) -> bool:
        return bool(self.state.unscored) or self._features.arrivals > self.state.reported

    def end_window(
        self, block: np.ndarray | None, classes: Classes, gauges: dict[str, float], **facts: int
    ) -> None:
        """With the stream's latest row. `facts` are fields of `Metrics`."""
        features, windows, count = self._features, self._windows, len(classes.indices)
        grown = features.columns is not self._columns or count != len(self._classes)
        if windows and (grown or (block is None) != (windows[-1].block is None)):
            self._flush()
        if grown:
            self._columns, self._classes = features.columns, classes.names()
        finite = {name: value for name, value in gauges.items() if isfinite(value)}
        known = {"stream": self._stream, "row": features.arrivals - 1, "learner": finite, **facts}
        windows.append(_Window(self.state.unscored.take_all(), block, features.moments, known))
        self.state.reported = features.arrivals
        if len(windows) >= min(MOST_WINDOWS, MOST_SLOTS / max(len(self._columns), count, 1)):
            self._flush()
        self._check_positive()

    def alarm(self, row: int, message: str, kind: str) -> None:
        self._flush()  # Earlier rows' alarms come first.
        self._alarms.append(Alarm(self._stream, row, kind, [], message))

    def take(self) -> tuple[list[Metrics], list[Alarm]]:
        self._flush()
        made, self._metrics, self._alarms = (self._metrics, self._alarms), [], []
        return made

    def restart(self) -> None:
        """Forget the totals and the past, which were those of other columns and classes."""
        self._flush()
        self._columns, self._classes = Columns(), []
        self.state.scoreboard = Scoreboard()
        self.state.drift = DriftMonitor.starting_at(self._features.arrivals)
        self.state.reported = self._features.arrivals

    def _check_positive(self) -> None:
        positive, classes = self._settings.positive, self._classes
        if positive is None or positive == self.state.absent_positive or len(classes) < 2:
            return
        if known_name(positive, classes) not in classes:
            self.state.absent_positive = positive
            message = (
                f"positive is {positive!r}, but no label has been, so there is no PR-AUC or "
                f"recall. The classes so far: {', '.join(map(repr, classes)):.300}."
            )
            self.alarm(self._features.arrivals - 1, message, DATA_ALARM)

    def _flush(self) -> None:
        if not self._windows:
            return
        state, settings, labelled = self.state, self._settings, self._labelled()
        _, blocks, moments, facts = zip(*self._windows, strict=True)
        self._windows.clear()
        scores = state.scoreboard.score(labelled, len(facts), self._classes, settings)
        self._metrics += [Metrics(**a, **b) for a, b in zip(scores, facts, strict=True)]
        if blocks[0] is not None:
            found = state.drift.check(np.array(blocks), labelled, self._columns, moments, settings)
            self._alarms += [Alarm(self._stream, facts[f[0]]["row"], *f[1:]) for f in found]

    def _labelled(self) -> Labelled:
        parts = [window.labelled for window in self._windows]
        rows = Examples.join([part.without_context() for part in parts])
        windows = np.arange(len(parts)).repeat([len(part) for part in parts])
        values = widen(rows.values[:, 0], len(self._columns))
        return Labelled(windows, rows.rows, rows.labels, rows.baselines, values, rows.issued)
