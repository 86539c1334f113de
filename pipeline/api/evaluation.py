"""`driftline evaluate`, for a data frame as well as for a file or a dataset."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from pipeline.api.keywords import AnyPath, path_of, settings_of
from pipeline.api.tuning import restoring_collector, restoring_threads
from pipeline.api.values import Frame
from pipeline.cli.secrets import refuse_misplaced
from pipeline.core import controls
from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
from pipeline.errors import DriftlineError
from pipeline.records import FREEZE, Alarm, Measures, Metrics, Prediction, Row
from pipeline.report.writing import write_report
from pipeline.runs import evaluate as run
from pipeline.runs import model_files, out_folder
from pipeline.settings.model import ModelSettings
from pipeline.settings.source import SourceSettings
from producers.arrow import as_arrow, read_frame
from producers.sources import Rows, Source, open_source, source_of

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

    `data` is a DataFrame or an Arrow table, a file, or a dataset's name. Files are written only
    where `out` or `save` is given.
    """
    model, reading = settings_of(
        "evaluate", [ModelSettings, SourceSettings], settings, config, data
    )
    inputs = [Path(data) if isinstance(data, str | os.PathLike) else None, path_of(config)]
    start, save = path_of(start), path_of(save)
    if save:
        model_files.check_save(save, inputs)
    with (
        tempfile.TemporaryDirectory() as scratch,
        out_folder.replacing(Path(out or scratch), [*inputs, start]) as folder,
        restoring_threads(),
        restoring_collector(),
    ):
        opener, order = _opener(data, reading, model), list[str]()
        source = opener()
        source = replace(source, rows=_noting_streams(source.rows, order))
        template = model_files.read(start) if start else None  # The run may save over it.
        summary = run.evaluate(source, model, folder, lambda _: None, start, save)
        if out:
            write_report(folder)
        refused = _refusals(opener().rows, model, template) if summary["dead_letters"] else {}
        predictions = (Prediction(**record) for record in _records(folder, "predictions"))
        evaluation = Evaluation(
            summary,
            _in_order(predictions, order, refused),
            [_metrics(**record) for record in _records(folder, "metrics")],
            [Alarm(**record) for record in _records(folder, "alarms")],
            refused,
        )
    if summary["refusal"]:
        raise DriftlineError(summary["refusal"])
    return evaluation


def _opener(data: object, reading: SourceSettings, model: ModelSettings) -> Callable[[], Source]:
    if isinstance(data, str):
        refuse_misplaced("The data's name", data)
        return partial(open_source, data, reading, model)
    if isinstance(data, os.PathLike):  # Path("./sea") loses its dot, and must not be the dataset.
        return partial(open_source, str(Path(data).absolute()), reading, model)
    if not isinstance(data, Frame):
        raise DriftlineError(
            f"Give a DataFrame, a file or a dataset's name, not a {type(data).__name__}."
        )
    frame = as_arrow(data)
    return lambda: source_of(FRAME, read_frame(frame), reading, model)


def _noting_streams(rows: Rows, order: list[str]) -> Rows:
    for stream, row in rows:
        if row.features is not None:
            order.append(stream)
        yield stream, row


def _records(folder: Path, kind: str) -> Iterator[dict[str, Any]]:
    with (folder / f"{kind}.jsonl").open("rb") as lines:
        yield from map(from_json, lines)


def _metrics(so_far: dict[str, Any], **window: Any) -> Metrics:
    return Metrics(so_far=Measures(**so_far), **window)


def _refusals(rows: Rows, settings: ModelSettings, template: bytes | None) -> dict[int, str]:
    """Dead letters have no positions. Streams refuse the same rows when frozen, and are quick."""
    by_stream: dict[str, list[tuple[int, Row]]] = defaultdict(list)
    position = -1
    for name, row in rows:
        position += row.features is not None
        by_stream[name].append((position, row))
    steps, refused = Steps(settings), {}
    for name, placed in by_stream.items():
        stream = Stream(name, steps, {})
        if template:
            controls.import_model(stream, template)
        stream.consume([Row(command=FREEZE)])
        for at, reason in stream.consume([row for _, row in placed]).rejected:
            if placed[at][1].features is not None:
                refused[placed[at][0]] = reason
    return dict(sorted(refused.items()))


def _in_order(
    predictions: Iterable[Prediction], order: list[str], refused: dict[int, str]
) -> list[Prediction]:
    by_stream = defaultdict(list)
    for prediction in predictions:
        by_stream[prediction.stream].append(prediction)
    remaining = {stream: iter(its) for stream, its in by_stream.items()}
    return [
        Prediction(stream, -1, None, None, {}, 0) if at in refused else next(remaining[stream])
        for at, stream in enumerate(order)
    ]
