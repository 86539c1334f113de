import json
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from random import Random

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
)
from google.protobuf.json_format import ParseDict

from driftline.errors import RejectedError
from driftline.intake.decoders import RegistryDecoder
from driftline.kafka.registry import Registry
from driftline.kafka.topics import DEAD_LETTERS
from driftline.settings.kafka import KafkaSettings
from tests.intake.protobuf import PROTO3, message_class, protobuf_writer
from tests.intake.topics import Output, Rows, Topic, intake, record

CARD = PROTO3 + "package cards; message Card { string country = 1; }"
PAYMENT = """
    syntax = "proto3";
    package shop;
    import "card.proto";
    import "confluent/type/decimal.proto";
    import "google/protobuf/duration.proto";
    import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    import "google/type/date.proto";
    import "google/type/money.proto";
    import "google/type/timeofday.proto";
    message Unused {}
    message Events {
      message Other { string text = 1; }
      message Payment {
        enum Channel { WEB = 0; TILL = 1; }
        int64 id = 1;
        bool is_new = 2;
        optional double score = 3;
        Channel channel = 4;
        cards.Card card = 5;
        map<string, int32> counts = 6;
        repeated Channel earlier = 7;
        oneof payer { string email = 8; int32 account = 9; }
        google.protobuf.Timestamp at = 10;
        google.protobuf.Duration took = 11;
        google.protobuf.Int32Value tries = 12;
        google.protobuf.Struct extra = 13;
        google.type.Date due = 14;
        google.type.Money price = 15;
        confluent.type.Decimal fee = 16;
        google.type.TimeOfDay opens = 17;
      }
    }
"""
EXTRA = {"a": [1.5, None, {"b": False}], "c": ""}
AS_JSON = {
    "id": str(2**63 - 1),
    "is_new": True,
    "score": 0,
    "channel": "TILL",
    "card": {"country": "NZ"},
    "counts": {"z": 1, "a": 0},
    "earlier": ["WEB", 7],
    "account": 0,
    "at": "2024-01-31T10:00:00.250Z",
    "took": "-1.5s",
    "tries": 0,
    "extra": EXTRA,
    "due": {"year": 2024, "month": 2, "day": 29},
    "price": {"currency_code": "EUR", "units": -3, "nanos": -250_000_000},
    "fee": {"value": "QJI=", "scale": 2},
    "opens": {"hours": 9, "minutes": 30},
}
READ = AS_JSON | {
    "id": 2**63 - 1,
    "earlier": ["WEB", "UNKNOWN_7"],
    "email": None,
    "at": datetime(2024, 1, 31, 10, 0, 0, 250_000, UTC),
    "took": timedelta(seconds=-1.5),
    "due": date(2024, 2, 29),
    "price": {"amount": Decimal("-3.25"), "currency_code": "EUR"},
    "fee": Decimal("165.30"),
    "opens": time(9, 30),
}
DEFAULTS = {"id": 0, "is_new": False, "channel": "WEB", "counts": {}, "earlier": []}
EMPTY = dict.fromkeys(READ) | DEFAULTS


@pytest.fixture(scope="module")
def payment():
    return message_class("shop.Events.Payment", PAYMENT, {"card.proto": CARD})


@pytest.fixture(scope="module")
def write(registry_url, payment):
    return protobuf_writer(registry_url, "protobuf", payment)


@pytest.fixture(scope="module")
def decoder(registry_url):
    return RegistryDecoder(Registry(KafkaSettings(schema_registry=registry_url)))


def register(url, subject, text, references=()):
    schema = Schema(text, "PROTOBUF", list(references))
    return b"\0" + SchemaRegistryClient({"url": url}).register_schema(subject, schema).to_bytes(4)


def test_what_confluents_serializer_writes_is_read_as_plain_values(decoder, payment, write):
    read = decoder.decode(write(ParseDict(AS_JSON, payment())), [])
    assert read == READ
    assert list(read["counts"]) == ["a", "z"]


def test_a_default_is_a_value_and_what_is_unset_is_missing(decoder, payment, write):
    assert decoder.decode(write(payment()), []) == EMPTY


def test_a_time_out_of_range_is_missing(decoder, payment, write):
    assert decoder.decode(write(payment(at={"seconds": 2**62}, due={"month": 13})), []) == EMPTY


def test_the_id_and_the_indexes_may_be_in_a_header(decoder, payment, write):
    tag, full = write(payment()), ParseDict(AS_JSON, payment())
    assert decoder.decode(b"", [("__value_schema_id", tag)]) == EMPTY
    assert decoder.decode(full.SerializeToString(), [("__value_schema_id", tag)]) == READ


def test_a_registry_may_give_the_text_of_the_proto_files(registry_url, decoder, payment):
    register(registry_url, "card-text", CARD)
    tag = register(registry_url, "text", PAYMENT, [SchemaReference("card.proto", "card-text", 1)])
    body = ParseDict(AS_JSON, payment()).SerializeToString()
    assert decoder.decode(tag + b"\4\2\2" + body, []) == READ
    assert decoder.decode(tag + b"\0", []) == {}


def test_a_schema_that_cannot_be_compiled_refuses_only_its_records(registry_url, decoder):
    tag = register(registry_url, "broken", PROTO3 + "message A { int32 a = 1; int32 b = 1; }")
    with pytest.raises(RejectedError, match=r"not valid Protobuf.*already been used"):
        decoder.decode(tag + b"\0", [])


def test_a_topic_goes_on_through_any_mix_of_schemas(kafka, registry_url, payment, write):
    kafka, topic = replace(kafka, schema_registry=registry_url), Topic(kafka, f"{kafka.name}-mix")
    client = SchemaRegistryClient({"url": registry_url})
    paid = record("mix.Paid", id="long", at={"type": "long", "logicalType": "timestamp-nanos"})
    client.register_schema("mix-paid", Schema(json.dumps(paid), "AVRO"))
    union = Schema('["mix.Paid"]', "AVRO", [SchemaReference("mix.Paid", "mix-paid", 1)])
    topic.send(b"\0" + client.register_schema("mix", union).to_bytes(4) + b"\0\2\0")
    topic.send(register(registry_url, "unknown-type", PROTO3 + "message A { B b = 1; }") + b"\0")
    topic.send(write(payment(id=2**63 - 1, score=0)))
    topic.send(b"\10\3", headers={"__value_schema_id": write(payment())})
    topic.flush()
    with intake(kafka, source_topic=topic.name, id="id", label="channel"):
        rows, letters = Rows(kafka).through("3"), Output(kafka, DEAD_LETTERS).at_least(1)
    defaults = {"is_new": 0, "earlier.length": 0}
    assert [(row["id"], row["features"], row["label"]) for row in rows] == [
        ("1", {"at": "1970-01-01T00:00:00+00:00"}, None),
        (str(2**63 - 1), defaults | {"score": 0}, "WEB"),
        ("3", defaults, "WEB"),
    ]
    assert [dict(letter.headers())["offset"] for letter in letters] == [b"1"]


def test_damaged_values_give_a_record_or_a_refusal(decoder, payment, write):
    whole, random = write(ParseDict(AS_JSON, payment())), Random(0)
    for value in (whole[:5], whole[:5] + b"\2\12", whole[:-1]):
        with pytest.raises(RejectedError):
            decoder.decode(value, [])
    for _ in range(1000):
        at, noise = random.randrange(5, len(whole)), random.randbytes(random.randint(1, 4))
        with suppress(RejectedError):
            assert isinstance(decoder.decode(whole[:at] + noise + whole[at + 1 :], []), dict)
