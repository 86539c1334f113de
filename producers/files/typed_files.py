"""Avro and JSON lines: files whose values carry their types, and may be nested."""

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.producers.files.compressed import about_how_many_lines, open_bytes, open_text
from driftline.producers.files.json_array import array_items
from driftline.producers.files.text_lines import open_lines
from driftline.producers.table import SAMPLE_ROWS, Roles, Table, count, in_chunks
from driftline.reading.envelopes import NO_VALUE
from driftline.reading.flatten import feature, leaves, text
from driftline.reading.json_text import parse_json
from driftline.reading.kept import copies
from driftline.reading.kinds import CATEGORICAL, marked
from driftline.records import Value, is_missing
lazy from driftline.reading.avro import read_avro_file

Records = Iterator[dict[str, Any]]


def read_avro(path: Path) -> Table:
    def records() -> Iterator[Any]:
        with open_bytes(path) as file:
            try:
                yield from read_avro_file(file)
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
    if value is None:
        return NO_VALUE
    if not isinstance(value, dict):
        raise DriftlineError(
            f"{where} is {value!r:.60}. Each must be one record with named fields."
        )
    return value


def nested_table(
    records: Records, total: int | None, format: str, categories: Collection[str] = ()
) -> Table:
    first, read = list(islice(records, SAMPLE_ROWS)), dict[str, Any](format=format)
    if not (sample := list(map(leaves, first))):
        raise DriftlineError("It has no rows.")
    found = dict.fromkeys(chain.from_iterable(sample))
    # A null record is no column, and one that few rows have must not become the last, the label.
    parents = {name.rpartition(".")[0] for name in found}
    columns = [name for name in found if name not in parents or _has_values(name, sample)]
    if last := next((name for name in reversed(sample[0]) if name in columns), None):
        columns.sort(key=last.__eq__)

    def rest() -> Records:
        for record in records:
            if record is NO_VALUE:
                count(read, "tombstones")
            else:
                yield leaves(record)

    def chunks(roles: Roles) -> Iterator[Cells]:
        return typed_chunks(chain(sample, rest()), roles, categories)

    return Table(columns, chunks, total, read, lambda: chain(first, records))


def _has_values(name: str, sample: list[dict[str, Any]]) -> bool:
    return any(record.get(name) is not None for record in sample)


def typed_chunks(records: Records, roles: Roles, categories: Collection[str]) -> Iterator[Cells]:
    ignored = tuple(f"{name}." for name in roles.ignored)
    reader = lru_cache(16_384)(lambda name: value_reader(name, roles, name in categories))
    return in_chunks(
        {name: reader(name)(v) for name, v in record.items() if not name.startswith(ignored)}
        | (copies(record, roles.kept) if roles.kept else {})
        for record in records
    )


def value_reader(name: str, roles: Roles, is_category: bool) -> Callable[[Any], Value]:
    """How a column's typed values become cells. `is_category` is what the file declares."""
    if name in roles.names:
        return lambda value: None if is_missing(value) else text(value)
    if is_category and name != roles.label and name not in roles.told:
        return lambda value: marked(value, CATEGORICAL)
    if name == roles.label and roles.classifying:
        return lambda value: text(value) if isinstance(value, bool) else _cell(value)
    return _cell


def _cell(value: Any) -> Value:
    if type(value) is float and value == value:
        return value
    return None if is_missing(value) else feature(value)
