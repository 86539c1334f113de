"""A run without Kafka, on the same core as the worker."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
from pipeline.records import REPORT, Output, Row
from pipeline.runs.results import Record, Results
from pipeline.settings.model import ModelSettings
from producers.sources import Source

ROWS_PER_STREAM = 1_000
MOST_ROWS = 200_000


def outputs(
    rows: Iterable[tuple[str, Row]], settings: ModelSettings
) -> Iterator[tuple[str, Output]]:
    """Run rows through their streams, and end with the metrics of each unfinished window."""
    steps, rows = Steps(settings), iter(rows)
    streams: dict[str, Stream] = {}
    while chunk := list(islice(rows, min(ROWS_PER_STREAM * max(len(streams), 1), MOST_ROWS))):
        by_stream = defaultdict(list)
        for name, row in chunk:
            by_stream[name].append(row)
        for name, its_rows in by_stream.items():
            if name not in streams:
                streams[name] = Stream(name, steps, {})
            yield name, streams[name].consume(its_rows)
    for name, stream in streams.items():
        yield name, stream.consume([Row(command=REPORT)])


def evaluate(
    source: Source, settings: ModelSettings, out: Path, progress: Callable[[int], None]
) -> Record:
    """Write the run's files to `out`, and return its summary. `progress` gets the rows done."""
    results = Results(out, source, settings)
    for name, output in outputs(source.rows, settings):
        results.add("predictions", name, [vars(record) for record in output.predictions])
        results.add("metrics", name, [asdict(record) for record in output.metrics])
        results.add("alarms", name, [vars(record) for record in output.alarms])
        letters = [{"stream": name, "reason": reason} for _, reason in output.rejected]
        results.add("dead-letters", name, letters)
        progress(results.counts["predictions"])
    return results.finish()
