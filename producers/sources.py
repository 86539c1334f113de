"""Opens a SOURCE as the rows that `evaluate`, `replay` and `produce` all use."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from driftline.batch import NO_TIME, RowBatch
from driftline.cells import Cells, is_given, objects
from driftline.errors import DriftlineError
from driftline.labels.classes import means_no_class
from driftline.producers.change_files import UPDATES, unwrapped, with_late_labels
from driftline.producers.datasets import DATASETS, find_copy, open_dataset
from driftline.producers.embedded import with_embedded
from driftline.producers.event_time import followed_time, named_time
from driftline.producers.files.opening import open_file
from driftline.producers.generators import GENERATORS
from driftline.producers.roles import assign_roles, check_labels
from driftline.producers.table import SAMPLE_ROWS, Roles, Table, first_rows
from driftline.producers.time_order import in_time_order
from driftline.reading.flatten import text
from driftline.reading.kinds import CATEGORICAL, marked, told_names
from driftline.reading.times import TimeField
from driftline.reading.words import BOOLEANS
from driftline.records import Row, Value
from driftline.settings.model import ModelSettings
from driftline.settings.source import DEFAULT_STREAM, SourceSettings

UNTYPED = ("CSV", "TSV", "workbook")
"""In these, TRUE is a boolean, and so the class `true`. Other formats have a type for that."""


@dataclass
class Source:
    name: str
    batches: Iterator[RowBatch]
    """The rows and late labels, with their streams' names."""
    total: int | None
    """About how many rows there are, late labels apart, for the progress bar."""
    read: dict[str, Any]
    """What was read, for the summary. It is complete once `batches` is used up."""
    features: Sequence[str] = ()
    """The columns to learn from, in the source's order."""
    labels_ride: bool = False
    """Whether each row's own label comes with it."""
    places: np.ndarray | None = None
    """Where each row stood in the source, if they had to be put in time order."""


def open_source(name: str, reading: SourceSettings, model: ModelSettings) -> Source:
    """Whatever is wrong with the options or the first rows is raised here, before any is sent."""
    table = _open_table(name, reading, model)
    if name in DATASETS:
        unwanted = [column for column in DATASETS[name].ignored if column in table.columns]
        reading = replace(reading, ignore=[*reading.ignore, *unwanted])
    return source_of(name, table, reading, model)


def source_of(name: str, table: Table, reading: SourceSettings, model: ModelSettings) -> Source:
    if reading.label_delay and model.horizon:
        raise DriftlineError(
            "--label-delay cannot be used with --horizon, whose labels come from later rows."
        )
    table, reading = unwrapped(table, reading, model)
    named = [model.label, reading.id, reading.stream_by, reading.event_time, *reading.ignore]
    table = with_embedded(table, [*filter(None, named), *(name for _, name in told_names(model))])
    roles = assign_roles(table.columns, reading, model)
    chunks, opening = table.chunks(roles), list[Cells]()
    while sum(map(len, opening)) < SAMPLE_ROWS and (chunk := next(chunks, None)) is not None:
        opening.append(chunk)
    if not any(opening):
        raise DriftlineError(f"{name} has no rows.")
    check_labels(sample := Cells.join(opening)[:SAMPLE_ROWS], roles)
    needs_order = bool(model.horizon)
    time: TimeField | None
    if roles.time:
        time = named_time(sample, roles.time, reading.date_order, "--event-time")
    else:
        time = followed_time(sample, roles, reading.date_order, needs_order)
    given = {"label": roles.label, "id": roles.id, "stream_by": roles.stream_by}
    given["event_time"] = time.name if time else None
    given["series"] = model.series
    if not time and model.wait_days != ModelSettings().wait_days:
        table.read["wait_days"] = "It has no effect, since the rows follow no date column."
    table.read |= {key: v for key, v in (given | {"ignored_columns": roles.ignored}).items() if v}
    chunks = first_rows(chain(opening, chunks), reading.limit)
    batches: Iterator[RowBatch] = (_batch(chunk, roles, time, table.read) for chunk in chunks)
    batches = (with_late_labels(batch, table.read) for batch in batches)
    places = None
    if time and needs_order and UPDATES not in table.read:
        batches, places, starts_again = in_time_order(batches)
        if starts_again and model.horizon and not (roles.stream_by or model.series):
            raise DriftlineError(
                f"The rows go through the same values of {time.name!r} several times, so they "
                "are not one series. Name the column that tells them apart with --series."
            )
        if places is not None:
            table.read["order"] = f"The rows were not in order of {time.name}, and were put in it."
    if reading.label_delay:
        if UPDATES not in table.read:
            _check_ids_differ(sample, roles)
        batches = _delay_labels(batches, reading.label_delay)
    total = min(filter(None, (table.total, reading.limit)), default=None)
    labels_ride = not (reading.label_delay or model.horizon or UPDATES in table.read)
    return Source(name, batches, total, table.read, roles.features, labels_ride, places)


