"""The stage that makes a stream's metrics and alarms.

Neither feeds back into the model. So windows that have ended wait until the batch at hand has been
predicted: in a row, with the processor's caches warm, they take a third less time.
"""

from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from driftline.examples import BLOCK, MOST_HELD_VALUES, ExampleQueue, Examples
from driftline.features.columns import Columns
from driftline.features.scaling import Moments
from driftline.features.stage import FeatureState
from driftline.labels.classes import Classes, known_name
from driftline.labels.join import LabelJoin
from driftline.monitoring.drift.monitor import DriftMonitor
from driftline.monitoring.early import EarlyMonitor, EarlyState
from driftline.monitoring.fleet.monitor import FleetMonitor, FleetState
from driftline.monitoring.metrics import Scoreboard
from driftline.monitoring.quality.monitor import QualityMonitor, QualityState
from driftline.monitoring.stalls import Stalls, StallState
from driftline.reading.stage import Understood
from driftline.records import CONCEPT_ALARM, DATA_ALARM, Alarm, Metrics
from driftline.series.forecasts import Forecasts
from driftline.series.store import SeriesStore
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

MOST_ENDED_VALUES = 100_000
"""The windows that wait hold about this many values at most."""


@dataclass
class MonitorState:
    reported: int = stored("reported", 0)
    """The stream's arrivals at its last metrics."""
    unscored: ExampleQueue = stored("unscored", ExampleQueue)
    scoreboard: Scoreboard = stored("scoreboard", Scoreboard)
    drift: DriftMonitor = stored("drift", DriftMonitor)
    quality: QualityState = stored("quality", QualityState)
    absent_positive: str | None = stored("absent_positive")
    """The value of `positive` that an alarm has said to be no class."""
    wrong_times: int = stored("wrong_times", 0)
    said_wrong_times: int = stored("said_wrong_times", 0)
    """How many there were at the last alarm about them."""
    early: EarlyState = stored("early", EarlyState)
    stalls: StallState = stored("stalls", StallState)
    fleet: FleetState = stored("fleet", FleetState)
    time: int | None = stored("time")
    """The event time of the stream's latest row."""


class _Window(NamedTuple):
    labelled: Examples
    block: np.ndarray | None
    """The last 100 arrivals, as [rows, slots], if they are due to be checked for drift."""
    columns: Columns
    moments: Moments
    classes: list[str]
    positive: str | None
    facts: dict[str, Any]
    """The fields of its metrics that are not measures."""
    troubles: list[tuple[str, list[str], str]]
    """The kind, the columns and the message of each alarm that is known already."""


