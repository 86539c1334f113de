"""Predicts and learns with an exported model, outside a pipeline."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from driftline.api.keywords import AnyPath, settings_of
from driftline.api.tuning import restoring_threads
from driftline.api.values import Frame, features_of, name_of, single, time_of
from driftline.batch import NO_TIME, RowBatch
from driftline.cells import Cells, objects
from driftline.errors import DriftlineError
from driftline.producers.table import Roles, in_chunks
from driftline.reading.column import VERBATIM
from driftline.reading.flatten import label_of
from driftline.reading.kept import KEPT, is_kept, without_copies
from driftline.reading.kinds import is_named, told_names
from driftline.records import MODEL_ALARM, Prediction, Row
from driftline.series.reading import lack_series
from driftline.serving.exported import (
    columns_of,
    fields_of,
    open_exported,
    set_recent_labels_aside,
    with_own_settings,
)
from driftline.settings.model import ModelSettings
from driftline.storage import model_files
from driftline.stream import Stream
from driftline.training.faults import describe, is_the_streams
from driftline.training.recent_labels import RecentLabels

Record = Mapping[str, Any]
Rows = Frame | Iterable[Record]


class Model:
    """An exported stream, as `load` gives it. Threads may share one.

    The methods named `predict` change nothing. Only those named `record` and `learn` do.
    """

    def __init__(self, stream: Stream) -> None:
        self.columns: list[str] = columns_of(stream)
        """The features that it knows. It ignores any other, and takes an absent one as missing."""
        self._stream, self._fields, self._lock = stream, set(fields_of(stream)), Lock()
        readers = stream.state.values.readers
        self._exact = [name for name, reader in readers.items() if reader.told in VERBATIM]
        self._told = tuple((readers[name].told, name) for name in self._exact)
        self._exact += filter(None, [stream.settings.series])
        self._recent: RecentLabels | None = set_recent_labels_aside(stream)
        """They count again once the stream goes on."""

    def predict(self, rows: Rows) -> list[Prediction]:
        """One prediction for each row of a DataFrame, or for each of some dicts, in order."""
        if not len(batch := self._batch(rows)):
            return []
        for row in lack_series(batch, settings := self._stream.settings).nonzero()[0]:
            raise DriftlineError(f"Row {row} has no {settings.series!r} to name its series.")
        with self._turn():
            return list(self._stream.score(batch))

    def predict_one(self, features: Record) -> Prediction:
        return self.predict([features])[0]

    def predict_proba_one(self, x: Record) -> dict[str, float]:
        """Each class's probability."""
        if self._stream.settings.task == "regression":
            raise DriftlineError("A regression has no probabilities. Use predict_one.")
        return self.predict_one(x).probabilities

    def record_one(self, x: Record, *, id: object = None, time: object = None) -> Prediction:
        """Predict a row, and make it the stream's next. With an `id`, it waits for its label."""
        return self._take_one(x, None, id, time)

    def learn_one(self, x: Record, y: object, *, id: object = None, time: object = None) -> None:
        """Record a row together with its label."""
        self._take_one(x, y, id, time)

    def learn_many(self, rows: Rows, labels: Iterable[object]) -> None:
        """The same for several. If it raises for one, it has still learned the others."""
        batch = self._batch(rows)
        found = [label_of(single(label, "label")) for label in labels]
        if len(found) != len(batch):
            raise DriftlineError(f"There are {len(batch)} rows, but {len(found)} labels.")
        self._take(replace(batch, labels=objects(found)))

    def learn_label(self, id: object, y: object) -> None:
        """The label of a row that was recorded with this id, here or before the export."""
        self._take([Row(name_of(id, "id"), None, label_of(single(y, "label")))])

    def save(self, path: AnyPath) -> None:
        """Export it as it now is. This replaces only an exported model or an empty file."""
        model_files.check_export(Path(path))
        with self._turn():
            training = self._stream.state.training
            present, training.recent = training.recent, self._recent or training.recent
            try:
                file = self._stream.export()
            finally:
                training.recent = present
        model_files.write(Path(path), file)

    def _take_one(self, x: Record, y: object, id: object, time: object) -> Prediction:
        stamp = time_of(time)
        batch = replace(
            self._batch([x]),
            ids=objects([name_of(id, "id")]),
            labels=objects([label_of(single(y, "label"))]),
            times=np.array([NO_TIME if stamp is None else stamp]),
        )
        return self._take(batch)[0]

    def _take(self, rows: Iterable[Row]) -> list[Prediction]:
        with self._turn():
            if self._recent:
                self._stream.state.training.recent, self._recent = self._recent, None
            output = self._stream.consume(rows)
        for alarm in (alarm for alarm in output.alarms if alarm.kind == MODEL_ALARM):
            raise DriftlineError(alarm.message)
        for position, reason in output.rejected:
            raise DriftlineError(f"Row {position}: {reason}")
        return list(output.predictions)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock, restoring_threads():
            if halted := self._stream.state.training.halted:
                raise DriftlineError(f"The learner raised {halted}. Load the model again.")
            try:
                yield
            except Exception as error:
                if isinstance(error, DriftlineError) or not is_the_streams(error):
                    raise
                raise DriftlineError(f"The learner raised {describe(error)}.") from error

    def _batch(self, rows: Rows) -> RowBatch:
        if isinstance(rows, Mapping):
            raise DriftlineError("This takes several rows. For one, use predict_one or learn_one.")
        batches, done = [], 0
        for cells in self._read(rows):
            usable = cells.without({n for n in set(cells.names) - self._fields if n[:1] != KEPT})
            for row in ((without_copies(usable).counts() == 0) & (cells.counts() > 0)).nonzero()[0]:
                raise DriftlineError(
                    f"Row {done + row} has none of the model's columns, {self.columns!r:.200}."
                )
            batches.append(RowBatch.of_table(usable))
            done += len(cells)
        return RowBatch.join(batches or [RowBatch.of([])])

    def _read(self, rows: Rows) -> Iterable[Cells]:
        keep = tuple(self._stream.settings.keep)
        if not isinstance(rows, Frame):
            return in_chunks(features_of(row, self._told, keep) for row in rows)
        from driftline.producers.files.arrow import (  # Dicts do without pyarrow's import.
            as_arrow,
            read_frame,
        )

        if not len(frame := as_arrow(rows)):
            return ()
        table = read_frame(frame)
        kept = tuple(column for column in table.columns if is_kept(column, keep))
        return table.chunks(Roles("", False, None, None, [], self._exact, self.columns, kept=kept))


def load(path: AnyPath, *, config: AnyPath | None = None, **settings: Any) -> Model:
    """Read a file of `evaluate(save=...)`, `Model.save` or `driftline models export`.

    The file gives the settings of its learner, its labels and its decisions.
    """

    def resolve(stored: dict[str, Any]) -> ModelSettings:
        keywords = with_own_settings(stored, settings, "as model=")
        return settings_of("load", [ModelSettings], keywords, config)[0]

    with restoring_threads():
        model = Model(stream := open_exported(Path(path), resolve))
    for setting, name in told_names(stream.settings):
        if name in settings.get(setting, ()) and not any(is_named(c, name) for c in model.columns):
            raise DriftlineError(f"{setting}: {path} has no column {name!r}.")
    return model
