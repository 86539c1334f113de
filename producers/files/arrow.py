"""Reads Arrow's tables, which Parquet files and data frames both become."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.producers.files.assembly import ColumnCells, distinct, picked, side_by_side
from driftline.producers.files.typed_files import nested_table, value_reader
from driftline.producers.table import SAMPLE_ROWS, Roles, Table
from driftline.reading.flatten import EXACT_FLOATS, feature
from driftline.reading.json_text import parse_json
from driftline.reading.kept import KEPT, exact

Batches = Callable[[], Iterator[pa.RecordBatch]]
ONE_TYPE = ({str}, {bool}, {float}, {date}, set[type]())
"""Arrow would refuse any other column of objects, or force it into one type. It goes as JSON."""


def as_arrow(frame: Any) -> pa.Table:
    """From pandas, polars, or anything else that gives an Arrow stream."""
    with explained("a data frame"):
        if not hasattr(frame, "isetitem"):
            return pa.table(frame)
        frame = frame.copy(deep=False)
        for at, (_, column) in enumerate(list(frame.items())):
            if column.dtype == object and set(map(type, column.dropna())) not in ONE_TYPE:
                as_json = pa.array([json.dumps(v, default=_for_json) for v in column], pa.json_())
                frame.isetitem(at, as_json.to_pandas(types_mapper=sys.modules["pandas"].ArrowDtype))
        return pa.table(frame)


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):  # In nanoseconds, a time would become a number.
        kind = value.dtype.kind
        return (value.astype(f"{kind}8[us]") if kind in "mM" else value).tolist()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)  # As an id, it keeps every digit.
    return feature(value)


def read_frame(frame: pa.Table) -> Table:
    return arrow_table(
        frame.schema, lambda: iter(frame.to_batches(SAMPLE_ROWS)), len(frame), "a data frame"
    )


def arrow_table(schema: pa.Schema, batches: Batches, total: int, format: str) -> Table:
    # pandas stores an unnamed index under such a name.
    kept = [field for field in schema if not field.name.startswith("__index_level_")]
    wanted = pa.schema([field.with_type(_in_microseconds(field.type)) for field in kept])
    if len(set(wanted.names)) < len(kept):
        twice = next(name for name in wanted.names if wanted.names.count(name) > 1)
        raise DriftlineError(f"Two columns are named {twice!r:.50}. Rename one.")

    def converted(convert: Callable[[pa.RecordBatch], Any]) -> Iterator[Any]:
        with explained(format):
            for batch in batches():
                batch = batch.select(wanted.names)
                yield convert(batch if batch.schema == wanted else batch.cast(wanted, safe=False))

    def chunks(roles: Roles) -> Iterator[Cells]:
        return converted(lambda batch: _flat_cells(batch, roles))

    if total and any(pa.types.is_nested(field.type) or _is_extension(field.type) for field in kept):
        categories = {field.name for field in kept if pa.types.is_dictionary(field.type)}
        table = nested_table(chain.from_iterable(converted(_records)), total, format, categories)
    else:
        table = Table(wanted.names, chunks, total, {"format": format})
    # A named index is stored last, where it would be taken for the label.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    table.columns.sort(key=lambda name: name not in index)
    return table


def _records(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    records = batch.to_pylist(maps_as_pydicts="lossy")
    for name in (field.name for field in batch.schema if isinstance(field.type, pa.JsonType)):
        for record in records:
            record[name] = parse_json(record[name] or "null")
    return records


def _flat_cells(batch: pa.RecordBatch, roles: Roles) -> Cells:
    names = [name for name in batch.schema.names if name not in roles.ignored]
    columns = {name: _read(batch[name], name, roles) for name in names}
    for name in (name for name in batch.schema.names if name in roles.kept):
        values, indices = distinct(batch[name].to_pylist())
        columns[KEPT + name] = picked(list(map(exact, values)), indices)
    return side_by_side(columns, len(batch))


def _read(column: pa.Array, name: str, roles: Roles) -> ColumnCells:
    is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    if is_number and name not in roles.names:
        # to_numpy would import pandas.
        found = column.to_pylist() if column.null_count else np.from_dlpack(column)
        numbers = np.asarray(found, float)
        if not (abs(numbers) >= EXACT_FLOATS).any():
            return ColumnCells(numbers)
    values, indices = distinct(column.to_pylist())
    read = value_reader(name, roles, pa.types.is_dictionary(column.type))
    return picked(list(map(read, values)), indices)


def _is_extension(kind: pa.DataType) -> bool:
    """Its values may be records or lists, as those of pandas' intervals are."""
    return isinstance(kind, pa.BaseExtensionType)


def _in_microseconds(kind: pa.DataType) -> pa.DataType:
    """Python's times have no nanoseconds."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_time64(kind):
        return pa.time64("us")
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_microseconds(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_in_microseconds(kind.value_type))
    return kind


@contextmanager
def explained(format: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, ValueError, OverflowError, TypeError) as error:
        reason = ". ".join(map(str, error.args))
        raise DriftlineError(f"It cannot be read as {format}: {reason}") from None
