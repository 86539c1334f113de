"""Predicts with an exported model, outside a pipeline."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

from driftline.api.keywords import AnyPath, settings_of
from driftline.api.tuning import restoring_threads
from driftline.api.values import Frame, features_of
from driftline.batch import RowBatch
from driftline.cells import Cells
from driftline.errors import DriftlineError, RejectedError
from driftline.learners.registry import LEARNERS
from driftline.producers.table import Roles, in_chunks
from driftline.reading.column import VERBATIM
from driftline.reading.flatten import paths
from driftline.reading.kinds import is_named, told_names
from driftline.records import FREEZE, MODEL_ALARM, RESUME, Prediction, Row
from driftline.settings.model import ModelSettings
from driftline.state import exports
from driftline.storage import model_files, portable
from driftline.stream import Stream
from driftline.training.steps import Steps


class Model:
    """An exported stream that goes on frozen, as `load` gives it. Threads may share one.

    It never learns. But rows are the stream's next ones, and a learner may look at those before.
    """

    def __init__(self, stream: Stream, columns: list[str]) -> None:
        self.columns: list[str] = columns
        """The features that it knows. It ignores any other, and takes an absent one as missing."""
        self._stream, readers = stream, stream.state.values.readers
        self._exact = [name for name, reader in readers.items() if reader.told in VERBATIM]
        self._told = tuple((readers[name].told, name) for name in self._exact)
        self._lock, self._failure = Lock(), ""

    def predict(self, rows: Frame | Iterable[Mapping[str, Any]]) -> list[Prediction]:
        """One prediction for each row of a DataFrame, or for each of some dicts, in order."""
        if isinstance(rows, Mapping):
            raise DriftlineError("predict takes several rows. For one, use predict_one.")
        batches, done = [], 0
        known = {outer for name in self.columns for outer in paths(name)}  # JSON may hold them.
        for cells in self._read(rows):
            usable = cells.without(set(cells.names) - known)
            for row in ((usable.counts() == 0) & (cells.counts() > 0)).nonzero()[0]:
                raise DriftlineError(
                    f"Row {done + row} has none of the model's columns, {self.columns!r:.200}."
                )
            batches.append(RowBatch.of_table(usable))
            done += len(cells)
        if not batches:
            return []
        with self._lock, restoring_threads():
            output = self._stream.consume(RowBatch.join(batches))
            if failures := [alarm for alarm in output.alarms if alarm.kind == MODEL_ALARM]:
                self._failure = self._failure or failures[0].message
            if self._failure:
                raise DriftlineError(f"The model failed, and must be loaded again. {self._failure}")
        for position, reason in output.rejected:
            raise DriftlineError(f"Row {position}: {reason}")
        return list(output.predictions)

    def predict_one(self, features: Mapping[str, Any]) -> Prediction:
        return self.predict([features])[0]

    def _read(self, rows: Frame | Iterable[Mapping[str, Any]]) -> Iterable[Cells]:
        if not isinstance(rows, Frame):
            return in_chunks(features_of(row, self._told) for row in rows)
        from driftline.producers.files.arrow import (  # Dicts do without pyarrow's import.
            as_arrow,
            read_frame,
        )

        if not len(frame := as_arrow(rows)):
            return ()
        roles = Roles("", False, None, None, [], self._exact, self.columns)
        return read_frame(frame).chunks(roles)


def load(path: AnyPath, *, config: AnyPath | None = None, **settings: Any) -> Model:
    """Read a file of `evaluate(save=...)` or `driftline models export`.

    The file gives `model`, `preset`, `learner`, `task`, `window` and `horizon`.
    """
    file = model_files.read(Path(path))
    try:
        tree = portable.read(file)
        stored = tree["memory"]["settings"] | tree["options"]
        if stored["model"] not in LEARNERS and "model" not in settings:
            raise DriftlineError(
                f"{path} needs the learner {stored['model']!r:.100}. A file may not choose the "
                "code to import: if you trust that learner, name it as model=."
            )
        (model,) = settings_of("load", [ModelSettings], stored | settings, config)
        # With no default label, a row that has no id does not wait in memory.
        model = replace(model, default_label=None)
        with restoring_threads():
            steps = Steps(model)
            exports.read_model(file, steps)  # It refuses one that is untrained or not finite.
            stream = Stream(tree["stream"], steps, {})
            stream.import_stream(file)
            stream.consume([Row(command=RESUME), Row(command=FREEZE)])
    except RejectedError as reason:
        raise DriftlineError(f"{path}: {reason}") from None
    columns = stream.state.features.columns
    names = list(dict.fromkeys([*columns.owners, *columns.texts]))
    for setting, name in told_names(model):
        if name in settings.get(setting, ()) and not any(is_named(c, name) for c in names):
            raise DriftlineError(f"{setting}: {path} has no column {name!r}.")
    return Model(stream, names)
