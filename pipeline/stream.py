"""One stream: which rows go through its stages, what its commands do, and its snapshots.

Its output depends on its rows and their order alone, never on how they are split into batches.
"""

from collections.abc import Iterable
from math import isnan

import numpy as np

from driftline.cells import is_given
from driftline.decisions.stage import DecisionState
from driftline.errors import RejectedError, StateError
from driftline.examples import BLOCK
from driftline.features.discovery import check_size, may_be_too_large
from driftline.kernels import load_kernels
from driftline.labels.repeats import Repeats
from driftline.output import Output
from driftline.reading.stage import ValueStage
from driftline.records import (
    FREEZE,
    REPORT,
    RESET,
    RESUME,
    ROLLBACK,
    Features,
    Label,
    Row,
)
from driftline.series.reading import lack_series
from driftline.stages import Stages
from driftline.state import exports
from driftline.state.adoption import Translation
from driftline.state.stream_state import (
    Knowledge,
    StreamState,
    new_state,
    read_knowledge,
    read_state,
    write_state,
)
from driftline.storage import snapshot
from driftline.training.steps import Steps


class Stream(Stages):
    def __init__(self, name: str, steps: Steps, store: snapshot.ChunkStore) -> None:
        """Continue from the store's snapshot, or start anew if it has none."""
        load_kernels(steps.settings.compile_cache)
        is_new = snapshot.HEAD not in store
        state = new_state(steps.settings) if is_new else read_state(snapshot.load(store), steps)
        super().__init__(name, steps, store, state)

    def consume(self, rows: Iterable[Row]) -> Output:
        """Take the longest run of rows that needs no decision, decide one row, and go on."""
        (batch, kept), settings = self._read(rows), self.settings
        is_doubtful = ~batch.has_features | is_given(batch.commands)
        suspects = may_be_too_large(batch.features, settings.max_columns)
        is_nameless = lack_series(batch, settings)
        doubts = set((is_doubtful | suspects | is_nameless).nonzero()[0].tolist())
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
                    if batch.has_features[at] and is_nameless[at]:
                        raise RejectedError(f"--series: the row has no {settings.series!r}.")
                    if batch.has_features[at]:
                        catch_up()
                        features = batch.row(at).features or {}
                        check_size(features, self.state.features.columns, settings.max_columns)
                    else:
                        self._check_late_label(batch.ids[at], label)
                encoded = self._encoder.encode(label)
            except RejectedError as reason:
                rejected.append((at, str(reason)))
                continue
            if encoded is None:
                catch_up()
                self._take_with_new_class(batch[at : at + 1], label)
            else:
                run.append(at)
                labels.append(encoded)
        catch_up()
        self._join.segments.seal()
        if kept:
            self._predictions.add_kept([kept[at] for at in batch.predicted(rejected)])
        return self._output(rejected)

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
        self._start_from(donor := exports.read_model(file, self.steps))
        self._trainer.renumber(least=donor.training.model.version)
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
    def unsaved_versions(self) -> int:
        """How many kept versions it holds in memory."""
        return len(self._trainer.kept_versions)

    def waiting_bytes(self) -> int:
        """Of the waiting rows in its store."""
        return sum(len(self.store[name]) for name in self._join.segments.chunk_names())

    def model_bytes(self) -> int:
        """Of its model, and of the kept versions that it holds in memory."""
        model = sum([array.nbytes for array in self.state.training.model.state.values()])
        return (model + self.state.features.sparse.table.nbytes) * (1 + self.unsaved_versions)

    def size(self) -> int:
        """About how many bytes it holds in memory."""
        state, slots = self.state, len(self.state.features.columns)
        held = state.features.recent, state.training.unlearned
        rows = (
            sum(map(len, held)) + len(state.monitoring.unscored) + self._join.segments.in_memory()
        )
        examples = rows * (100 + 8 * slots * self.steps.learner.views)
        alarms, ids = 100_000 + 3_000 * slots, 200 * self._join.ids_in_memory()
        ids += state.features.histories.table.nbytes
        ids += state.screening.repeats.table.nbytes
        examples += state.series.store.nbytes + state.series.waiting.nbytes
        examples += state.monitoring.fleet.table.nbytes
        return self.model_bytes() + examples + alarms + ids

    def _check_late_label(self, id: str | None, label: Label | None) -> None:
        if id is None or isnan(self._encoder.encode(label) or 0):
            raise RejectedError("A row needs features, or an id and a label.")
        if self.settings.horizon:
            raise RejectedError("With --horizon, labels come from later rows, and cannot be sent.")

    def _apply_command(self, command: str, arguments: Features) -> None:
        if command == REPORT:
            self._report_unfinished()
        elif command == FREEZE:
            self._trainer.freeze()
        elif command == RESUME:
            self._trainer.resume()
        elif command == RESET:
            self._start_from(new_state(self.settings))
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
            self._features.replace_sparse(donor.sparse)
        else:
            self._adopt(donor)
        self.state.screening.repeats = Repeats()  # Its rows may now be sent again, to be learned.
        kept_versions.distrust_after(kept["version"])

    def _start_from(self, donor: StreamState) -> None:
        """Take another stream's model, and read values as it did."""
        self._adopt(donor.knowledge())
        self.state.values = donor.values
        self._values = ValueStage(donor.values, self.settings)

    def _adopt(self, donor: Knowledge) -> None:
        """Take another model with its columns and classes, and put the held rows in its terms."""
        self._report_unfinished()
        state, old = self.state, self.state.knowledge()
        self._trainer.replace(donor.model, same_lineage=False)
        if self._series and donor.columns.lags != old.columns.lags:
            self._series.forget()  # One of the two predicts labels, and the other their changes.
        if state.join.index.size or state.join.early or state.series.waiting:
            donor.classes.include(old.classes)
            if not donor.model.version:  # With no columns, waiting rows would lose their values.
                donor.columns = old.columns
        translation, state.screening.repeats = Translation(old, donor), Repeats()
        self._join.rewrite(translation.rows, translation.labels)
        state.series.waiting.rewrite(translation.rows)
        self._features.adopt(donor.columns, donor.moments, donor.histories, translation.rows)
        self._features.replace_sparse(donor.sparse)
        self._encoder.adopt(donor.classes)
        state.decisions = self._decider.state = DecisionState()
        self._join.set_default(self._encoder.default())
        self._monitor.restart()
