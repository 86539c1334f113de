"""Avro and JSON lines: files whose values carry their types, and may be nested."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.producers.files.compressed import about_how_many_lines, open_bytes, open_text
from driftline.producers.files.json_array import array_items
from driftline.producers.files.text_lines import open_lines
from driftline.producers.table import SAMPLE_ROWS, Record, Roles, Table, in_chunks
from driftline.reading.flatten import feature, leaves, text
from driftline.reading.json_text import parse_json
from driftline.records import Label, is_missing

Records = Iterator[dict[str, Any]]

QUOTED_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?")
"""JSON often holds amounts as strings. Digits that start with 0, or are many, are a code."""
MOST_AVRO_BYTES = 256 * 2**20


class _LimitedReads:
    """fastavro reads each block in one call, of whatever size the file claims."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MOST_AVRO_BYTES:
            raise ValueError(f"it is damaged, or has a block of over {MOST_AVRO_BYTES:,} bytes")
        return self._file.read(size)


def read_avro(path: Path) -> Table:
    import fastavro

    def records() -> Iterator[Any]:
        with open_bytes(path) as file:
            try:
                yield from fastavro.reader(_LimitedReads(file))  # type: ignore[arg-type]
            except MemoryError:
                raise
            except Exception as error:  # Damaged bytes raise nearly anything in fastavro.
                raise DriftlineError(f"It cannot be read as Avro: {error}.") from None

    checked = (_record(value, f"Value {n}") for n, value in enumerate(records(), 1))
    return nested_table(checked, None, "Avro")


def read_json_lines(path: Path, encoding: str) -> Table:
    def records() -> Records:
        with open_lines(path, encoding) as file:
            for number, line in enumerate(file, 1):
                if line.isspace():
                    continue
                try:
                    yield _record(parse_json(line), f"Line {number}")
                except (ValueError, RecursionError) as error:
                    raise DriftlineError(
                        f"Line {number} is not JSON ({getattr(error, 'msg', error)}): "
                        f"{line.strip()!r:.60}. Each line must be one whole object."
                    ) from None

    return nested_table(records(), about_how_many_lines(path), "JSON lines")


def read_json_array(path: Path, encoding: str) -> Table:
    def records() -> Records:
        with open_text(path, encoding) as file:
            for number, item in enumerate(array_items(file), 1):
                yield _record(parse_json(item), f"Item {number}")

    return nested_table(records(), None, "JSON array")


def _record(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise DriftlineError(
            f"{where} is {value!r:.60}. Each must be one record with named fields."
        )
    return value


def nested_table(records: Records, total: int | None, format: str) -> Table:
    flat = map(leaves, records)
    if not (sample := list(islice(flat, SAMPLE_ROWS))):
        raise DriftlineError("It has no rows.")
    found = dict.fromkeys(chain.from_iterable(sample))
    # A null record is no column, and one that few rows have must not become the last, the label.
    parents = {name.rpartition(".")[0] for name in found}
    columns = [name for name in found if name not in parents or _has_values(name, sample)]
    if last := next((name for name in reversed(sample[0]) if name in columns), None):
        columns.sort(key=last.__eq__)
    quoted = {name for name in columns if format.startswith("JSON") and _is_quoted(name, sample)}

    def chunks(roles: Roles) -> Iterator[Cells]:
        return in_chunks(_typed(chain(sample, flat), roles, quoted))

    return Table(columns, chunks, total, {"format": format})


def _is_quoted(name: str, sample: list[dict[str, Any]]) -> bool:
    texts = [value for record in sample if isinstance(value := record.get(name), str) and value]
    return bool(texts) and all(map(QUOTED_NUMBER.fullmatch, texts))


def _has_values(name: str, sample: list[dict[str, Any]]) -> bool:
    return any(record.get(name) is not None for record in sample)


def _typed(records: Records, roles: Roles, quoted: set[str]) -> Iterator[Record]:
    ignored = tuple(f"{name}." for name in roles.ignored)
    reader = lru_cache(16_384)(lambda name: value_reader(name, roles, name in quoted))
    for record in records:
        yield {
            name: reader(name)(value)
            for name, value in record.items()
            if not name.startswith(ignored)
        }


def value_reader(name: str, roles: Roles, quoted: bool = False) -> Callable[[Any], Label | None]:
    """How a column's typed values become features."""
    is_name, is_class = name in roles.names, name == roles.label and roles.classifying

    def read(value: Any) -> Label | None:
        if is_missing(value):
            return None
        if is_name or (is_class and isinstance(value, bool)):
            return text(value)
        if quoted and QUOTED_NUMBER.fullmatch(str(value)):
            return float(value)
        return feature(value)

    return read
