"""One stream: predicts each row as it comes, and trains when a window of labels is complete."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import isnan, nan
from operator import attrgetter
from typing import Any

import numpy as np

from pipeline.core import snapshot
from pipeline.core.alarms.watch import Watch
from pipeline.core.context import Context
from pipeline.core.examples import BLOCK, Example, Examples
from pipeline.core.features import Columns, matrix
from pipeline.core.labels import Classes, class_name, is_missing, number
from pipeline.core.metrics import Scoreboard
from pipeline.core.model import Model
from pipeline.core.scaling import Moments
from pipeline.core.steps import Steps
from pipeline.core.waiting import Queue, WaitingRoom
from pipeline.errors import DriftlineError, RejectedError
from pipeline.records import REPORT, Alarm, Features, Label, Metrics, Output, Prediction, Row

FIXED_SETTINGS = ("model", "task", "window", "horizon")
SEQUENCE_GAPS = 4 * BLOCK
"""How many of the latest rows a sequential learner can have back without their labels."""


@dataclass
class Memory:
    """All that a snapshot holds."""

    settings: dict[str, Any]
    arrivals: int = 0
    reported: int = 0
    columns: Columns = field(default_factory=Columns)
    classes: Classes = field(default_factory=Classes)
    moments: Moments = field(default_factory=Moments)
    context: Context = field(default_factory=Context)
    recent: Examples = field(default_factory=Examples)
    ahead: Examples = field(default_factory=Examples)
    """The rows whose horizon has not yet come."""
    queue: Queue = field(default_factory=Queue)
    unlearned: Examples = field(default_factory=Examples)
    unscored: Examples = field(default_factory=Examples)
    model: Model = field(default_factory=Model)
    scoreboard: Scoreboard = field(default_factory=Scoreboard)
    watch: Watch = field(default_factory=Watch)


class Stream:
    """Its output depends on its rows and their order alone, never on how they are handed over."""

    def __init__(self, name: str, steps: Steps, shelf: snapshot.Shelf) -> None:
        """Continue from the shelf's snapshot, or start anew if it has none."""
        self.name, self.steps, self.settings, self.shelf = name, steps, steps.settings, shelf
        self.memory = Memory({key: getattr(self.settings, key) for key in FIXED_SETTINGS})
        if snapshot.HEAD in shelf:
            self._restore()
        self._room = WaitingRoom(self.memory.queue, shelf, self.settings, self._default_label())
        self._block_size = min(self.settings.window, BLOCK)
        self._unpredicted: list[list[float]] = []
        self._output = Output()

    def consume(self, rows: Iterable[Row]) -> Output:
        self._output = Output()
        for position, row in enumerate(rows):
            try:
                self._take(row)
            except RejectedError as reason:
                self._output.rejected.append((position, str(reason)))
        self._predict()
        self._room.seal()
        return self._output

    def save(self) -> set[str]:
        """Put a snapshot on the shelf, clear the rest off it, and name what it now holds."""
        names = {*snapshot.save(self.shelf, self.memory), *self._room.pieces()}
        for name in set(self.shelf) - names:
            del self.shelf[name]
        return names

    def _restore(self) -> None:
        saved = snapshot.load(self.shelf)
        for key, value in self.memory.settings.items():
            if (stored := saved["settings"][key]) != value:
                raise snapshot.StateError(
                    f"The stream {self.name!r} was trained with --{key} {stored}, not {value}. "
                    "Go back to that, or use another --name."
                )
        snapshot.fill(self.memory, saved)
        self.memory.model.resume(self.steps)

    def _default_label(self) -> float | None:
        try:
            label = self._encode(self.settings.default_label)
        except RejectedError as reason:
            raise DriftlineError(f"default_label: {reason}") from None
        return None if isnan(label) else label

    def _take(self, row: Row) -> None:
        """Every refusal comes before any change, so that a refused row leaves no trace."""
        if row.command == REPORT:
            if self.memory.unscored or self.memory.arrivals > self.memory.reported:
                self._report()
        elif row.command is not None:
            raise RejectedError(f"Unknown command {row.command!r:.50}.")
        elif row.features is not None:
            self._arrive(row, row.features)
        elif row.id is None or is_missing(row.label):
            raise RejectedError("A row needs features, or an id and a label.")
        elif self.settings.horizon:
            raise RejectedError("With --horizon, labels come from later rows, and cannot be sent.")
        else:
            self._collect(self._room.label(row.id, self._encode(row.label)))

    def _arrive(self, row: Row, features: Features) -> None:
        memory, settings, label = self.memory, self.settings, row.label
        if settings.horizon:  # The present value is a feature here, and an earlier row's label.
            column = settings.label or "label"
            label = features.get(column) if is_missing(label) else label
            if label is not None and not is_missing(label):
                present = number(label) if settings.task == "regression" else class_name(label)
                features = {**features, column: present}
        memory.columns.check_room(features, settings.max_columns)
        example = Example(memory.arrivals, row.id, row.time, self._encode(label))
        example.baselines = memory.model.baselines
        if settings.horizon and not isnan(example.label):  # A forecast must beat "no change".
            example.baselines = example.baselines[0], example.label
        self._unpredicted.append(memory.columns.encode(features))
        memory.recent.append(example)
        memory.arrivals += 1
        if closes := memory.arrivals % BLOCK == 0:
            self._close_block()
        elif memory.arrivals % self._block_size == 0:
            self._predict()
        self._collect(self._look_back(example) if settings.horizon else self._room.admit(example))
        if closes:
            self._report()

    def _look_back(self, example: Example) -> list[Example]:
        """The row whose horizon has come, if this row has its label."""
        ahead = self.memory.ahead
        ahead.append(example)
        if len(ahead) <= self.settings.horizon:
            return []
        due = ahead.pop(0)
        due.label = example.label
        return [] if isnan(due.label) else [due]

    def _encode(self, label: Label | None) -> float:
        if label is None or is_missing(label):
            return nan
        if self.settings.task == "regression":
            return number(label)
        return self.memory.classes.index(label, self.settings.max_classes)

    def _collect(self, labelled: Iterable[Example]) -> None:
        memory = self.memory
        for example in labelled:
            memory.unscored.append(example)
            memory.unlearned.append(example)
            least = 0 if memory.model.version else self.steps.learner.first_window
            if len(memory.unlearned) >= max(least, self.settings.window):
                self._learn()

    def _predict(self) -> None:
        """Predict the rows that have come since the last call. They all lie in one block."""
        if not (count := len(self._unpredicted)):
            return
        memory, model = self.memory, self.memory.model
        new, values, self._unpredicted = memory.recent[-count:], matrix(self._unpredicted), []
        if self.steps.learner.views > 1:
            views = memory.context.views(values, new[0].row % BLOCK, memory.moments)
        else:
            views = values[:, None]
        for example, view in zip(new, views, strict=True):
            example.values = view
        if not model.version:
            self._output.predictions += [
                Prediction(self.name, e.row, e.id, None, {}, 0) for e in new
            ]
            return
        block = Examples(memory.recent[-(new[-1].row % self._block_size + 1) :])
        issued = model.predict(self.steps, block, self._block_size)[-count:]
        for example, outputs in zip(new, issued, strict=True):
            example.issued = outputs
        self._output.predictions += self._records(new, issued)

    def _records(self, rows: list[Example], issued: np.ndarray) -> list[Prediction]:
        name, version = self.name, self.memory.model.version
        if self.settings.task == "regression":
            return [
                Prediction(name, row.row, row.id, value, {}, version, lower, upper)
                for row, (value, lower, upper) in zip(rows, issued.tolist(), strict=True)
            ]
        classes = self.memory.classes.names()[: issued.shape[1]]
        return [
            Prediction(name, row.row, row.id, classes[best], dict(zip(classes, p)), version)  # noqa: B905
            for row, best, p in zip(rows, issued.argmax(1).tolist(), issued.tolist(), strict=True)
        ]

    def _learn(self) -> None:
        self._predict()
        memory = self.memory
        rows = {example.row: example for example in memory.unlearned}
        if self.steps.learner.sequential:
            first, last = min(rows), max(rows)
            gaps = (e for e in memory.recent if first < e.row < last and e.row not in rows)
            rows |= {example.row: replace(example, label=nan) for example in gaps}
        moments = memory.moments
        if memory.arrivals < BLOCK:
            moments = moments.including(memory.recent.values(len(memory.columns)))
        memory.model.learn(
            self.steps, Examples(sorted(rows.values(), key=attrgetter("row"))), moments
        )
        memory.unlearned = Examples()

    def _close_block(self) -> None:
        self._predict()
        memory = self.memory
        memory.moments = memory.moments.including(self._last_block())
        if self.steps.learner.views > 1:
            memory.context.close_block(memory.moments)
        del memory.recent[: -(SEQUENCE_GAPS if self.steps.learner.sequential else BLOCK)]

    def _last_block(self) -> np.ndarray:
        return Examples(self.memory.recent[-BLOCK:]).values(len(self.memory.columns))

    def _report(self) -> None:
        self._predict()
        memory, queue, row = self.memory, self.memory.queue, self.memory.arrivals - 1
        window, so_far = memory.scoreboard.score(
            memory.unscored, memory.classes.names(), self.settings
        )
        model = memory.model
        metrics = Metrics(
            **vars(window),
            stream=self.name,
            row=row,
            model_version=model.version,
            so_far=so_far,
            waiting=queue.size,
            expired=queue.expired,
            unmatched_labels=len(queue.early) + queue.dropped_labels,
            learner=self.steps.learner.gauges(model.state) if model.version else {},
        )
        self._output.metrics.append(metrics)
        if memory.arrivals % BLOCK == 0 and memory.arrivals > memory.reported:
            findings = memory.watch.check(
                self._last_block()[:, 0],
                memory.unscored,
                memory.columns,
                memory.moments,
                self.settings,
            )
            self._output.alarms += [Alarm(self.name, row, *finding) for finding in findings]
        memory.unscored, memory.reported = Examples(), memory.arrivals
