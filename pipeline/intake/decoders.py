"""Turns a message of the user's into a record: JSON, Avro, or whatever a registry says it is."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, Protocol
from uuid import UUID

from fastavro import schemaless_reader
from fastavro.schema import fingerprint, to_parsing_canonical_form

from driftline.errors import DriftlineError, RejectedError
from driftline.kafka.codec import CONFLUENT, SINGLE_OBJECT, read_record
from driftline.kafka.dead_letters import Headers
from driftline.kafka.registry import AVRO, PROTOBUF, Registered, Registry, SchemaId
from driftline.reading.avro import load_avro, parse_avro
from driftline.reading.envelopes import NO_VALUE
from driftline.reading.json_text import parse_json

Record = dict[str, Any]
Reader = Callable[[bytes | None, bytes], Record]
"""Takes what follows the schema's id if that is in a header, and the value without any id."""

ID_HEADER, KEY_ID_HEADER = "__value_schema_id", "__key_schema_id"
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
            schema = load_avro(Path(path))
            self._read = _avro_reader(Registered(AVRO, json.dumps(schema), []), path)
        except Exception as error:  # fastavro has no base class for what a bad schema raises.
            raise DriftlineError(f"Cannot use the Avro schema {path}: {error}") from None
        crc = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
        self._prefix = SINGLE_OBJECT + bytes.fromhex(crc)

    def decode(self, value: bytes, headers: Headers) -> Record:
        return self._read(None, value.removeprefix(self._prefix))


class RegistryDecoder:
    """Reads each message with the schema that wrote it, so that versions can share a topic."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._readers: dict[bytes, Reader] = {}

    def decode(self, value: bytes, headers: Headers) -> Record:
        # Not Confluent's deserializer: it refuses a value of under 6 bytes whose id is in a header.
        header = dict(headers).get(ID_HEADER) if headers else None
        length = ID_BYTES.get((start := header or value)[:1], 0)
        if (tag := start[:length]) not in self._readers:
            self._readers[tag] = self._reader(_schema_id(tag))
        if header:
            return self._readers[tag](header[length:], value)
        return self._readers[tag](None, value[length:])

    def _reader(self, id: SchemaId) -> Reader:
        schema = self._registry.schema(id)
        try:
            if schema.type == AVRO:
                return _avro_reader(schema, f"schema {id}")
            if schema.type == PROTOBUF:
                return _protobuf_reader(schema, f"schema {id}")
        except RejectedError as error:
            return partial(_refuse, f"Schema {id} cannot be used. {error}")
        return lambda _, body: JsonDecoder().decode(body, [])


def decode_key(key: bytes | None, headers: Headers, decoder: Decoder) -> Record:
    """The fields of a message's key, which is JSON or in its value's format. Else none."""
    renamed: Headers = [(ID_HEADER, tag) for name, tag in headers if name == KEY_ID_HEADER]
    for attempt in (JsonDecoder(), decoder) if key else ():
        with suppress(RejectedError):
            record = attempt.decode(key or b"", renamed)
            fields = record["payload"] if record.keys() == NO_VALUE.keys() else record
            return fields if isinstance(fields, dict) else {}
    return {}


def _avro_reader(schema: Registered, title: str) -> Reader:
    parsed = parse_avro(schema.text, [text for _, text in schema.references])
    return lambda _, body: _record(read_record(BytesIO(body), parsed, title)["value"])


def _protobuf_reader(schema: Registered, title: str) -> Reader:
    from driftline.reading.protobuf import ProtobufReader  # Slow to import, and seldom needed.
    from driftline.reading.protobuf_schemas import parse_protobuf

    reader = ProtobufReader(parse_protobuf(schema.text, schema.references), title)

    def read(in_header: bytes | None, body: bytes) -> Record:
        indexes = _message_indexes(buffer := BytesIO(body if in_header is None else in_header))
        return reader.read(indexes, buffer.read() if in_header is None else body)

    return read


def _message_indexes(buffer: BytesIO) -> tuple[int, ...]:
    """Their count and then each, as zigzag varints like Avro's. A count of 0 stands for [0]."""
    try:
        count: Any = schemaless_reader(buffer, "long", None)
        indexes: Any = tuple(schemaless_reader(buffer, "long", None) for _ in range(count))
    except (EOFError, IndexError, OverflowError):
        raise RejectedError("The schema's id is not followed by a message's indexes.") from None
    return indexes or (0,)


def _refuse(reason: str, *_: Any) -> Record:
    raise RejectedError(reason)


def _schema_id(tag: bytes) -> SchemaId:
    if len(tag) != ID_BYTES.get(tag[:1]):
        raise RejectedError(
            f"The value has no schema id, in a prefix or in the header {ID_HEADER}. "
            'For JSON, set source_format or labels_format to "json".'
        )
    return UUID(bytes=tag[1:]) if tag.startswith(GUID) else int.from_bytes(tag[1:])


def _record(decoded: Any) -> Record:
    if decoded is None:
        return NO_VALUE
    if not isinstance(decoded, dict):
        raise RejectedError(f"The value is one {type(decoded).__name__}, not a record of fields.")
    return decoded
