"""Turns a table's chunks into rows, by the roles of its columns."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from driftline.batch import NO_TIME, RowBatch
from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.labels.classes import means_no_class
from driftline.producers.table import SAMPLE_ROWS, Roles
from driftline.reading.flatten import text
from driftline.reading.kept import KEPT
from driftline.reading.kinds import CATEGORICAL, marked
from driftline.reading.times import TimeField
from driftline.reading.words import BOOLEANS
from driftline.records import Value
from driftline.settings.source import DEFAULT_STREAM

UNTYPED = ("CSV", "TSV", "workbook")
"""In these, TRUE is a boolean, and so the class `true`. Other formats have a type for that."""


def sampled(chunks: Iterator[Cells], name: str) -> tuple[Cells, Iterator[Cells]]:
    """The first rows, and all the chunks again."""
    opening = list[Cells]()
    while sum(map(len, opening)) < SAMPLE_ROWS and (chunk := next(chunks, None)) is not None:
        opening.append(chunk)
    if not any(opening):
        raise DriftlineError(f"{name} has no rows.")
    return Cells.join(opening)[:SAMPLE_ROWS], chain(opening, chunks)


def batch_of(chunk: Cells, roles: Roles, time: TimeField | None, read: dict[str, Any]) -> RowBatch:
    ids = names_of(chunk, roles.id) if roles.id else None
    labels = labels_of(chunk, roles, read) if roles.label else None
    inside_ignored = tuple(f"{name}." for name in roles.ignored)
    others = {roles.label, roles.id, roles.stream_by, *roles.ignored}
    others |= {name for name in chunk.names if name.startswith(inside_ignored)}
    if roles.time not in roles.features:
        others.add(roles.time)
    features = with_marks(chunk.without(others), roles.told)
    for name in roles.kept:
        if KEPT + name not in chunk.names:  # Its reader makes no copies.
            features = features.with_column(KEPT + name, chunk.column(name))
    batch = RowBatch.of_table(features, streams_of(chunk, roles), ids, labels)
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


def labels_of(chunk: Cells, roles: Roles, read: dict[str, Any]) -> list[Value]:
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


def names_of(chunk: Cells, column: str | None) -> list[str | None]:
    return [None if value is None else text(value) for value in chunk.column(column or "")]


def streams_of(chunk: Cells, roles: Roles) -> list[str]:
    if not roles.stream_by:
        return [DEFAULT_STREAM] * len(chunk)
    return [name or DEFAULT_STREAM for name in names_of(chunk, roles.stream_by)]