def _open_table(name: str, reading: SourceSettings, model: ModelSettings) -> Table:
    known, path = [*GENERATORS, *DATASETS], Path(name)
    if name in known:
        table = GENERATORS[name].table(model.seed) if name in GENERATORS else None
        table = table or open_dataset(name, reading)
        if path.is_file():
            table.read["note"] = f"This is the dataset. For the file here, give ./{name}."
        return table
    if path.exists():
        return open_file(path, reading)
    if copy := find_copy(f"{name}.csv.gz", reading):
        return open_file(copy, reading)
    close = get_close_matches(name.lower(), known, 1)
    hint = f"Did you mean {close[0]}?" if close else f"The datasets are {', '.join(known)}."
    raise DriftlineError(f"There is no dataset or file named {name!r}. {hint}")


def _batch(chunk: Cells, roles: Roles, time: TimeField | None, read: dict[str, Any]) -> RowBatch:
    ids, labels = roles.id and _as_names(chunk, roles.id), _labels(chunk, roles, read)
    streams = [DEFAULT_STREAM] * len(chunk)
    if roles.stream_by:
        streams = [name or DEFAULT_STREAM for name in _as_names(chunk, roles.stream_by)]
    inside_ignored = tuple(f"{name}." for name in roles.ignored)
    others = {roles.label, roles.id, roles.stream_by, *roles.ignored}
    others |= {name for name in chunk.names if name.startswith(inside_ignored)}
    if roles.time not in roles.features:
        others.add(roles.time)
    features = with_marks(chunk.without(others), roles.told)
    batch = RowBatch.of_table(features, streams, ids or None, labels)
    if not time:
        return batch
    times = time.times(values := chunk.column(time.name))
    if undated := int((times == NO_TIME).sum()):
        read["rows_without_a_time"] = read.get("rows_without_a_time", 0) + undated
    if roles.time and roles.time not in others and float in set(map(type, values)):
        # As a count it would only grow. As a date it has phases.
        dates = [at.isoformat() if at else None for at in map(time.moment, values)]
        features = features.with_column(roles.time, dates)
    return replace(batch, features=features, times=times)


def _labels(chunk: Cells, roles: Roles, read: dict[str, Any]) -> list[Value]:
    """Counts in `read` those that are missing."""
    labels = chunk.column(roles.label)
    if roles.label in roles.categorical:
        labels = [marked(label, CATEGORICAL) for label in labels]
    counts = Counter(labels)
    words = [label for label in counts if isinstance(label, str)]
    known = [word for word in words if not means_no_class(word, ())]
    if unlabelled := counts[None] + sum(counts[w] for w in words if means_no_class(w, known)):
        read["rows_without_a_label"] = read.get("rows_without_a_label", 0) + unlabelled
    truths: dict[Value, Value] = {w: w.lower() for w in words if w.lower() in BOOLEANS}
    if truths and read.get("format") in UNTYPED:
        return list(map(truths.get, labels, labels, strict=True))
    return labels


def with_marks(cells: Cells, told: Mapping[str, str]) -> Cells:
    """The rows tell their stream of these columns' kinds, since a worker may lack the settings."""
    for column in told:
        cells = cells.with_column(column, [marked(v, told[column]) for v in cells.column(column)])
    return cells


def _as_names(chunk: Cells, column: str) -> list[str | None]:
    return [None if value is None else text(value) for value in chunk.column(column)]


def _check_ids_differ(sample: Cells, roles: Roles) -> None:
    seen = set()
    ids, streams = (_as_names(sample, column or "") for column in (roles.id, roles.stream_by))
    for stream, id_ in zip(streams, ids, strict=True):
        if id_ is not None and (stream, id_) in seen:
            raise DriftlineError(
                f"Late labels find their rows by id, but {roles.id!r} holds {id_!r:.50} "
                "twice. Use --ignore for that column instead of --id: rows are then numbered."
            )
        seen.add((stream, id_))


def _delay_labels(batches: Iterable[RowBatch], delay: int) -> Iterator[RowBatch]:
    """Each label follows the row that is `delay` rows after its own."""
    held, position = deque[tuple[str, Row]](), 0
    for batch in batches:
        ids = [id_ or f"row-{n}" for n, id_ in enumerate(batch.ids.tolist(), position)]
        late = map(Row, ids, repeat(None), batch.labels.tolist())
        held.extend(zip(batch.streams.tolist(), late, strict=True))
        due = _late_labels([held.popleft() for _ in range(len(held) - delay)])
        rows = replace(batch, ids=objects(ids), labels=np.full(len(batch), None))
        follows = np.append(np.arange(len(rows)), np.arange(len(rows) - len(due), len(rows)))
        yield _sent(RowBatch.join([rows, due])[follows.argsort(kind="stable")])
        position += len(batch)
    yield _sent(_late_labels(held))


def _late_labels(labels: Collection[tuple[str, Row]]) -> RowBatch:
    return RowBatch.of([row for _, row in labels], [stream for stream, _ in labels])


def _sent(batch: RowBatch) -> RowBatch:
    """Without the late labels of rows that have none."""
    return batch[(batch.has_features | is_given(batch.labels)).nonzero()[0]]
