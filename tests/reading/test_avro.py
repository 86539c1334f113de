import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from io import BytesIO

import fastavro
import pytest

from driftline.errors import RejectedError
from driftline.reading.avro import parse_avro, read_avro_file
from tests.intake.topics import record

NOON = datetime(2024, 1, 31, 12, 0, 0, 123_456, UTC)
NANOS = 1_706_702_400_123_456_789
PAIR = record("Pair", scale="int", value="bytes")
CASES = [
    ("long", {"logicalType": "timestamp-nanos"}, NANOS, NOON),
    ("long", {"logicalType": "local-timestamp-nanos"}, NANOS, NOON.replace(tzinfo=None)),
    ("long", {"logicalType": "timestamp-millis"}, 2**63 - 1, None),
    ("int", {"logicalType": "date"}, 2**31 - 1, None),
    ("int", {"logicalType": "time-millis"}, -1, None),
    ("int", {"logicalType": "time-millis"}, 0, time(0)),
    ("string", {"logicalType": "uuid"}, "none", None),
    ("long", {"logicalType": "unheard-of"}, 7, 7),
    ("bytes", {"logicalType": "decimal", "scale": 2}, b"\xff", Decimal("-0.01")),
    ("int", {"connect.name": "io.debezium.time.Date"}, 19_753, date(2024, 1, 31)),
    ("long", {"connect.name": "io.debezium.time.MicroTimestamp"}, NANOS // 1000, NOON),
    (
        "long",
        {"connect.name": "io.debezium.time.MicroTime"},
        25 * 3600 * 10**6,
        timedelta(hours=25),
    ),
    (
        PAIR,
        {"connect.name": "io.debezium.data.VariableScaleDecimal"},
        {"scale": 1, "value": b"\x0f"},
        Decimal("1.5"),
    ),
]


@pytest.mark.parametrize(("base", "meaning", "written", "read"), CASES)
def test_a_logical_value_is_read_or_else_is_missing(base, meaning, written, read):
    base = base if isinstance(base, dict) else {"type": base}
    plain, schema = (record("R", x=type, y="int") for type in (base, base | meaning))
    schema["fields"][1]["default"] = None  # Java accepts a default of the wrong type.
    text = json.dumps(schema)
    fastavro.schemaless_writer(message := BytesIO(), plain, {"x": written, "y": 1})
    body = message.getvalue()
    value = fastavro.schemaless_reader(BytesIO(body), parse_avro(text))["value"]
    assert value == {"x": read, "y": 1}

    header = {"magic": b"Obj\1", "meta": {"avro.schema": text.encode()}, "sync": bytes(16)}
    fastavro.schemaless_writer(file := BytesIO(), fastavro.read.HEADER_SCHEMA, header)
    block = bytes([2, 2 * len(body)]) + body + bytes(16)
    assert list(read_avro_file(BytesIO(file.getvalue() + block))) == [value]


@pytest.mark.parametrize(
    "text", ["", "7", '"Unknown"', '{"type": "record"}', "[" * 100_000], ids=len
)
def test_any_bad_schema_is_a_refusal(text):
    with pytest.raises(RejectedError, match="not valid Avro"):
        parse_avro(text)
