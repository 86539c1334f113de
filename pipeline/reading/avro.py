"""Users' Avro, whose schemas Java accepts even where fastavro does not."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import fastavro
from fastavro.read import HEADER_SCHEMA, LOGICAL_READERS
from fastavro.schema import load_schema

from driftline.errors import RejectedError
from driftline.reading.json_text import parse_json
from driftline.reading.logical_types import converter

OURS = "driftline"
"""Stands in for every logical type, since fastavro's own fail a whole record for one value."""
MOST_BLOCK_BYTES = 256 * 2**20

_converter = lru_cache(1024)(converter)


def _read_logical(value: Any, schema: Any, _reader_schema: Any) -> Any:
    return convert(value) if (convert := _converter(*schema[OURS])) else value


for _base in ("int", "long", "double", "bytes", "fixed", "string", "record"):
    LOGICAL_READERS[f"{_base}-{OURS}"] = _read_logical


def parse_avro(text: str, references: Iterable[str] = ()) -> Any:
    """The schema of a record whose one field, `value`, has this schema. Their bytes are the same.

    Only a record can carry named types, which a union of references needs.
    """
    named: dict[str, Any] = {}
    try:
        for reference in references:
            fastavro.parse_schema(_lenient(parse_json(reference)), named)
        field = {"name": "value", "type": _lenient(parse_json(text))}
        schema = fastavro.parse_schema({"type": "record", "name": OURS, "fields": [field]}, named)
        is_unbounded = any(_has_weightless_array(part, named) for part in named.values())
    except Exception as error:  # fastavro has no base class for what a bad schema raises.
        raise RejectedError(f"The schema is not valid Avro: {error!r:.200}") from None
    if is_unbounded:  # fastavro would build such an array at any length that a few bytes claim.
        raise RejectedError("An array in the schema has items that take no bytes.")
    return schema


def load_avro(path: Path) -> Any:
    """An .avsc file, with the types that it names and that are in NAME.avsc beside it."""

    def load(name: str) -> Any:
        file = path if name == path.name else path.with_name(f"{name}.avsc")
        return _lenient(parse_json(file.read_bytes()))

    return load_schema(path.name, repo=SimpleNamespace(load=load), _write_hint=False)  # type: ignore[arg-type]


def read_avro_file(file: IO[bytes]) -> Iterator[Any]:
    """The values of a container file. Damaged bytes raise nearly anything."""

    def read(size: int) -> bytes:
        if not 0 <= size <= MOST_BLOCK_BYTES:  # fastavro asks for whatever size the file claims.
            raise ValueError(f"it is damaged, or has a block of over {MOST_BLOCK_BYTES:,} bytes")
        return start.read(size) or file.read(size)

    # fastavro takes the writer's schema only from the header, so it is shown another header.
    start, source = BytesIO(), SimpleNamespace(read=read)
    header: Any = fastavro.schemaless_reader(source, HEADER_SCHEMA, None)  # type: ignore[arg-type]
    parse_avro(text := header["meta"]["avro.schema"].decode())
    header["meta"]["avro.schema"] = json.dumps(_lenient(parse_json(text))).encode()
    fastavro.schemaless_writer(start, HEADER_SCHEMA, header)
    start.seek(0)
    return fastavro.reader(source)  # type: ignore[arg-type]


def _lenient(schema: Any) -> Any:
    """Without defaults, which reading does not use, and with our own logical types."""
    if isinstance(schema, list):
        return [_lenient(part) for part in schema]
    if not isinstance(schema, dict) or schema.get("logicalType") == OURS:
        return schema
    kept = {key: value for key, value in schema.items() if key not in ("default", "logicalType")}
    kept |= {key: _lenient(kept[key]) for key in ("type", "items", "values") if key in kept}
    if "fields" in kept:
        kept["fields"] = [{"name": f["name"], "type": _lenient(f["type"])} for f in kept["fields"]]
    for name in (schema.get("logicalType"), schema.get("connect.name")):
        if _converter(*(meaning := (str(name), str(schema.get("scale", 0))))):
            return kept | {"logicalType": OURS, OURS: meaning}
    return kept


def _has_weightless_array(schema: Any, named: dict[str, Any]) -> bool:
    match schema:
        case {"type": "array", "items": items} if _is_weightless(items, named, frozenset()):
            return True
        case {"type": "array", "items": inner} | {"type": "map", "values": inner}:
            return _has_weightless_array(inner, named)
        case {"type": "record" | "error", "fields": fields}:
            return any(_has_weightless_array(field["type"], named) for field in fields)
        case [*branches]:
            return any(_has_weightless_array(branch, named) for branch in branches)
    return False


def _is_weightless(schema: Any, named: dict[str, Any], inside: frozenset[str]) -> bool:
    match named.get(schema, schema) if isinstance(schema, str) else schema:
        case "null" | {"type": "null"} | {"type": "fixed", "size": 0}:
            return True
        case {"type": "record" | "error", "name": name, "fields": fields} if name not in inside:
            return all(_is_weightless(field["type"], named, inside | {name}) for field in fields)
    return False
