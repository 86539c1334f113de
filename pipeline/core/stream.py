"""One stream: predicts each row as it comes, and trains when a window of labels is complete."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import isfinite, isnan, nan
from operator import attrgetter
from typing import Any

import numpy as np

from pipeline.core import controls, snapshot
from pipeline.core.examples import BLOCK, NOTHING, Example, Examples, unstack
from pipeline.core.faults import NotFiniteError, is_the_streams
from pipeline.core.features import matrix
from pipeline.core.healing import recover
from pipeline.core.labels import class_name, default_label, known_name, number
from pipeline.core.memory import Memory
from pipeline.core.reports import Reports
from pipeline.core.routine import file_routine_rows, has_routine
from pipeline.core.steps import Steps
from pipeline.core.versions import Archive
from pipeline.core.waiting import WaitingRoom
from pipeline.errors import RejectedError
from pipeline.records import (
    DATA_ALARM,
    MODEL_ALARM,
    REPORT,
    Alarm,
    Features,
    Label,
    Output,
    Predictions,
    Row,
    is_missing,
)

SEQUENCE_GAPS = 4 * BLOCK
"""How many of the latest rows a sequential learner can have back without their labels."""
MOST_HELD_VALUES = 2_000_000
"""Rows that wait for labels move to the shelf, and labelled rows are scored, before their columns
come to more than this many values. A short record of a wide stream is as large as a full one."""


class Stream:
    """Its output depends on its rows and their order alone, never on how they are handed over."""

    def __init__(
        self, name: str, steps: Steps, shelf: snapshot.Shelf, in_blocks: bool = False
    ) -> None:
        """Continue from the shelf's snapshot, or start anew if it has none.

        With `in_blocks`, its outputs have `blocks` and no `predictions`.
        """
        self._in_blocks = in_blocks
        self.name, self.steps, self.settings, self.shelf = name, steps, steps.settings, shelf
        self._block_size = min(self.settings.window, BLOCK)
        self._has_routine = has_routine(self.settings)
        self._unpredicted: list[bytes] = []
        self._output, self._latest_views = Output(), NOTHING
        if snapshot.HEAD in shelf:
            self.attach(Memory.unpack(snapshot.load(shelf), steps))
        else:
            self.attach(Memory.new(self.settings))

    def consume(self, rows: Iterable[Row]) -> Output:
        with self.working() as output:
            rows, position = list(rows), 0
            while position < len(rows):
                if self._has_routine:
                    vectors = file_routine_rows(self.memory, rows, position)
                    self._unpredicted += vectors
                    position += len(vectors)
                try:
                    self._take(rows[position])
                except RejectedError as reason:
                    output.rejected.append((position, str(reason)))
                position += 1
        return output

    def save(self) -> set[str]:
        """Put a snapshot on the shelf, clear the rest off it, and name what it now holds."""
        names = {*self.archive.save(), *self.room.pieces()}
        names.update(snapshot.save(self.shelf, self.memory.pack(), self.memory.summary()))
        for name in set(self.shelf) - names:
            del self.shelf[name]
        return names

    def size(self) -> int:
        """About how many bytes it holds in memory."""
        memory, slots = self.memory, len(self.memory.columns)
        model = sum([tensor.nbytes for tensor in memory.model.state.values()])
        held = memory.recent, memory.ahead, memory.queue.newest, memory.unlearned, memory.unscored
        rows = sum(map(len, held)) * (300 + 8 * slots * self.steps.learner.views)
        alarms = 100_000 + 3_000 * slots
        return model * (1 + len(self.archive)) + rows + alarms + 200 * len(self.room)

    @contextmanager
    def working(self) -> Iterator[Output]:
        output = self._output = Output()
        yield output
        self._predict()
        self._reports.flush(output)
        self.room.seal()

    def attach(self, memory: Memory) -> None:
        self.memory, self.archive = memory, Archive(memory.versions, self.shelf, self.settings)
        self.renew()

    def renew(self) -> None:
        """Make anew what depends on the memory's columns and classes."""
        memory = self.memory
        default = default_label(self.settings, memory.classes)
        self.room = WaitingRoom(memory.queue, self.shelf, self.settings, default)
        self._reports = Reports(self.name, memory, self.settings, self.steps.learner.views)

    def report(self) -> None:
        """Give the metrics of the unfinished window."""
        if self.memory.unscored or self.memory.arrivals > self.memory.reported:
            self._report(None)
        self._reports.flush(self._output)

    def _take(self, row: Row) -> None:
        """Every refusal comes before any change, so that a refused row leaves no trace."""
        if row.command is not None:
            self._predict()
            if row.command == REPORT:
                self.report()
            else:
                controls.obey(self, row.command, row.features or {})
        elif row.features is not None:
            self._arrive(row, row.features)
        elif row.id is None or is_missing(row.label):
            raise RejectedError("A row needs features, or an id and a label.")
        elif self.settings.horizon:
            raise RejectedError("With --horizon, labels come from later rows, and cannot be sent.")
        else:
            self._collect(self.room.label(row.id, self._encode(row.label)))

    def _arrive(self, row: Row, features: Features) -> None:
        memory, settings, label = self.memory, self.settings, row.label
        if settings.horizon:  # The present value is a feature here, and an earlier row's label.
            column = settings.label or "label"
            label = features.get(column) if is_missing(label) else label
            if label is not None and not is_missing(label):
                present = number(label) if settings.task == "regression" else class_name(label)
                features = dict(features.items()) | {column: present}
        memory.columns.check_size(features, settings.max_columns)
        index = self._encode(label)
        example = Example(memory.arrivals, row.id, row.time, index, memory.model.baselines)
        if settings.horizon and not isnan(index):  # A forecast must beat "no change".
            example.baselines = example.baselines[0], index
        self._unpredicted.append(memory.columns.encode(features, settings.max_columns))
        memory.recent.append(example)
        memory.arrivals += 1
        if (name := memory.columns.left_out) is not None:
            memory.columns.left_out = None
            self._warn_once(
                f"max_columns={settings.max_columns}",
                f"The stream has no room for the column {name!r:.100}, and goes on without it and "
                f"any further ones. Raise max_columns ({settings.max_columns}), or ignore fields.",
            )
        block = None
        if memory.arrivals % BLOCK == 0:
            block = self._close_block()
        elif memory.arrivals % self._block_size == 0:
            self._predict()
        self._collect(self._look_back(example) if settings.horizon else self.room.admit(example))
        if block is not None:
            is_whole = memory.arrivals - memory.adopted >= BLOCK
            self._report(block[:, 0] if is_whole else None)
            if len(memory.queue.newest) * len(memory.columns) > MOST_HELD_VALUES:
                self.room.seal()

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
        if (index := self.memory.classes.spellings.get(label)) is not None:
            return index
        if label is None or is_missing(label):
            return nan
        if self.settings.task == "regression":
            return number(label)
        return self.memory.classes.index(label, self.settings.max_classes)

    def _collect(self, labelled: Iterable[Example]) -> None:
        memory = self.memory
        for example in labelled:
            memory.unscored.append(example)
            if not (memory.frozen or memory.halted):
                memory.unlearned.append(example)
                if len(memory.unlearned) >= self.settings.window:
                    self._learn()
            if len(memory.unscored) * len(memory.columns.owners) > MOST_HELD_VALUES:
                self.report()

    def _predict(self) -> None:
        """Predict the rows that have come since the last call. They all lie in one block."""
        if not (count := len(self._unpredicted)):
            return
        memory = self.memory
        new, values, self._unpredicted = memory.recent[-count:], matrix(self._unpredicted), []
        memory.moments.drop_strays(values)
        if self.steps.learner.views > 1:
            views = memory.context.views(values, new[0].row % BLOCK, memory.moments)
        else:
            views = values[:, None]
        for example, view in zip(new, unstack(views.swapaxes(1, 2)), strict=True):
            example.values = view
        self._latest_views = views
        if self._issue(new, views) is None:
            return
        # Row by row, so that where it fails does not depend on which rows came together.
        for place, example in enumerate(new):
            while (error := self._issue([example], views[place : place + 1])) is not None:
                self._recover(error, example.row)

    def _issue(self, new: list[Example], views: np.ndarray) -> Exception | None:
        """Put out the predictions of consecutive rows, or none of them and return the reason."""
        memory = self.memory
        if memory.halted or not memory.model.version:
            self._put_out(new, [None] * len(new), {}, 0, [])
            return None
        last = new[-1].row
        rows = range(max(last - last % self._block_size, memory.recent[0].row), last + 1)
        try:
            if len(rows) > len(new):  # The block's earlier rows keep their places in the batch.
                end = len(memory.recent) - (memory.arrivals - 1 - last)
                views = self._values(memory.recent[:end][-len(rows) :])
            issued = memory.model.predict(self.steps, rows, views)[-len(new) :]
        except Exception as error:
            if not is_the_streams(error):
                raise
            return error
        version, columns = memory.model.version, issued.T.tolist()
        if not isfinite(sum(map(sum, columns))):
            return NotFiniteError("its outputs")
        for example, outputs in zip(new, unstack(issued), strict=True):
            example.issued = outputs
        if self.settings.task == "regression":
            self._put_out(new, columns[0], {}, version, columns[1:])
        else:
            classes = memory.classes.names()
            best = [classes[index] for index in issued.argmax(1).tolist()]
            self._put_out(new, best, dict(zip(classes, columns, strict=False)), version, [])
        return None

    def _put_out(self, rows: list[Example], *fields: Any) -> None:
        numbers, ids = range(rows[0].row, rows[-1].row + 1), [row.id for row in rows]
        block = Predictions(self.name, numbers, ids, *fields)
        if self._in_blocks:
            self._output.blocks.append(block)
        else:
            self._output.predictions += block.records()

    def _recover(self, error: Exception, row: int) -> None:
        self._reports.flush(self._output)  # Earlier rows' alarms come first.
        message = recover(error, self.memory, self.archive, self.steps)
        self._output.alarms.append(Alarm(self.name, row, MODEL_ALARM, [], message))

    def _warn_once(self, setting: str, message: str) -> None:
        memory = self.memory
        if setting not in memory.warned:
            memory.warned.append(setting)
            self._predict()
            self._reports.flush(self._output)  # Earlier rows' alarms come first.
            row = memory.arrivals - 1
            self._output.alarms.append(Alarm(self.name, row, DATA_ALARM, [], message))

    def _learn(self) -> None:
        self._predict()  # This may heal or halt the model.
        memory = self.memory
        least = 1 if memory.model.version else max(self.steps.learner.first_window, 1)
        if len(memory.unlearned) < least:
            return
        try:
            self._train()
        except Exception as error:
            self._recover(error, memory.arrivals - 1)
        memory.unlearned = Examples()

    def _train(self) -> None:
        memory, model, versions = self.memory, self.memory.model, self.memory.versions
        if model.version and self.archive.is_due():
            model.check_finite(self.steps)
            self.archive.keep(model.version, memory.knowledge())
        rows = Examples(memory.unlearned)
        if self.steps.learner.sequential:
            labelled = {example.row for example in rows}
            first, last = min(labelled), max(labelled)
            gaps = (e for e in memory.recent if first < e.row < last and e.row not in labelled)
            rows += [replace(example, label=nan) for example in gaps]
        rows.sort(key=attrgetter("row"))
        moments = memory.moments
        if not moments.count.size and memory.arrivals - memory.adopted < BLOCK:
            moments = moments.including(self._values(memory.recent))
        model.learn(self.steps, rows, moments)
        versions.labels += len(memory.unlearned)
        if versions.labels % BLOCK < len(memory.unlearned):  # Once per 100 labels at most.
            model.check_finite(self.steps)
        model.version, versions.trained = versions.next(), memory.arrivals

    def _close_block(self) -> np.ndarray:
        """Returns its values."""
        self._predict()
        memory = self.memory
        block, self._latest_views = self._latest_views, NOTHING
        if len(block) < BLOCK:
            block = self._values(memory.recent[-BLOCK:])
        memory.moments = memory.moments.including(block)
        if self.steps.learner.views > 1:
            memory.context.close_block(memory.moments)
        del memory.recent[: -(SEQUENCE_GAPS if self.steps.learner.sequential else BLOCK)]
        return block

    def _values(self, rows: list[Example]) -> np.ndarray:
        return Examples(rows).values(self.steps.learner.views, len(self.memory.columns))

    def _report(self, block: np.ndarray | None) -> None:
        self._predict()
        memory, gauges = self.memory, {}
        if memory.model.version and not memory.halted:
            try:
                gauges = self.steps.learner.gauges(memory.model.state)
            except Exception as error:
                self._recover(error, memory.arrivals - 1)
        self._reports.add(block, gauges, self._output)
        positive, classes = self.settings.positive, memory.classes.indices
        if (
            positive is not None
            and len(classes) > 1
            and known_name(positive, classes) not in classes
        ):
            self._warn_once(
                f"positive={positive}",
                f"positive is {positive!r}, but no label has been, so there is no PR-AUC or "
                f"recall. The classes so far: {', '.join(map(repr, classes)):.300}.",
            )
