"""Parquet files and data frames, both read through Arrow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from driftline.cells import Cells, Values
from driftline.errors import DriftlineError
from driftline.producers.files.typed_files import nested_table, value_reader
from driftline.producers.table import SAMPLE_ROWS, Roles, Table

Batches = Callable[[], Iterator[pa.RecordBatch]]


def read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    def batches() -> Iterator[pa.RecordBatch]:
        with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield from file.iter_batches(SAMPLE_ROWS, use_threads=False)

    with _explained("Parquet"), parquet.ParquetFile(path) as file:
        return _table(file.schema_arrow, batches, file.metadata.num_rows, "Parquet")


def as_arrow(frame: Any) -> pa.Table:
    """From pandas, polars, or anything else that gives an Arrow stream."""
    with _explained("a data frame"):
        return pa.table(frame)


def read_frame(frame: pa.Table) -> Table:
    return _table(
        frame.schema, lambda: iter(frame.to_batches(SAMPLE_ROWS)), len(frame), "a data frame"
    )


def _table(schema: pa.Schema, batches: Batches, total: int, format: str) -> Table:
    # pandas stores an unnamed index under such a name.
    kept = [field for field in schema if not field.name.startswith("__index_level_")]
    wanted = pa.schema([field.with_type(_in_microseconds(field.type)) for field in kept])
    if len(set(wanted.names)) < len(kept):
        twice = next(name for name in wanted.names if wanted.names.count(name) > 1)
        raise DriftlineError(f"Two columns are named {twice!r:.50}. Rename one.")

    def converted(convert: Callable[[pa.RecordBatch], Any]) -> Iterator[Any]:
        with _explained(format):
            for batch in batches():
                batch = batch.select(wanted.names)
                yield convert(batch if batch.schema == wanted else batch.cast(wanted, safe=False))

    def chunks(roles: Roles) -> Iterator[Cells]:
        return converted(lambda batch: _flat_cells(batch, roles))

    if any(pa.types.is_nested(field.type) or _is_extension(field.type) for field in kept):
        rows = converted(lambda batch: batch.to_pylist(maps_as_pydicts="lossy"))
        table = nested_table(chain.from_iterable(rows), total, format)
    else:
        table = Table(wanted.names, chunks, total, {"format": format})
    # A named index is stored last, where it would be taken for the label.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    table.columns.sort(key=lambda name: name not in index)
    return table


def _flat_cells(batch: pa.RecordBatch, roles: Roles) -> Cells:
    names = [name for name in batch.schema.names if name not in roles.ignored]
    return Cells.of_columns({name: _values(batch[name], name, roles) for name in names})


def _values(column: pa.Array, name: str, roles: Roles) -> Values:
    is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    if is_number and not column.null_count and name not in roles.names:
        numbers = np.from_dlpack(column).astype(float, copy=False)  # to_numpy would import pandas.
        if not np.isnan(numbers).any():
            return numbers
    return list(map(value_reader(name, roles), column.to_pylist()))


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
def _explained(format: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, ValueError, OverflowError) as error:
        reason = ". ".join(map(str, error.args))
        raise DriftlineError(f"It cannot be read as {format}: {reason}") from None
