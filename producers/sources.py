"""Opens a SOURCE as the rows that `evaluate`, `replay` and `produce` all use."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pipeline.errors import DriftlineError
from pipeline.records import Row
from pipeline.settings.model import ModelSettings
from pipeline.settings.source import DEFAULT_STREAM, SourceSettings
from pipeline.wire.flatten import text
from producers.datasets import DATASETS, find_copy, open_dataset
from producers.files import open_file
from producers.generators import GENERATORS
from producers.roles import assign_roles, check_labels
from producers.table import PACKED, SAMPLE_ROWS, Record, Roles, Table

ID_NAME = re.compile(r"(?i:(^|[ _.-])id$)|[a-z]I[dD]$")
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
    roles = assign_roles(table.columns, reading, model)
    records = table.records(roles)
    sample = list(islice(records, SAMPLE_ROWS))
    if not sample:
        raise DriftlineError(f"{name} has no rows.")
    check_labels(sample, roles)
    table.read |= _describe(sample, roles)
    rows = _rows(islice(chain(sample, records), reading.limit), roles, table.read)
    if reading.label_delay:
        _check_ids_differ(sample, roles)
        rows = _delay_labels(rows, reading.label_delay)
    total = min(filter(None, (table.total, reading.limit)), default=None)
    return Source(name, rows, total, table.read)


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


def _describe(sample: list[Record], roles: Roles) -> dict[str, Any]:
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
    named_ids = [column for column in kinds["numeric"] if ID_NAME.search(column)]
    described = {
        "label": roles.label,
        "id": roles.id,
        "stream_by": roles.stream_by,
        **{f"{kind}_columns": columns for kind, columns in kinds.items()},
        "ignored_columns": roles.ignored,
        "advice": named_ids
        and f"{named_ids[0]} is read as a number. If it is none, see --id and --ignore.",
    }
    return {key: value for key, value in described.items() if value}


def _rows(records: Iterable[Record], roles: Roles, read: dict[str, Any]) -> Rows:
    stream, id_, label_column = DEFAULT_STREAM, None, roles.label
    dropped = [column for column in (roles.id, roles.stream_by, *roles.ignored) if column]
    has_other_roles = bool(dropped or roles.categorical)
    for record in records:
        if has_other_roles:
            for column in roles.categorical:
                if column in record:
                    record[column] = _as_name(record[column])
            if roles.id:
                id_ = _as_name(record.get(roles.id))
            if roles.stream_by:
                stream = _as_name(record.get(roles.stream_by)) or DEFAULT_STREAM
            for column in dropped:
                record.pop(column, None)
        if (label := record.pop(label_column, None)) is None:
            read["rows_without_a_label"] = read.get("rows_without_a_label", 0) + 1
        yield stream, Row(id_, record.get(PACKED, record), label)


def _as_name(value: float | str | None) -> str | None:
    return None if value is None else text(value)


def _check_ids_differ(sample: list[Record], roles: Roles) -> None:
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
