"""Turns a message of the user's into a record: JSON, or Avro with a registry or an .avsc file."""

from io import BytesIO
from typing import Any, Protocol
from uuid import UUID

from fastavro import parse_schema
from fastavro.schema import fingerprint, load_schema, to_parsing_canonical_form

from driftline.errors import DriftlineError, RejectedError
from driftline.kafka.codec import CONFLUENT, SINGLE_OBJECT, read_record
from driftline.kafka.dead_letters import Headers
from driftline.kafka.registry import Registry, SchemaId
from driftline.reading.json_text import parse_json

Record = dict[str, Any]

ID_HEADER = "__value_schema_id"
GUID = b"\x01"
ID_BYTES = {CONFLUENT: 5, GUID: 17}
"""The length of a schema's id, by its first byte."""


class Decoder(Protocol):
    def decode(self, value: bytes, headers: Headers) -> Record:
        """Raises RejectedError for anything but exactly one record."""


class JsonDecoder:
    def decode(self, value: bytes, headers: Headers) -> Record:
        # Confluent's JSON Schema serializer puts a schema's id first, which JSON does not need.
        body = value[ID_BYTES.get(value[:1], 0) :]
        try:
            return _record(parse_json(body))
        except (ValueError, RecursionError) as error:
            raise RejectedError(
                f"The value is not JSON: {error}. For Avro, give a schema registry or an .avsc."
            ) from None


class SchemaFileDecoder:
    """Bare Avro, or Avro in single-object encoding."""

    def __init__(self, path: str) -> None:
        try:
            self._reader = AvroReader(load_schema(path), path)
        except Exception as error:  # fastavro has no base class for what a bad schema raises.
            raise DriftlineError(f"Cannot use the Avro schema {path}: {error}") from None
        crc = fingerprint(to_parsing_canonical_form(self._reader.schema), "CRC-64-AVRO")
        self._prefix = SINGLE_OBJECT + bytes.fromhex(crc)

    def decode(self, value: bytes, headers: Headers) -> Record:
        return self._reader.read(value.removeprefix(self._prefix))


class RegistryDecoder:
    """Reads each message with the schema that wrote it, so that versions can share a topic."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._readers: dict[bytes, AvroReader] = {}

    def decode(self, value: bytes, headers: Headers) -> Record:
        # Not Confluent's deserializer: it refuses a value of under 6 bytes whose id is in a header.
        if not (tag := dict(headers).get(ID_HEADER)):
            length = ID_BYTES.get(value[:1], 0)
            tag, value = value[:length], value[length:]
        if tag not in self._readers:
            id = _schema_id(tag)
            self._readers[tag] = AvroReader(self._registry.schema(id), f"schema {id}")
        return self._readers[tag].read(value)


class AvroReader:
    def __init__(self, schema: Any, title: str) -> None:
        named: dict[str, Any] = {}
        self.schema, self._title = parse_schema(schema, named), title
        # fastavro would build such an array at any length that a few bytes claim.
        if any(_has_weightless_array(part, named) for part in (self.schema, *named.values())):
            raise RejectedError(f"An array in {title} has items that take no bytes.")

    def read(self, body: bytes) -> Record:
        return _record(read_record(BytesIO(body), self.schema, self._title))


def _schema_id(tag: bytes) -> SchemaId:
    if len(tag) != ID_BYTES.get(tag[:1]):
        raise RejectedError(
            f"The value has no schema id, in a prefix or in the header {ID_HEADER}. "
            'For JSON, set source_format or labels_format to "json".'
        )
    return UUID(bytes=tag[1:]) if tag.startswith(GUID) else int.from_bytes(tag[1:])


def _record(decoded: Any) -> Record:
    if not isinstance(decoded, dict):
        raise RejectedError(f"The value is one {type(decoded).__name__}, not a record of fields.")
    return decoded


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
