"""A run without Kafka, on the same core as the worker."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from pipeline.core import controls
from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
from pipeline.core.stream_count import StreamCount
from pipeline.errors import DriftlineError, RejectedError
from pipeline.records import REPORT, Output, Row
from pipeline.runs import model_files
from pipeline.runs.garbage import collect_seldom
from pipeline.runs.inputs import same_file
from pipeline.runs.results import QuickPrediction, Record, Results
from pipeline.settings.model import ModelSettings
from producers.sources import Source

log = logging.getLogger(__name__)

ROWS_PER_STREAM = 4_000
MOST_ROWS = 200_000


def outputs(
    rows: Iterable[tuple[str, Row]],
    settings: ModelSettings,
    start: Path | None = None,
    save: Path | None = None,
    in_blocks: bool = False,
) -> Iterator[tuple[str, Output]]:
    """Run rows through their streams, and end with the metrics of each unfinished window.

    Streams begin with the model in the file `start`. `save` is a folder for their models, or a
    .safetensors file for the only one.
    """
    streams: dict[str, Stream] = {}
    yield from _run(rows, settings, streams, start, _is_one_file(save), in_blocks)
    for path, stream in _files(streams, save).items():
        model_files.write(path, controls.export(stream))


def _run(
    rows: Iterable[tuple[str, Row]],
    settings: ModelSettings,
    streams: dict[str, Stream],
    start: Path | None,
    one_file: bool,
    in_blocks: bool,
) -> Iterator[tuple[str, Output]]:
    """Adds each new stream to `streams`."""
    steps, rows = Steps(settings), iter(rows)
    template = model_files.read(start) if start else None
    counts, stream_count = Counter[str](), StreamCount()
    while chunk := list(islice(rows, min(ROWS_PER_STREAM * max(len(streams), 1), MOST_ROWS))):
        by_stream = defaultdict(list)
        for name, row in chunk:
            by_stream[name].append(row)
        counts.update({name: len(its_rows) for name, its_rows in by_stream.items()})
        if warning := stream_count.warning(counts.values()):
            log.warning("%s", warning)
        for name in by_stream:
            if name not in streams:
                if streams and one_file:
                    raise DriftlineError("There are several streams, so --save needs a folder.")
                streams[name] = _begin(Stream(name, steps, {}, in_blocks), template)
        jobs = [partial(streams[name].consume, its_rows) for name, its_rows in by_stream.items()]
        yield from zip(by_stream, steps.together(jobs), strict=True)
        steps.await_compiler()
    for name, stream in streams.items():
        yield name, stream.consume([Row(command=REPORT)])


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
            controls.import_model(stream, template)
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
) -> Record:
    """Write the run's files to `out`, and return its summary. `progress` gets the rows done."""
    if save:
        save.parent.mkdir(parents=True, exist_ok=True)  # Fail before the work, not after.
    collect_seldom()
    results = Results(out, source, settings)
    streams: dict[str, Stream] = {}
    for name, output in _run(source.rows, settings, streams, start, _is_one_file(save), True):
        records = (block.records(QuickPrediction) for block in output.blocks)
        results.add("predictions", name, list(chain.from_iterable(records)))
        results.add("metrics", name, output.metrics)
        results.add("alarms", name, output.alarms)
        letters = [{"stream": name, "reason": reason} for _, reason in output.rejected]
        results.add("dead-letters", name, letters)
        progress(results.counts["predictions"])
    summary, files = results.finish(), _files(streams, save)
    # The model that the run started from is replaced last, and only if nothing has failed.
    for path in sorted(files, key=lambda path: same_file(path, start)):
        if not (summary["failed_streams"] and same_file(path, start)):
            model_files.write(path, controls.export(files[path]))
    return summary
