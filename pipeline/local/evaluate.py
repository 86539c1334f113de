"""A run without Kafka, on the same core as the worker."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftline.batch import RowBatch
from driftline.errors import DriftlineError, RejectedError
from driftline.garbage import collect_seldom
from driftline.local.results import QuickPrediction, Record, Results
from driftline.monitoring.stream_count import StreamCount
from driftline.output import Output
from driftline.producers.sources import Source
from driftline.records import REPORT, Row
from driftline.settings.model import ModelSettings
from driftline.storage import model_files
from driftline.storage.overwriting import same_file
from driftline.stream import Stream
from driftline.training.steps import Steps

log = logging.getLogger(__name__)

ROWS_PER_STREAM = 4_000
MOST_ROWS, MOST_CELLS = 200_000, 4_000_000


class Result(NamedTuple):
    """What one stream made of its next rows."""

    stream: str
    output: Output
    positions: np.ndarray
    """For each of those rows, its place among the source's. A late label has none, and -1."""


def outputs(
    batches: Iterable[RowBatch],
    settings: ModelSettings,
    start: Path | None = None,
    save: Path | None = None,
) -> Iterator[tuple[str, Output]]:
    """Run rows through their streams, and end with the metrics of each unfinished window.

    Streams begin with the model in the file `start`. `save` is a folder for their models, or a
    .safetensors file for the only one.
    """
    streams: dict[str, Stream] = {}
    yield from (
        result[:2] for result in _run(batches, settings, streams, start, _is_one_file(save))
    )
    for path, stream in _files(streams, save).items():
        model_files.write(path, stream.export())


def _run(
    batches: Iterable[RowBatch],
    settings: ModelSettings,
    streams: dict[str, Stream],
    start: Path | None,
    one_file: bool,
) -> Iterator[Result]:
    """Adds each new stream to `streams`."""
    steps, batches, done = Steps(settings), iter(batches), 0
    template = model_files.read(start) if start else None
    counts, stream_count = Counter[str](), StreamCount()
    while parts := _gather(batches, min(ROWS_PER_STREAM * max(len(streams), 1), MOST_ROWS)):
        batch = RowBatch.join(parts)
        by_stream = batch.by_stream()
        counts.update({name: len(places) for name, places in by_stream.items()})
        if warning := stream_count.warning(counts.values()):
            log.warning("%s", warning)
        for name in by_stream:
            if name not in streams:
                if streams and one_file:
                    raise DriftlineError("There are several streams, so --save needs a folder.")
                streams[name] = _begin(Stream(name, steps, {}), template)
        jobs = [partial(streams[name].consume, batch[places]) for name, places in by_stream.items()]
        positions = np.where(batch.has_features, done + batch.has_features.cumsum() - 1, -1)
        for (name, places), output in zip(by_stream.items(), steps.together(jobs), strict=True):
            yield Result(name, output, positions[places])
        done += int(batch.has_features.sum())
        steps.await_compiler()
    for name, stream in streams.items():
        yield Result(name, stream.consume([Row(command=REPORT)]), np.array([-1]))


def _gather(batches: Iterator[RowBatch], rows: int) -> list[RowBatch]:
    """The next batches, until they have this many rows, or many cells."""
    parts, cells = [], 0
    while rows > 0 and cells < MOST_CELLS and (batch := next(batches, None)) is not None:
        parts.append(batch)
        rows, cells = rows - len(batch), cells + len(batch.features.columns)
    return parts


def _is_one_file(save: Path | None) -> bool:
    return save is not None and save.suffix == model_files.SUFFIX


def _files(streams: dict[str, Stream], save: Path | None) -> dict[Path, Stream]:
    """Where each stream's model is saved."""
    if save is None:
        return {}
    return {
        save if _is_one_file(save) else model_files.file_in(save, name): stream
        for name, stream in streams.items()
    }


def _begin(stream: Stream, template: bytes | None) -> Stream:
    if template is not None:
        try:
            stream.import_model(template)
        except RejectedError as reason:
            raise DriftlineError(f"--start: {reason}") from None
    return stream


def evaluate(
    source: Source,
    settings: ModelSettings,
    out: Path,
    progress: Callable[[int], None],
    start: Path | None = None,
    save: Path | None = None,
    observe: Callable[[Result], None] = lambda result: None,
) -> Record:
    """Write the run's files to `out`, and return its summary. `progress` gets the rows done."""
    if save:
        save.parent.mkdir(parents=True, exist_ok=True)  # Fail before the work, not after.
    collect_seldom()
    results = Results(out, source, settings)
    streams: dict[str, Stream] = {}
    for result in _run(source.batches, settings, streams, start, _is_one_file(save)):
        observe(result)
        name, output, _ = result
        records = (batch.records(QuickPrediction) for batch in output.predictions.batches)
        results.add("predictions", name, list(chain.from_iterable(records)))
        results.add("metrics", name, output.metrics)
        results.add_outcomes(name, output.outcomes)
        results.add("alarms", name, output.alarms)
        letters = [{"stream": name, "reason": reason} for _, reason in output.rejected]
        results.add("dead-letters", name, letters)
        progress(results.counts["predictions"])
    summary, files = results.finish(), _files(streams, save)
    # The model that the run started from is replaced last, and only if nothing has failed.
    for path in sorted(files, key=lambda path: same_file(path, start)):
        if not (summary["failed_streams"] and same_file(path, start)):
            model_files.write(path, files[path].export())
    return summary
