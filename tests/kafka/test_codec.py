from contextlib import suppress
from dataclasses import asdict, fields
from io import BytesIO

import pytest
from fastavro import schemaless_writer
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.errors import RejectedError
from driftline.kafka.codec import Codec
from driftline.kafka.topics import partition_of
from driftline.records import Alarm, Metrics, Prediction, Row
from driftline.settings.kafka import KafkaSettings
from tests.report.made import metrics
from tests.worker.outside import decode, encode, schema

CODEC = Codec(KafkaSettings(), "rows")
VALUES = st.none() | st.floats(allow_nan=False) | st.text(max_size=5)
ROWS = st.builds(
    Row,
    id=st.none() | st.text(),
    features=st.none() | st.dictionaries(st.text(max_size=5), VALUES, max_size=5),
    label=VALUES,
    time=st.none() | st.integers(-(2**63), 2**63 - 1),
)
seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("kind", "record"),
    [("rows", Row), ("predictions", Prediction), ("metrics", Metrics), ("alarms", Alarm)],
)
def test_each_schema_has_its_records_fields_in_order(kind, record):
    assert [f.name for f in schema(kind)[0].fields] == [f.name for f in fields(record)]


@seeded
@given(ROWS)
def test_apache_avro_and_the_codec_read_each_other(row):
    assert decode(CODEC.encode(vars(row)), "rows") == asdict(row)
    assert Row(**CODEC.decode(encode(vars(row)))) == row


@seeded
@given(ROWS, st.integers(0, 40), st.binary(max_size=12))
def test_spoiled_bytes_give_a_row_or_a_reason(row, at, junk):
    value = CODEC.encode(vars(row))
    with suppress(RejectedError):
        assert CODEC.decode(value[:at] + junk + value[at + 1 :]).keys() == vars(row).keys()


def test_keys_go_where_javas_clients_put_them():
    from aiokafka.partitioner import DefaultPartitioner

    for key in (b"", b"a", b"default", "größe".encode(), bytes(range(256))):
        assert partition_of(key, 7) == DefaultPartitioner()(key, list(range(7)), [])


def test_metrics_that_the_last_release_wrote_are_still_read():
    codec, record = Codec(KafkaSettings(), "metrics"), metrics("s", 0)
    prefix = b"\xc3\x01" + bytes.fromhex("b488bbd3bcad08a5")  # Of the released schema.
    schemaless_writer(released := BytesIO(), codec._writer(prefix), record)
    found = codec.decode(prefix + released.getvalue())
    assert found["row"] == record["row"] and found["confusion"] == record["confusion"]
    assert "columns" not in found and "seasonal_mae" not in found["so_far"]
