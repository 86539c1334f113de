"""`driftline evaluate`, for a data frame as well as for a file or a dataset."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from driftline.api.keywords import AnyPath, path_of, settings_of
from driftline.api.tuning import restoring_collector, restoring_threads
from driftline.api.values import Frame
from driftline.cli.secrets import refuse_misplaced
from driftline.errors import DriftlineError
from driftline.local import evaluate as run
from driftline.local import out_folder
from driftline.producers.files.arrow import as_arrow, read_frame
from driftline.producers.sources import Source, open_source, source_of
from driftline.producers.table import Table
from driftline.records import Alarm, Metrics, Prediction
from driftline.report.writing import write_report
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from driftline.storage import model_files

FRAME = "The data frame"


@dataclass(frozen=True, repr=False)
class Evaluation:
    summary: dict[str, Any]
    """What summary.json holds."""
    predictions: list[Prediction]
    """One for each row, in the data's own order. A refused row's is null, and its `row` is -1."""
    metrics: list[Metrics]
    alarms: list[Alarm]
    refused: dict[int, str]
    """Why each refused row was, by its position in the data."""

    @property
    def columns(self) -> dict[str, dict[str, Any]]:
        """Each column's `kind`, `use` and `remark`, by its name."""
        return self.summary["columns"]

    def __repr__(self) -> str:
        shown = ("model", "rows", "streams", "accuracy", "mae", "alarms", "dead_letters")
        parts = (f"{name}={self.summary[name]!r}" for name in shown if self.summary.get(name))
        return f"Evaluation({', '.join(parts)})"


def evaluate(
    data: Frame | AnyPath,
    *,
    out: AnyPath | None = None,
    save: AnyPath | None = None,
    start: AnyPath | None = None,
    config: AnyPath | None = None,
    **settings: Any,
) -> Evaluation:
    """Predict and then learn each row in turn, with the command's options and its results.

    `data` is a DataFrame or an Arrow table, a file, or a dataset's name. `labels` may be a frame
    too. Files are written only where `out` or `save` is given.
    """
    labels = None
    if isinstance(settings.get("labels"), Frame):
        labels, settings["labels"] = read_frame(as_arrow(settings["labels"])), FRAME
    model, reading = settings_of(
        "evaluate", [ModelSettings, SourceSettings], settings, config, data
    )
    inputs = [Path(data) if isinstance(data, str | os.PathLike) else None, path_of(config)]
    inputs.append(None if labels else path_of(reading.labels))
    start, save = path_of(start), path_of(save)
    if save:
        model_files.check_save(save, inputs)
    with (
        tempfile.TemporaryDirectory() as scratch,
        out_folder.replacing(Path(out or scratch), [*inputs, start]) as folder,
        restoring_threads(),
        restoring_collector(),
    ):
        source, results = _open(data, reading, model, labels), list[run.Result]()
        summary = run.evaluate(source, model, folder, lambda _: None, start, save, results.append)
        if out:
            write_report(folder)
    if summary["refusal"]:
        raise DriftlineError(summary["refusal"])
    return _in_order(summary, results, source)


def _open(
    data: object, reading: SourceSettings, model: ModelSettings, labels: Table | None
) -> Source:
    if isinstance(data, str):
        refuse_misplaced("The data's name", data)
        return open_source(data, reading, model, labels)
    if isinstance(data, os.PathLike):  # Path("./sea") loses its dot, and must not be the dataset.
        return open_source(str(Path(data).absolute()), reading, model, labels)
    if not isinstance(data, Frame):
        raise DriftlineError(
            f"Give a DataFrame, a file or a dataset's name, not a {type(data).__name__}."
        )
    return source_of(FRAME, read_frame(as_arrow(data)), reading, model, labels)


def _in_order(summary: dict[str, Any], results: list[run.Result], source: Source) -> Evaluation:
    """Predictions in the data's order, and the rest by stream, as in the files."""
    predictions: dict[int, Prediction] = {}
    metrics, alarms, refused = [], [], {}
    for stream, output, positions in sorted(results, key=lambda result: result.stream):
        if source.places is not None:
            positions = np.where(positions < 0, -1, source.places[positions])
        for at, reason in output.rejected:
            if (position := int(positions[at])) >= 0:
                refused[position] = reason
                predictions[position] = Prediction(stream, -1, None, None, {}, 0)
        accepted = (p for p in positions.tolist() if p >= 0 and p not in refused)
        predictions.update(zip(accepted, output.predictions, strict=True))
        metrics += output.metrics
        alarms += output.alarms
    in_order = [predictions[position] for position in range(len(predictions))]
    return Evaluation(summary, in_order, metrics, alarms, dict(sorted(refused.items())))
