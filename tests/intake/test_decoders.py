import json
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO
from uuid import UUID

import avro.io
import avro.schema
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.errors import DriftlineError, RejectedError
from driftline.intake.decoders import ID_HEADER, JsonDecoder, RegistryDecoder, SchemaFileDecoder
from driftline.kafka.registry import Registry
from driftline.reading.flatten import leaves
from driftline.settings.kafka import KafkaSettings
from tests.intake.topics import record

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


SCHEMA = record(
    "Event",
    id="long",
    note=["null", "string"],
    flag="boolean",
    kind={"type": "enum", "name": "Kind", "symbols": ["A", "B"]},
    amount={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
    day={"type": "int", "logicalType": "date"},
    at={"type": "long", "logicalType": "timestamp-millis"},
    parts={"type": "array", "items": record("Part", size="double")},
    counts={"type": "map", "values": "int"},
)
EVENTS = st.fixed_dictionaries(
    {
        "id": st.integers(-(2**63), 2**63 - 1),
        "note": st.none() | st.text(),
        "flag": st.booleans(),
        "kind": st.sampled_from("AB"),
        "amount": st.integers(-999_999, 999_999).map(lambda cents: Decimal(cents).scaleb(-2)),
        "day": st.dates(date(1900, 1, 1)),
        "at": st.integers(0, 2**32).map(lambda second: datetime.fromtimestamp(second, UTC)),
        "parts": st.lists(st.fixed_dictionaries({"size": st.floats(allow_nan=False)}), max_size=3),
        "counts": st.dictionaries(st.text(), st.integers(-9, 9), max_size=3),
    }
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)
APACHE_SCHEMA = avro.schema.parse(json.dumps(SCHEMA))


def apache(event):
    buffer = BytesIO()
    avro.io.DatumWriter(APACHE_SCHEMA).write(event, avro.io.BinaryEncoder(buffer))
    return buffer.getvalue()


def from_file(folder, schema):
    (path := folder / "event.avsc").write_text(json.dumps(schema))
    return SchemaFileDecoder(str(path))


def from_registry(url):
    return RegistryDecoder(Registry(KafkaSettings(schema_registry=url)))


def confluent(url, topic, schema, value, references=()):
    schema = Schema(json.dumps(schema), "AVRO", list(references))
    serializer = AvroSerializer(SchemaRegistryClient({"url": url}), schema)
    return serializer(value, SerializationContext(topic, MessageField.VALUE))


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    return from_file(tmp_path_factory.mktemp("schema"), SCHEMA)


@seeded
@given(EVENTS)
def test_what_apache_avro_writes_is_read(decoder, event):
    assert decoder.decode(apache(event), []) == event


def test_a_single_object_is_read_if_its_fingerprint_is_the_schemas(tmp_path):
    schema = record("Single", a="int")
    decoder, crc = from_file(tmp_path, schema), avro.schema.parse(json.dumps(schema)).fingerprint()
    assert decoder.decode(b"\xc3\x01" + crc + b"\2", []) == {"a": 1}
    with pytest.raises(RejectedError):
        decoder.decode(b"\xc3\x01" + bytes(8) + b"\2", [])


@seeded
@given(EVENTS, st.data())
def test_avro_that_is_cut_short_or_runs_on_is_refused(decoder, event, data):
    whole = apache(event)
    for value in (whole[: data.draw(st.integers(0, len(whole) - 1))], whole + b"\0"):
        with pytest.raises(RejectedError, match="does not fit"):
            decoder.decode(value, [])


@seeded
@given(EVENTS, st.integers(0, 60), st.binary(min_size=1, max_size=12))
def test_damaged_avro_gives_features_or_a_refusal(decoder, event, at, noise):
    whole = apache(event)
    with suppress(RejectedError):
        assert "id" in leaves(decoder.decode(whole[:at] + noise + whole[at + len(noise) :], []))


@seeded
@given(st.dictionaries(st.text(), JSON, max_size=4), st.sampled_from([b"", b"\0\0\0\0\7"]))
def test_json_is_read_with_or_without_confluents_prefix(value, prefix):
    assert (
        JsonDecoder().decode(prefix + json.dumps(value, ensure_ascii=False).encode(), []) == value
    )


@seeded
@given(st.binary() | JSON.map(lambda value: json.dumps(value).encode()))
def test_any_bytes_give_a_json_object_or_a_refusal(value):
    with suppress(RejectedError):
        assert isinstance(JsonDecoder().decode(value, []), dict)


@pytest.mark.parametrize(
    "value", [b"", b"[1]", b"{", b"[" * 100_000, b'{"x":%b}' % (b"9" * 9000)], ids=len
)
def test_json_that_is_no_usable_object_is_refused(value):
    with pytest.raises(RejectedError):
        JsonDecoder().decode(value, [])


@pytest.mark.parametrize("items", ["null", record("Empty"), record("Blank", nothing="null")])
def test_a_schema_whose_few_bytes_could_fill_the_memory_is_refused(tmp_path, items):
    with pytest.raises(DriftlineError, match="take no bytes"):
        from_file(tmp_path, record("Event", list=["null", {"type": "array", "items": items}]))


def test_a_recursive_schema_is_read_but_not_to_any_depth(tmp_path):
    decoder = from_file(tmp_path, record("Node", children={"type": "array", "items": "Node"}))
    assert decoder.decode(b"\2\0\0", []) == {"children": [{"children": []}]}
    with pytest.raises(RejectedError):
        decoder.decode(b"\2" * 400_000, [])


def test_a_missing_schema_file_is_a_clear_error(tmp_path):
    with pytest.raises(DriftlineError, match=r"absent\.avsc"):
        SchemaFileDecoder(str(tmp_path / "absent.avsc"))


def test_versions_share_a_topic(registry_url):
    old, new = {"a": 1}, {"b": "x", "a": 2.5}
    first = confluent(registry_url, "versions", record("V", a="int"), old)
    second = confluent(registry_url, "versions", record("V", b="string", a="double"), new)
    decoder = from_registry(registry_url)
    assert [decoder.decode(value, []) for value in (first, second, first)] == [old, new, old]


def test_references_are_followed(registry_url):
    client = SchemaRegistryClient({"url": registry_url})
    client.register_schema("money", Schema(json.dumps(record("shop.Money", cents="long")), "AVRO"))
    order = {"net": {"cents": 1}, "tax": {"cents": 2}}
    schema = record("shop.Order", net="shop.Money", tax="shop.Money")
    references = [SchemaReference("shop.Money", "money", 1)]
    value = confluent(registry_url, "orders", schema, order, references)
    assert from_registry(registry_url).decode(value, []) == order


def test_a_short_value_is_read_with_its_id_or_guid_in_a_header(gate):
    value = confluent(gate.url, "short", record("Short", a="int"), {"a": 0})
    tag, body, guid = value[:5], value[5:], UUID(int=7)
    # Apicurio has no GUIDs, so the gate answers for this one.
    gate.aliases[f"/schemas/guids/{guid}"] = f"/schemas/ids/{int.from_bytes(tag)}"
    assert body == b"\0"
    for header in (tag, b"\1" + guid.bytes):
        assert from_registry(gate.url).decode(body, [(ID_HEADER, header)]) == {"a": 0}


@pytest.mark.parametrize("value", [b"", b"\0\0", b'{"a": 1}'])
def test_a_value_without_a_schema_id_is_refused(registry_url, value):
    with pytest.raises(RejectedError, match="no schema id"):
        from_registry(registry_url).decode(value, [])


def tagged(url, subject, schema, references=(), type="AVRO"):
    schema = Schema(json.dumps(schema), type, list(references))
    return b"\0" + SchemaRegistryClient({"url": url}).register_schema(subject, schema).to_bytes(4)


def test_a_union_of_references_holds_several_kinds_of_event(registry_url):
    for name, field in (("Paid", "cents"), ("Sent", "grams")):
        tagged(registry_url, name, record(f"shop.{name}", **{field: "int"}))
    references = [SchemaReference(f"shop.{name}", name, 1) for name in ("Paid", "Sent")]
    tag = tagged(registry_url, "events", ["shop.Paid", "shop.Sent"], references)
    decoder = from_registry(registry_url)
    assert decoder.decode(tag + b"\0\2", []) == {"cents": 1}
    assert decoder.decode(tag + b"\2\4", []) == {"grams": 2}


def test_a_default_need_not_match_its_type(tmp_path):
    schema = record("Defaults", note="string")
    schema["fields"][0]["default"] = None
    assert from_file(tmp_path, schema).decode(b"\2a", []) == {"note": "a"}


def test_a_schema_file_may_name_the_types_in_the_files_beside_it(tmp_path):
    day = {"type": "int", "logicalType": "date"}
    (tmp_path / "shop.Due.avsc").write_text(json.dumps(record("shop.Due", day=day)))
    decoder = from_file(tmp_path, record("Order", due="shop.Due"))
    assert decoder.decode(b"\2", []) == {"due": {"day": date(1970, 1, 2)}}


def test_json_with_a_registered_schema_needs_no_format(registry_url):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}
    tag = tagged(registry_url, "json", schema, type="JSON")
    assert from_registry(registry_url).decode(tag + b'{"a": 1}', []) == {"a": 1}
