"""Takes a table's row out of the envelopes of Kafka Connect and Debezium."""

from contextlib import suppress
from typing import Any, NamedTuple

from driftline.reading.flatten import DEEPEST
from driftline.reading.json_text import parse_json
from driftline.reading.logical_types import UNREADABLE, Converter, converter, decimal, or_missing

Record = dict[str, Any]

OPERATIONS = CREATE, SNAPSHOT, UPDATE, DELETE, TRUNCATE, MESSAGE = "c", "r", "u", "d", "t", "m"
"""Debezium's `op`."""
UPSERT, TOMBSTONE = "upsert", "tombstone"
"""An upsert is a create or an update that does not say which."""
NO_VALUE: Record = {"schema": None, "payload": None}
"""A tombstone as a record, which is how Kafka Connect can write it too."""
DEBEZIUM = {"before", "after", "op", "source", "transaction", "ts_ms", "ts_us", "ts_ns", "message"}
TELLING = {"before", "after", "source"}
"""Without its connector's name, an event has one of these, and no fields but DEBEZIUM."""


class Envelope(NamedTuple):
    prefix: str
    """Where the row lay, such as "payload.after."."""
    row: Record
    op: str | None = None
    """None if the row is no change event."""
    before: Record | None = None
    metadata: Record | None = None
    """The change event's other fields."""


class Unwrapper:
    """It knows an envelope by its whole shape, and never by the name of one field."""

    def __init__(self) -> None:
        self._schema: Any = None
        self._convert: Converter | None = None

    def unwrap(self, record: Record, op: str | None = None) -> Envelope | None:
        """None for an ordinary record. `op` is the message's header `__op`, if it has one."""
        if len(record) != 2 or "payload" not in record or "schema" not in record:
            return _change_event(record, "", op)
        schema, payload = record["schema"], record["payload"]
        if payload is None and (schema is None or _is_struct(schema)):
            return Envelope("", {}, TOMBSTONE)
        if not isinstance(payload, dict) or not (schema is None or _is_struct(schema)):
            return _change_event(record, "", op)
        if schema != self._schema:  # Every message has it, and it is nearly always the same.
            self._schema, self._convert = schema, _converter(schema, DEEPEST)
        payload = self._convert(payload) if self._convert else payload
        return _change_event(payload, "payload.", op) or Envelope("payload.", payload)


def _is_struct(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "struct" and "fields" in schema


def _change_event(record: Record, prefix: str, op: str | None) -> Envelope | None:
    if "op" in record and record["op"] in OPERATIONS and (event := _debezium(record, prefix)):
        return event
    if op or "__op" in record or "__deleted" in record:
        return _flattened(record, prefix, record.get("__op", op))
    return None


def _debezium(record: Record, prefix: str) -> Envelope | None:
    op, source, after = record["op"], record.get("source"), record.get("after")
    is_signed = isinstance(source, dict) and "connector" in source
    if is_signed and isinstance(after, str):  # MongoDB's documents.
        with suppress(ValueError, RecursionError):
            after = parse_json(after)
    fits = isinstance(after, dict) or (after is None and op in (DELETE, TRUNCATE, MESSAGE))
    if not (is_signed or (fits and record.keys() <= DEBEZIUM and record.keys() & TELLING)):
        return None
    metadata = {name: value for name, value in record.items() if name != "after"}
    before = before if isinstance(before := record.get("before"), dict) else None
    return Envelope(f"{prefix}after.", _row(after), op, before, metadata)


def _flattened(record: Record, prefix: str, op: Any) -> Envelope | None:
    """What the transformation ExtractNewRecordState leaves."""
    deleted = str(record.get("__deleted")).lower()
    if op not in OPERATIONS and deleted not in ("true", "false"):
        return None
    op = DELETE if deleted == "true" else op if op in OPERATIONS else UPSERT
    metadata = {name: value for name, value in record.items() if name.startswith("__")}
    row = {name: value for name, value in record.items() if name not in metadata}
    return Envelope(prefix, _row(row), op, None, metadata)


def _row(row: Any) -> Record:
    """One kind of decimal can be told without a schema."""
    if not isinstance(row, dict):
        return {}
    return row | {name: _variable_decimal(pair) for name, pair in row.items() if type(pair) is dict}


def _variable_decimal(pair: Record) -> Any:
    if pair.keys() == {"scale", "value"} and isinstance(pair["value"], str):
        with suppress(*UNREADABLE):
            return decimal(pair["value"], pair["scale"])
    return pair


def _converter(schema: Any, depth: int) -> Converter | None:
    """What reads the logical types inside a value of this Connect schema, if there are any."""
    if not isinstance(schema, dict) or not depth:
        return None
    scale = parameters.get("scale") if type(parameters := schema.get("parameters")) is dict else 0
    if logical := converter(schema.get("name"), scale):
        return logical
    if isinstance(fields := schema.get("fields"), list):
        readers = [(f, _converter(f, depth - 1)) for f in fields]
        typed = {str(field.get("field")): read for field, read in readers if read}
        return (lambda value: _convert_fields(value, typed)) if typed else None
    if read_item := _converter(schema.get("items"), depth - 1):
        return or_missing(lambda items: [read_item(item) for item in items])
    if read := _converter(schema.get("values"), depth - 1):  # With other keys than text, pairs.
        return or_missing(lambda pairs: {key: read(value) for key, value in dict(pairs).items()})
    return None


def _convert_fields(struct: Any, readers: dict[str, Converter]) -> Any:
    if not isinstance(struct, dict):
        return struct
    return struct | {name: read(struct[name]) for name, read in readers.items() if name in struct}
