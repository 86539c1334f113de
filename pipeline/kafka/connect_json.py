"""Outputs as JSON with a schema and a payload, as Kafka Connect's JsonConverter reads them.

A JDBC sink takes only a flat record of plain types. So a nested record's fields get its name as a
prefix, and a map or a list goes as a string of JSON. The columns follow from the Avro schema.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

Record = dict[str, Any]

TYPES = {"string": "string", "long": "int64", "double": "double", "boolean": "boolean"}
TIMES = ("time", "forecast_time")
TIMESTAMP = {"name": "org.apache.kafka.connect.data.Timestamp", "version": 1}

_encode = msgspec.json.encode


class _Column(NamedTuple):
    name: str
    outer: str | None
    """The nested record that it lies in."""
    field: str
    type: str | None
    """None for JSON in a string."""


class ConnectJson:
    def __init__(self, avro: Record, predicts_numbers: bool) -> None:
        self._name = f"{avro['namespace']}.{avro['name']}"
        self._columns = list(_columns(avro, None, "double" if predicts_numbers else "string"))
        self._head = lru_cache(256)(self._start)

    def encode(
        self, record: Record, numbers: Record | None = None, texts: Record | None = None
    ) -> bytes:
        """`numbers` and `texts` are further columns."""
        payload, numbers, texts = {}, numbers or {}, texts or {}
        for name, outer, field, kind in self._columns:
            value = (record[outer] if outer else record)[field]
            payload[name] = value if kind else _encode(value).decode()
        return self._head(tuple(numbers), tuple(texts)) + _encode(payload | numbers | texts) + b"}"

    def decode(self, value: bytes) -> Record:
        """As the Avro record would be read. It may raise anything for other bytes."""
        payload, record = msgspec.json.decode(value)["payload"], dict[str, Any]()
        for name, outer, field, kind in self._columns:
            if name in payload:
                found = payload[name] if kind else msgspec.json.decode(payload[name])
                (record.setdefault(outer, {}) if outer else record)[field] = found
        return record

    def _start(self, numbers: tuple[str, ...], texts: tuple[str, ...]) -> bytes:
        """A message up to its payload."""
        types = {column.name: column.type or "string" for column in self._columns}
        types |= dict.fromkeys(numbers, "double") | dict.fromkeys(texts, "string")
        fields = [
            {"field": name, "type": kind, "optional": name not in ("stream", "row")}
            | (TIMESTAMP if name in TIMES else {})
            for name, kind in types.items()
        ]
        schema = {"type": "struct", "name": self._name, "optional": False, "fields": fields}
        return b'{"schema":' + _encode(schema) + b',"payload":'


def _columns(record: Record, outer: str | None, either: str) -> Iterator[_Column]:
    """`either` is the type of a field that may be a string or a number."""
    for field in record["fields"]:
        name, kind = field["name"], field["type"]
        if isinstance(kind, list):
            kind = either if len(kind) > 2 else kind[1]
        if isinstance(kind, dict) and kind["type"] == "record":
            yield from _columns(kind, name, either)
        else:
            plain = TYPES[kind] if isinstance(kind, str) else None
            yield _Column(f"{outer}_{name}" if outer else name, outer, name, plain)
