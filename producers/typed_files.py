"""Parquet, Avro and JSON lines: files whose values carry their types, and may be nested."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pipeline.errors import DriftlineError
from pipeline.records import Features
from pipeline.wire.flatten import feature, leaves, text
from producers.compressed import about_how_many_lines, open_bytes, open_text
from producers.table import SAMPLE_ROWS, Roles, Table

Records = Iterator[dict[str, Any]]

QUOTED_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?")
"""JSON often holds amounts as strings. Digits that start with 0, or are many, are a code."""


def read_parquet(path: Path) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    def records() -> Records:
        try:
            with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
                # pandas stores an unnamed index under such a name.
                kept = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
                schema = pa.schema([f.with_type(_in_microseconds(f.type)) for f in kept])
                for batch in file.iter_batches(SAMPLE_ROWS, use_threads=False):
                    plain = batch.select(schema.names).cast(schema, safe=False)
                    yield from plain.to_pylist(maps_as_pydicts="lossy")
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise DriftlineError(f"It cannot be read as Parquet: {error}") from None

    table = _table(records(), None, "Parquet")
    table.total = parquet.read_metadata(path).num_rows
    return table


def _in_microseconds(kind: Any) -> Any:
    """Python's times have no nanoseconds."""
    import pyarrow as pa

    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_time64(kind):
        return pa.time64("us")
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_microseconds(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_in_microseconds(kind.value_type))
    return kind


def read_avro(path: Path) -> Table:
    import fastavro

    def records() -> Iterator[Any]:
        with open_bytes(path) as file:
            try:
                yield from fastavro.reader(file)
            except Exception as error:  # Damaged bytes raise nearly anything in fastavro.
                raise DriftlineError(f"It cannot be read as Avro: {error}.") from None

    return _table((_record(r, f"Value {n}") for n, r in enumerate(records(), 1)), None, "Avro")


def read_json_lines(path: Path, encoding: str) -> Table:
    def records() -> Records:
        with open_text(path, encoding) as file:
            for number, line in enumerate(file, 1):
                if line.isspace():
                    continue
                try:
                    yield _record(json.loads(line), f"Line {number}")
                except (ValueError, RecursionError) as error:
                    raise DriftlineError(
                        f"Line {number} is not JSON ({getattr(error, 'msg', error)}): "
                        f"{line.strip()!r:.60}. Each line must be one whole object."
                    ) from None

    return _table(records(), about_how_many_lines(path), "JSON lines")


def _record(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise DriftlineError(
            f"{where} is {value!r:.60}. Each must be one record with named fields."
        )
    return value


def _table(records: Records, total: int | None, format: str) -> Table:
    flat = map(leaves, records)
    if not (sample := list(islice(flat, SAMPLE_ROWS))):
        raise DriftlineError("It has no rows.")
    found = dict.fromkeys(chain.from_iterable(sample))
    # A null record is no column, and one that few rows have must not become the last, the label.
    parents = {name.rpartition(".")[0] for name in found}
    columns = [name for name in found if name not in parents or _has_values(name, sample)]
    if last := next((name for name in reversed(sample[0]) if name in columns), None):
        columns.sort(key=last.__eq__)
    quoted = {name for name in columns if format == "JSON lines" and _is_quoted(name, sample)}
    return Table(
        columns, lambda roles: _typed(chain(sample, flat), roles, quoted), total, {"format": format}
    )


def _is_quoted(name: str, sample: list[dict[str, Any]]) -> bool:
    texts = [value for record in sample if isinstance(value := record.get(name), str) and value]
    return bool(texts) and all(map(QUOTED_NUMBER.fullmatch, texts))


def _has_values(name: str, sample: list[dict[str, Any]]) -> bool:
    return any(record.get(name) is not None for record in sample)


def _typed(records: Records, roles: Roles, quoted: set[str]) -> Iterator[Features]:
    names, ignored = roles.names, tuple(f"{name}." for name in roles.ignored)
    for record in records:
        row: Features = {}
        for name, value in record.items():
            if name.startswith(ignored):
                continue
            if value is None or value != value or value == "":
                row[name] = None
            elif name in names or (name == roles.label and _is_class(value, roles)):
                row[name] = text(value)
            elif name in quoted and QUOTED_NUMBER.fullmatch(str(value)):
                row[name] = float(value)
            else:
                row[name] = feature(value)
        yield row


def _is_class(label: Any, roles: Roles) -> bool:
    return roles.classifying and isinstance(label, bool)
