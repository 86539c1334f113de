"""Files of nested records may hold what a topic does: envelopes, and change data capture."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from driftline.batch import RowBatch
from driftline.cells import Cells, is_given
from driftline.errors import DriftlineError, RejectedError
from driftline.producers.files.typed_files import nested_table, typed_chunks
from driftline.producers.table import SAMPLE_ROWS, Record, Roles, Table, count, note
from driftline.reading.changes import CHANGED_LABELS, Changes
from driftline.reading.envelopes import Unwrapper
from driftline.reading.field_names import FieldNames
from driftline.reading.kept import without_copies
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

UPDATES = "labels_from_updates"
"""In `Table.read`, which has it if the table is of change events."""
PLACEHOLDER = (
    "Every row starts with the same label, and updates change it, so only that one would be "
    "learned. Set default_label to it, and max_waiting to how many rows later it is final."
)


def unwrapped(
    table: Table, reading: SourceSettings, model: ModelSettings, only_labels: bool = False
) -> tuple[Table, SourceSettings]:
    """The table of the rows inside any envelopes, and the settings with its primary key as id."""
    records = table.records or tuple
    sample = list(islice(records(), SAMPLE_ROWS))
    if not (envelopes := list(filter(None, map(Unwrapper().unwrap, sample)))):
        return table, reading
    names, read = FieldNames(reading, model), table.read
    looking = Changes(names, id=reading.id, label=None)
    events = [looking.read(record, place) for place, record in enumerate(sample)]
    key = next((event.key_fields[0] for event in events if event.key_fields), None)
    reading = replace(reading, id=reading.id or key)
    if has_changes := any(envelope.op for envelope in envelopes):
        read[UPDATES] = 0

    def rows(roles: Roles) -> Iterator[Record]:
        label = None if model.horizon else roles.label or None
        changes = Changes(
            names,
            id=roles.id,
            label=label,
            default_label=model.default_label,
            only_labels=only_labels,
        )
        for place, record in enumerate(records(), 1):
            try:
                event = changes.read(record, place)
            except RejectedError as error:
                raise DriftlineError(f"Record {place}: {error}") from None
            for advice in changes.advice:
                note(read, "change_events", advice)
            is_sampled = place == len(sample)
            if is_sampled and CHANGED_LABELS in changes.advice and changes.rows_start_alike():
                raise DriftlineError(PLACEHOLDER)
            if event.skipped:
                count(read, event.skipped)
            elif event.is_label and not only_labels:
                count(read, UPDATES)
                kept = roles.id, roles.stream_by, roles.label
                yield {name: event.values.get(name) for name in kept if name}
            else:
                yield event.values

    def chunks(roles: Roles) -> Iterator[Cells]:
        return typed_chunks(rows(roles), roles, ())

    columns = nested_table((event.values for event in events if event.values), None, "").columns
    return Table(columns, chunks, None if has_changes else table.total, read), reading


def with_late_labels(batch: RowBatch, read: dict[str, object]) -> RowBatch:
    """What an update left has an id and a label, and no cell."""
    if not read.get(UPDATES):
        return batch
    read.pop("rows_without_a_label", None)  # They get theirs later.
    read.pop("rows_without_a_time", None)
    has_cells = without_copies(batch.features).counts() > 0
    return replace(batch, has_features=has_cells | ~is_given(batch.labels))
