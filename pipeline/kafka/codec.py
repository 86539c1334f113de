"""Driftline's own records as Avro: in single-object encoding, or with Confluent's prefix."""

import json
from functools import cached_property
from importlib.resources import files
from io import BytesIO
from threading import Event
from typing import Any

from fastavro import parse_schema, schemaless_reader, schemaless_writer, validate
from fastavro.schema import fingerprint, to_parsing_canonical_form

from driftline.errors import RejectedError
from driftline.kafka.connect_json import ConnectJson
from driftline.kafka.topics import ALARMS, METRICS, PREDICTIONS, ROWS, topic_name
from driftline.reading.avro import parse_avro
from driftline.settings.kafka import KafkaSettings

SCHEMA_FILES = {
    ROWS: "row.avsc",
    PREDICTIONS: "prediction.avsc",
    METRICS: "metrics.avsc",
    ALARMS: "alarm.avsc",
}
ADDED_FIELDS = {
    PREDICTIONS: ["time", "flagged", "reasons", "kept", "series", "forecast_time"],
    METRICS: [
        "columns",
        "respelt_labels",
        "repeated",
        "wrong_times",
        "seasonal_mae",
        "flagged",
        "curve",
        "importance",
        "early",
        "stalled",
        "time",
    ],
    ALARMS: ["series"],
}
"""Records that release 0.1.0 wrote lack these, and are still read."""
SINGLE_OBJECT, CONFLUENT = b"\xc3\x01", b"\x00"


class Codec:
    """The values of one kind of topic. A record is a dict, such as `vars(row)`."""

    def __init__(
        self,
        kafka: KafkaSettings,
        kind: str,
        stop: Event | None = None,
        predicts_numbers: bool = False,
    ) -> None:
        """During a registry's outage its calls block, until that ends or `stop` is set."""
        self._stop = stop
        self._kafka, self._kind, self.title = kafka, kind, SCHEMA_FILES[kind]
        self._text = files("driftline.schemas").joinpath(self.title).read_text("utf-8")
        self._schema: Any = parse_schema(json.loads(self._text))
        self._single_object = _single_object(self._schema)
        older, added = json.loads(self._text), ADDED_FIELDS.get(kind, ())
        for record in (older, *(f["type"] for f in older["fields"] if "fields" in f["type"])):
            record["fields"] = [field for field in record["fields"] if field["name"] not in added]
        self.is_json = kind != ROWS and kafka.output_format == "json"
        """Whether it writes JSON. It reads outputs in either format."""
        self.keeps_keys = kafka.output_key == "source"
        self._predicts_numbers = predicts_numbers
        self._known_fields = _fields(older) + _fields(self._schema)
        self._writers = {_single_object(s): s for s in (parse_schema(older), self._schema)}

    def encode(self, record: dict[str, Any]) -> bytes:
        if self.is_json:
            return self.connect.encode(record)
        buffer = BytesIO()
        buffer.write(self.prefix)
        schemaless_writer(buffer, self._schema, record)
        return buffer.getvalue()

    def decode(self, value: bytes | None) -> dict[str, Any]:
        """Raises RejectedError for anything but exactly one record."""
        if value and value.startswith(b"{") and self._kind != ROWS:
            return self._decode_json(value)
        schema = self._writer(prefix := value and prefix_of(value))
        return read_record(BytesIO((value or b"")[len(prefix or b"") :]), schema, self.title)

    def fields_of(self, prefix: bytes | None) -> list[int]:
        """The fields that a value with this prefix holds, as their places in our own schema."""
        ours = [field["name"] for field in self._schema["fields"]]
        return [ours.index(field["name"]) for field in self._writer(prefix)["fields"]]

    @cached_property
    def connect(self) -> ConnectJson:
        return ConnectJson(json.loads(self._text), self._predicts_numbers)

    def _decode_json(self, value: bytes) -> dict[str, Any]:
        try:
            validate(record := self.connect.decode(value), self._schema)
        except Exception:  # Whatever the bytes lead into.
            raise RejectedError(misfit(self.title)) from None
        return record

    def _writer(self, prefix: bytes | None) -> Any:
        if prefix is None:
            raise RejectedError("The message is a tombstone: it has no value.")
        return self._writers.get(prefix) or self._find_writer(prefix)

    @cached_property
    def _registry(self) -> Any:
        from driftline.kafka.registry import Registry  # Slow to import, and most runs have none.

        return Registry(self._kafka, self._stop)

    @cached_property
    def prefix(self) -> bytes:
        if not self._kafka.schema_registry:
            return self._single_object
        subject = f"{topic_name(self._kafka, self._kind)}-value"
        return CONFLUENT + self._registry.register(subject, self._text).to_bytes(4)

    def _find_writer(self, prefix: bytes) -> Any:
        if prefix.startswith(SINGLE_OBJECT) and len(prefix) == 10:
            raise RejectedError(
                f"Unknown schema fingerprint {prefix[2:].hex()}. Write with {self.title}, "
                f"whose fingerprint is {self._single_object[2:].hex()}."
            )
        if not prefix.startswith(CONFLUENT) or len(prefix) != 5:
            raise RejectedError(
                "The value is not Avro in single-object encoding or with Confluent's prefix."
            )
        if not self._kafka.schema_registry:
            raise RejectedError("The value has Confluent's prefix, but schema_registry is not set.")
        number = int.from_bytes(prefix[1:])
        writer = parse_avro(self._registry.schema(number).text)["fields"][0]["type"]
        # Only known field types are read: an array of nulls can claim any length in a few bytes.
        theirs, ours = _fields(writer), self._known_fields
        if not theirs or any(field not in ours or theirs.count(field) > 1 for field in theirs):
            raise RejectedError(f"Schema {number} is not {self.title}, or some of its fields.")
        self._writers[prefix] = parse_schema(json.loads(to_parsing_canonical_form(writer)))
        return self._writers[prefix]


def read_record(buffer: BytesIO, schema: Any, title: str) -> Any:
    """The rest of a buffer, which must be exactly one record of the schema."""
    try:
        record = schemaless_reader(buffer, schema, None)
    except Exception:  # fastavro raises whatever the bytes lead it into.
        raise RejectedError(misfit(title)) from None
    if trailing := len(buffer.read()):
        raise RejectedError(misfit(title, trailing))
    return record


def misfit(title: str, trailing: int = 0) -> str:
    """Why a value is not one record of the schema with this title."""
    if trailing:
        return f"The value does not fit {title}: it has {trailing} trailing bytes."
    return f"The value is cut short or does not fit {title}."


def prefix_of(value: bytes) -> bytes:
    """The start of a value, which names the schema that wrote it."""
    return value[: 5 if value[0] == CONFLUENT[0] else 10]


def _single_object(schema: Any) -> bytes:
    crc = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
    return SINGLE_OBJECT + bytes.fromhex(crc)


def _fields(schema: Any) -> list[Any]:
    canonical = json.loads(to_parsing_canonical_form(schema))
    return canonical.get("fields", []) if isinstance(canonical, dict) else []
