"""Opens a SOURCE as the rows that `evaluate`, `replay` and `produce` all use."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pipeline.errors import DriftlineError
from pipeline.records import Features, Row
from pipeline.settings.model import ModelSettings
from pipeline.settings.source import SourceSettings
from producers.columns import Roles, assign_roles, check_labels
from producers.files import open_file
from producers.generators import GENERATORS
from producers.table import SAMPLE_ROWS, Table

ONE_STREAM = "default"
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]|$)")

Rows = Iterator[tuple[str, Row]]


@dataclass
class Source:
    name: str
    rows: Rows
    """Each row or late label, with its stream's name."""
    total: int | None
    """About how many rows there are, late labels apart, for the progress bar."""
    read: dict[str, Any]
    """What was read, for the summary. It is complete once `rows` is used up."""


def open_source(name: str, reading: SourceSettings, model: ModelSettings) -> Source:
    """Whatever is wrong with the options or the first rows is raised here, before any is sent."""
    if reading.label_delay and model.horizon:
        raise DriftlineError(
            "--label-delay cannot be used with --horizon, whose labels come from later rows."
        )
    table = _open_table(name, reading, model)
    sample = list(islice(table.records, SAMPLE_ROWS))
    if not sample:
        raise DriftlineError(f"{name} has no rows.")
    roles = assign_roles(list(dict.fromkeys(chain.from_iterable(sample))), reading, model)
    if len(roles.features) > model.max_columns:
        raise DriftlineError(
            f"{name} has {len(roles.features):,} features, and max_columns is "
            f"{model.max_columns:,}. Raise it, as in --set max_columns={len(roles.features) + 1}."
        )
    check_labels(sample, roles, model.task)
    table.read |= _describe(sample, roles)
    rows = _rows(islice(chain(sample, table.records), reading.limit), roles, table.read)
    if reading.label_delay:
        _check_ids_differ(sample, roles)
        rows = _delay_labels(rows, reading.label_delay)
    total = min(filter(None, (table.total, reading.limit)), default=None)
    return Source(name, rows, total, table.read)


def _open_table(name: str, reading: SourceSettings, model: ModelSettings) -> Table:
    if name in GENERATORS:
        return GENERATORS[name].table(model.seed)
    return open_file(Path(name), reading)


def _describe(sample: list[Features], roles: Roles) -> dict[str, Any]:
    kinds: dict[str, list[str]] = {"numeric": [], "text": [], "date": [], "empty": []}
    for column in roles.features:
        value = next((v for record in sample if (v := record.get(column)) is not None), None)
        if value is None:
            kind = "empty"
        elif isinstance(value, str):
            kind = "date" if ISO_DATE.match(value) else "text"
        else:
            kind = "text" if column in roles.categorical else "numeric"
        kinds[kind].append(column)
    described = {
        "label": roles.label,
        "id": roles.id,
        "stream_by": roles.stream_by,
        **{f"{kind}_columns": columns for kind, columns in kinds.items()},
        "ignored_columns": roles.ignored,
    }
    return {key: value for key, value in described.items() if value}


def _rows(records: Iterable[Features], roles: Roles, read: dict[str, Any]) -> Rows:
    stream, id_ = ONE_STREAM, None
    for record in records:
        for column in roles.categorical:
            if column in record:
                record[column] = _as_name(record[column])
        label = record.pop(roles.label, None)
        if label is None:
            read["rows_without_a_label"] = read.get("rows_without_a_label", 0) + 1
        if roles.id:
            id_ = _as_name(record.get(roles.id))
        if roles.stream_by:
            stream = _as_name(record.pop(roles.stream_by, None)) or ONE_STREAM
        if roles.id:
            record.pop(roles.id, None)
        for column in roles.ignored:
            record.pop(column, None)
        yield stream, Row(id_, record, label)


def _as_name(value: float | str | None) -> str | None:
    return repr(value).removesuffix(".0") if isinstance(value, float) else value


def _check_ids_differ(sample: list[Features], roles: Roles) -> None:
    seen = set()
    for record in sample if roles.id else ():
        id_, stream = record.get(roles.id or ""), record.get(roles.stream_by or "")
        if id_ is not None and (stream, id_) in seen:
            raise DriftlineError(
                f"Late labels find their rows by id, but {roles.id!r} holds {_as_name(id_)!r:.50} "
                "twice. Use --ignore for that column instead of --id: rows are then numbered."
            )
        seen.add((stream, id_))


def _delay_labels(rows: Rows, delay: int) -> Rows:
    held: deque[tuple[str, Row]] = deque()
    for position, (stream, row) in enumerate(rows):
        id_ = row.id or f"row-{position}"
        yield stream, Row(id_, row.features)
        held.append((stream, Row(id_, None, row.label)))
        if len(held) > delay and (due := held.popleft())[1].label is not None:
            yield due
    yield from (due for due in held if due[1].label is not None)