class Monitor:
    def __init__(
        self,
        state: MonitorState,
        stream: str,
        features: FeatureState,
        join: LabelJoin,
        understood: Callable[[], dict[str, Understood]],
        settings: ModelSettings,
    ) -> None:
        """It only reads `features` and `join`."""
        self.state, self._stream, self._features, self._settings = state, stream, features, settings
        self.quality = QualityMonitor(state.quality, stream, features, understood, settings)
        self.early = EarlyMonitor(state.early, join, settings)
        self._stalls = Stalls(state.stalls, join, settings)
        self._fleet = FleetMonitor(state.fleet, stream, settings)
        self._ended: list[_Window] = []
        self._held = 0
        self._metrics: list[Metrics] = []
        self._alarms: list[Alarm] = []

    def room(self) -> int:
        """How many more labelled rows it can take before a window must end.

        Labels that keep pace with the rows never end one. Those that come by themselves do.
        """
        features, state = self._features, self.state
        most = MOST_HELD_VALUES // (len(features.columns) + 1) + 1
        return min(most, BLOCK + features.arrivals - state.reported) - len(state.unscored)

    def room_for_labels(self) -> int:
        """The same for late labels, which may find no row, or one that is not yet scored."""
        return BLOCK + self._features.arrivals - self.state.reported - self.early.late_labels()

    def note_wrong_times(self, count: int) -> None:
        """How many the stream has had."""
        self.state.wrong_times = count

    def note_time(self, time: float) -> None:
        """The latest row's event time, or NaN in a stream that has had none."""
        self.state.time = int(time) if isfinite(time) else None

    def collect(self, labelled: Examples) -> None:
        self.state.unscored.append(labelled)

    def follow_series(self, store: SeriesStore, forecasts: Forecasts, values: np.ndarray) -> None:
        """Take a forecast's latest rows."""
        if self._settings.task == "regression":
            arrivals = self._features.arrivals
            alarms = list(
                self._fleet.follow(store, forecasts.found, values, arrivals - len(values))
            )
            if arrivals % BLOCK == 0:
                alarms += self._fleet.close_block(store, arrivals - 1)
            for alarm in alarms:  # The model may have failed at a later one of these rows.
                self._catch_up()
                insort(self._alarms, alarm, key=attrgetter("row"))

    def has_news(self) -> bool:
        has_labels = bool(self.state.unscored or self.early.late_labels())
        return has_labels or self._features.arrivals > self.state.reported

    def end_window(
        self,
        block: np.ndarray | None,
        classes: Classes,
        positive: str | None,
        gauges: dict[str, float],
        is_asked: bool,
        should_learn: bool,
        **facts: Any,
    ) -> None:
        """With the stream's latest row. `facts` are fields of `Metrics`.

        `is_asked` says that a command has ended it, so that no stage is ahead of another.
        """
        state, features = self.state, self._features
        facts |= {"stream": self._stream, "row": features.arrivals - 1, "time": state.time}
        facts["learner"] = {name: value for name, value in gauges.items() if isfinite(value)}
        labelled, names = state.unscored.take_all(), classes.names()
        verdict = self.quality.check(labelled, classes, is_asked)
        rows, state.reported = range(state.reported, features.arrivals), features.arrivals
        troubles = [(DATA_ALARM, *found) for found in verdict.alarms + self._wrong_times()]
        if not should_learn:
            self._stalls.restart(rows.stop)
        elif reason := self._stalls.check(rows, labelled.labels, names):
            troubles.append((DATA_ALARM, [], f"The stream is not learning. {reason}"))
        if surge := self.early.surge():
            troubles.append((CONCEPT_ALARM, [], surge))
        facts["early"] = self.early.end_window(rows.stop, classes.indices.get(positive or ""))
        facts |= verdict.facts | {"wrong_times": state.wrong_times, "stalled": state.stalls.reason}
        columns, moments = features.columns, features.moments
        self._ended.append(
            _Window(labelled, block, columns, moments, names, positive, facts, troubles)
        )
        self._held += (len(labelled) + BLOCK) * (len(features.columns) + len(names))
        if self._held > MOST_ENDED_VALUES:
            self._catch_up()

    def alarm(self, row: int, message: str, kind: str) -> None:
        self._catch_up()  # Earlier rows' alarms come first.
        self._alarms.append(Alarm(self._stream, row, kind, [], message))

    def take(self) -> tuple[list[Metrics], list[Alarm]]:
        self._catch_up()
        made, self._metrics, self._alarms = (self._metrics, self._alarms), [], []
        return made

    def restart(self) -> None:
        """Forget the totals and the past, which were those of other columns and classes."""
        self._catch_up()
        self.state.scoreboard = Scoreboard()
        self.state.quality = self.quality.state = QualityState(respelt_at=None)
        self.state.drift = DriftMonitor.starting_at(self._features.arrivals)
        self.state.reported = self._features.arrivals
        self.state.fleet = self._fleet.state = FleetState()
        self.early.restart(self._features.arrivals)
        self._stalls.restart(self._features.arrivals)

    def _wrong_times(self) -> list[tuple[list[str], str]]:
        """An alarm for the first, and whenever there are ten times as many."""
        state = self.state
        if state.wrong_times <= 10 * state.said_wrong_times:
            return []
        state.said_wrong_times = state.wrong_times
        message = (
            f"So far, {state.wrong_times:,} of the rows had an event time that is far from those "
            "around it. They took the stream's own time instead."
        )
        return [([], message)]

    def _catch_up(self) -> None:
        state, settings, ended = self.state, self._settings, self._ended
        self._ended, self._held = [], 0
        for window in ended:
            measures = state.scoreboard.score(
                window.labelled, window.classes, settings, window.positive
            )
            self._metrics.append(Metrics(**window.facts, **measures))
        for labelled, block, columns, moments, classes, _, facts, troubles in ended:
            self._alarms += [Alarm(self._stream, facts["row"], *trouble) for trouble in troubles]
            if block is not None or (labelled and moments.count.size):
                found = state.drift.check(block, labelled, columns, moments, settings)
                self._alarms += [Alarm(self._stream, facts["row"], *finding) for finding in found]
            self._check_positive(classes, facts["row"])

    def _check_positive(self, classes: list[str], row: int) -> None:
        positive = self._settings.positive
        if positive is None or positive == self.state.absent_positive or len(classes) < 2:
            return
        if known_name(positive, classes) not in classes:
            self.state.absent_positive = positive
            message = (
                f"positive is {positive!r}, but no label has been, so there is no PR-AUC or "
                f"recall. The classes so far: {', '.join(map(repr, classes)):.300}."
            )
            self._alarms.append(Alarm(self._stream, row, DATA_ALARM, [], message))
