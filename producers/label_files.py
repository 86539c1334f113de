"""Reads the file of `--labels`, with the settings that `labels_topic` has."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from driftline.batch import NO_TIME, RowBatch
from driftline.cells import is_given, objects
from driftline.errors import DriftlineError
from driftline.producers.change_files import unwrapped
from driftline.producers.embedded import with_embedded
from driftline.producers.event_time import named_time
from driftline.producers.late_labels import labels_alone
from driftline.producers.roles import check_labels, label_file_roles
from driftline.producers.rows import labels_of, names_of, sampled, streams_of
from driftline.producers.table import Table
from driftline.producers.time_order import in_time_order
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings


def read_labels(
    table: Table, reading: SourceSettings, model: ModelSettings, read: dict[str, Any]
) -> RowBatch:
    """All of them, in time order if they have times. `read` is the summary of the rows."""
    label = None if reading.labels_value else reading.labels_field or model.label
    model = replace(model, label=label)
    reading = replace(reading, id=reading.labels_id or reading.id, event_time=reading.labels_time)
    table, _ = unwrapped(table, reading, model, only_labels=True)
    named = [label, reading.id, reading.stream_by, reading.event_time]
    table = with_embedded(table, list(filter(None, named)))
    roles = label_file_roles(table.columns, reading, model)
    sample, chunks = sampled(table.chunks(roles), "The file of labels")
    if roles.label:
        check_labels(sample, roles)
    time = roles.time and named_time(sample, roles.time, reading.date_order, "labels_time")

    def batches() -> Iterator[RowBatch]:
        for chunk in chunks:
            values = [reading.labels_value] * len(chunk)
            labels = objects(labels_of(chunk, roles, table.read) if roles.label else values)
            times = time.times(chunk.column(time.name)) if time else np.full(len(chunk), NO_TIME)
            ids = objects(names_of(chunk, roles.id))
            yield labels_alone(objects(streams_of(chunk, roles)), ids, labels, times)

    labels = RowBatch.join(list(in_time_order(batches()).batches))
    is_whole = is_given(labels.ids) & is_given(labels.labels)
    if time:
        is_whole &= labels.times != NO_TIME
    if not is_whole.any():
        raise DriftlineError("No row of the file of labels has both an id and a label.")
    read |= {"labels": int(is_whole.sum())}
    if unusable := int((~is_whole).sum()):
        read["labels_left_out"] = f"{unusable:,}, for want of an id, a label or a time"
    return labels[is_whole.nonzero()[0]]


def with_labels(batches: Iterable[RowBatch], labels: RowBatch) -> Iterator[RowBatch]:
    """For labels with no times: each row that has none gets the first with its id."""
    keys = zip(labels.streams[::-1], labels.ids[::-1], strict=True)
    found = dict(zip(keys, labels.labels[::-1], strict=True))
    for batch in batches:
        theirs = objects(list(map(found.get, zip(batch.streams, batch.ids, strict=True))))
        yield replace(batch, labels=np.where(is_given(batch.labels), batch.labels, theirs))
