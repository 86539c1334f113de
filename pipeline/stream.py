"""One stream: its stages in order. It predicts each row, and trains once a window of labels is in.

Its output depends on its rows and their order alone, never on how they are split into batches.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from driftline.batch import RowBatch
from driftline.cells import is_given
from driftline.errors import RejectedError, StateError
from driftline.examples import BLOCK, NO_EXAMPLES, Examples
from driftline.features.discovery import check_size, may_be_too_large
from driftline.features.stage import FeatureStage
from driftline.kernels import load_kernels
from driftline.labels.classes import LabelEncoder
from driftline.labels.horizon import Horizon, with_present_values
from driftline.labels.join import LabelJoin
from driftline.labels.records import LabelSource, Records
from driftline.monitoring.stage import Monitor
from driftline.output import Output, PredictionBatch, Predictions
from driftline.records import (
    DATA_ALARM,
    FREEZE,
    MODEL_ALARM,
    REPORT,
    RESET,
    RESUME,
    ROLLBACK,
    Features,
    Row,
    is_missing,
)
from driftline.state import exports
from driftline.state.adoption import Translation
from driftline.state.stream_state import (
    KeptKnowledge,
    Knowledge,
    StreamState,
    new_state,
    read_knowledge,
    read_state,
    write_state,
)
from driftline.storage import snapshot
from driftline.training.stage import Issued, Trainer
from driftline.training.steps import Steps


class Stream:
    def __init__(self, name: str, steps: Steps, store: snapshot.ChunkStore) -> None:
        """Continue from the store's snapshot, or start anew if it has none."""
        self.name, self.steps, self.settings, self.store = name, steps, steps.settings, store
        load_kernels(self.settings.compile_cache)
        self._predictions = Predictions()
        if snapshot.HEAD in store:
            self._attach(read_state(snapshot.load(store), steps))
        else:
            self._attach(new_state(self.settings))

    def consume(self, rows: Iterable[Row]) -> Output:
        """Take the longest run of rows that needs no decision, decide one row, and go on."""
        batch, settings = RowBatch.of(rows), self.settings
        if settings.horizon:
            batch = with_present_values(batch, settings)
        is_doubtful = ~batch.has_features | is_given(batch.commands)
        suspects = may_be_too_large(batch.features, settings.max_columns)
        doubts = set((is_doubtful | suspects).nonzero()[0].tolist())
        run, labels, rejected = list[int](), list[float](), []

        def catch_up() -> None:
            if run:
                self._take(batch[np.array(run)] if len(run) < len(batch) else batch, labels)
            run.clear()
            labels.clear()

        for at, label in enumerate(batch.labels.tolist()):
            try:  # Every refusal comes before any change, so a refused row leaves no trace.
                if at in doubts:
                    if (command := batch.commands[at]) is not None:
                        catch_up()
                        self._apply_command(command, batch.row(at).features or {})
                        continue
                    if batch.has_features[at]:
                        catch_up()
                        features = batch.row(at).features or {}
                        check_size(features, self.state.features.columns, settings.max_columns)
                    else:
                        self._check_late_label(batch.ids[at], label)
                if (encoded := self._encoder.encode(label)) is None:
                    catch_up()
                    encoded = self._encoder.add(label)
            except RejectedError as reason:
                rejected.append((at, str(reason)))
            else:
                run.append(at)
                labels.append(encoded)
        catch_up()
        self._join.segments.seal()
        return self._output(rejected)

    def score(self, rows: Iterable[Row]) -> Predictions:
        """Predict each row as if it were the next. It changes nothing, and raises if it fails."""
        batch, predictions = RowBatch.of(rows), Predictions()
        if self.settings.horizon:
            batch = with_present_values(batch, self.settings)
        issued = self._trainer.score(self._features.look(batch.features))
        predictions.batches.append(self._batch(self.arrivals, batch.ids.tolist(), issued))
        return predictions

    def save(self) -> set[str]:
        """Put a snapshot in the store, clear the rest out of it, and name what it now holds."""
        self._join.segments.save()
        names = {*self._trainer.kept_versions.save(), *self._join.segments.chunk_names()}
        names.update(snapshot.save(self.store, write_state(self.state), self.state.summary()))
        for name in set(self.store) - names:
            del self.store[name]
        return names

    def export(self) -> bytes:
        self._join.segments.save()
        return exports.export(self.name, self.state, self.store, self.settings)

    def import_model(self, file: bytes) -> Output:
        """Replace the model with a file's. The stream's own rows go on counting, and waiting."""
        self._adopt(donor := exports.read_model(file, self.steps))
        self._trainer.renumber(least=donor.model.version)
        return self._output([])

    def import_stream(self, file: bytes) -> None:
        """Make a new stream continue from just where the file's was."""
        with exports.refusing():
            self._attach(exports.read_stream(file, self.steps, self.store))

    def skip_to(self, row: int) -> None:
        """Pass over row numbers that may have been issued by a state that is lost."""
        if row > self.arrivals:
            self._features.skip_to(-(-row // BLOCK) * BLOCK)
            self._monitor.restart()

    @property
    def arrivals(self) -> int:
        return self.state.features.arrivals

    @property
    def unsaved_versions(self) -> int:
        """How many kept versions it holds in memory."""
        return len(self._trainer.kept_versions)

    def waiting_bytes(self) -> int:
        """Of the waiting rows in its store."""
        return sum(len(self.store[name]) for name in self._join.segments.chunk_names())

    def size(self) -> int:
        """About how many bytes it holds in memory."""
        state, slots = self.state, len(self.state.features.columns)
        model = sum([array.nbytes for array in state.training.model.state.values()])
        held = state.features.recent, state.ahead, state.training.unlearned
        rows = (
            sum(map(len, held)) + len(state.monitoring.unscored) + self._join.segments.in_memory()
        )
        examples = rows * (100 + 8 * slots * self.steps.learner.views)
        alarms, ids = 100_000 + 3_000 * slots, 200 * self._join.ids_in_memory()
        return model * (1 + self.unsaved_versions) + examples + alarms + ids

    def _attach(self, state: StreamState) -> None:
        settings, steps, store, learner = self.settings, self.steps, self.store, self.steps.learner
        self.state = state
        self._features = FeatureStage(
            state.features, learner.views, learner.sequential, settings.max_columns
        )
        self._encoder = LabelEncoder(state.classes, settings)
        self._join = LabelJoin(state.join, store, settings, learner.views)
        self._join.default = self._encoder.default()
        self._labels: LabelSource = self._join
        if settings.horizon:
            self._labels = Horizon(state.ahead, settings.horizon)
        self._monitor = Monitor(state.monitoring, self.name, state.features, settings)
        alarm = partial(self._monitor.alarm, kind=MODEL_ALARM)
        self._trainer = Trainer(
            state.training, steps, store, self._features, KeptKnowledge(state, steps), alarm
        )

    def _take(self, batch: RowBatch, labels: list[float]) -> None:
        """Rows and late labels that are all accepted, and bring no new class."""
        is_arrival, encoded = batch.has_features, np.array(labels)
        records = Records(is_arrival.tolist(), batch.ids.tolist(), batch.times.tolist(), labels)
        for start, values, left_out in self._features.encode(batch.features, is_arrival):
            if left_out is not None:
                self._say_left_out(left_out)
            first, end = start, start + len(values)
            places = is_arrival[start:end].nonzero()[0] + start
            while start < end:
                # A step ends with the row that closes a block, or the label that fills a window.
                size = self._trainer.block_size
                room = min(BLOCK - self.arrivals % BLOCK, size - self.arrivals % size)
                stop = int(places[room - 1]) + 1 if room <= len(places) else end
                stop = self._labels.scan(records, start, stop, self._wanted())
                count = places.searchsorted(stop)
                now, places, start = places[:count], places[count:], stop
                self._step(values[now - first], encoded[now], batch.ids[now].tolist())

    def _step(self, values: np.ndarray, labels: np.ndarray, ids: list[str | None]) -> None:
        """The stages in order, for the arrivals among the records that were just scanned."""
        arrivals, block, ends_block = NO_EXAMPLES, None, False
        if ids:
            arrivals = self._features.record(values, labels, self._baselines(labels))
            arrivals = self._predict(arrivals, ids)
            if ends_block := self.arrivals % BLOCK == 0:
                block = self._features.close_block()
        for labelled in self._labels.release(arrivals):
            while len(labelled):
                count = self._wanted()
                now, labelled = labelled.split(count)
                self._monitor.collect(now)
                self._trainer.collect(now)
                if self._monitor.room() <= 0:
                    self._report(None)
        if ends_block:
            self._report(block)

    def _wanted(self) -> int:
        """How many more labels can be taken before something must be done with them."""
        return int(max(min(self._trainer.wanted(), self._monitor.room()), 1))

    def _baselines(self, labels: np.ndarray) -> np.ndarray:
        baselines = np.empty((len(labels), 2))
        baselines[:] = self.state.training.model.baselines
        if self.settings.horizon:  # A forecast must beat "no change".
            np.copyto(baselines[:, 1], labels, where=~np.isnan(labels))
        return baselines

    def _predict(self, arrivals: Examples, ids: list[str | None]) -> Examples:
        parts, first = [], self.arrivals - len(ids)
        for issued in self._trainer.predict(arrivals):
            part, arrivals = arrivals.split(count := len(issued.outputs))
            self._predictions.batches.append(self._batch(first, ids[:count], issued))
            parts.append(part.with_issued(issued.outputs))
            first, ids = first + count, ids[count:]
        return Examples.join(parts)

    def _batch(self, first: int, ids: list[str | None], issued: Issued) -> PredictionBatch:
        classes = self.state.classes.names()[: issued.outputs.shape[1]]
        return PredictionBatch(self.name, first, ids, issued.outputs, classes, issued.version)

    def _report(self, block: np.ndarray | None) -> None:
        gauges, state = self._trainer.gauges(), self.state
        facts = state.join.counts() | {"model_version": state.training.model.version}
        self._monitor.end_window(block, state.classes, gauges, **facts)

    def _report_unfinished(self) -> None:
        if self._monitor.has_news():
            self._report(None)

    def _output(self, rejected: list[tuple[int, str]]) -> Output:
        predictions, self._predictions = self._predictions, Predictions()
        return Output(predictions, *self._monitor.take(), rejected)

    def _check_late_label(self, id: str | None, label: object) -> None:
        if id is None or is_missing(label):
            raise RejectedError("A row needs features, or an id and a label.")
        if self.settings.horizon:
            raise RejectedError("With --horizon, labels come from later rows, and cannot be sent.")

    def _say_left_out(self, column: str) -> None:
        message = (
            f"The stream has no room for the column {column!r:.100}, and goes on without it and "
            f"any further ones. Raise max_columns ({self.settings.max_columns}), or ignore "
            "the fields that filled it and reset its model."
        )
        self._monitor.alarm(self.arrivals, message, DATA_ALARM)

    def _apply_command(self, command: str, arguments: Features) -> None:
        if command == REPORT:
            self._report_unfinished()
        elif command == FREEZE:
            self._trainer.freeze()
        elif command == RESUME:
            self._trainer.resume()
        elif command == RESET:
            self._adopt(new_state(self.settings).knowledge())
        elif command == ROLLBACK:
            self._roll_back(arguments)
        else:
            raise RejectedError(f"Unknown command {command!r:.50}.")

    def _roll_back(self, arguments: Features) -> None:
        kept_versions, training = self._trainer.kept_versions, self.state.training
        kept = kept_versions.choose(arguments, training.model.version)
        try:
            donor = read_knowledge(kept_versions.read(kept), self.steps)
        except StateError as error:
            raise RejectedError(f"Version {kept['version']} cannot be used. {error}") from None
        if kept["lineage"] == training.versions.lineage:
            self._trainer.replace(donor.model, same_lineage=True)
        else:
            self._adopt(donor)
        kept_versions.distrust_after(kept["version"])

    def _adopt(self, donor: Knowledge) -> None:
        """Take another model with its columns and classes, and put the held rows in its terms."""
        self._report_unfinished()
        state, old = self.state, self.state.knowledge()
        self._trainer.replace(donor.model, same_lineage=False)
        if state.join.index.size or state.join.early or state.ahead:
            donor.classes.include(old.classes)
            if not donor.model.version:  # With no columns, waiting rows would lose their values.
                donor.columns = old.columns
        translation = Translation(old, donor)
        self._join.rewrite(translation.rows, translation.labels)
        state.ahead.append(translation.rows(state.ahead.take_all()))
        self._features.adopt(donor.columns, donor.moments, translation.rows)
        self._encoder.adopt(donor.classes)
        self._join.default = self._encoder.default()
        self._monitor.restart()
