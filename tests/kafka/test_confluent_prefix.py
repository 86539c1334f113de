"""With a schema registry, Confluent's own serializers write the rows and read the predictions."""

import json
from dataclasses import replace

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext

from driftline.kafka.topics import ensure_topics
from tests.intake.conftest import registry_url  # noqa: F401
from tests.worker.outside import ROOT, messages, producer
from tests.worker.workers import work_off


def test_the_row_schema_or_some_of_its_fields_is_read_and_no_other(kafka, registry_url):  # noqa: F811
    kafka, topic = replace(kafka, schema_registry=registry_url), f"{kafka.name}.rows"
    ensure_topics(kafka)
    registry, sender = SchemaRegistryClient({"url": registry_url}), producer(kafka)
    row = json.loads((ROOT / "schemas" / "row.avsc").read_text())
    other = [{"name": "id", "type": "string"}]
    for name, fields in {"all": row["fields"], "some": row["fields"][:2], "other": other}.items():
        serialize = AvroSerializer(registry, json.dumps(row | {"fields": fields}))
        value = serialize({"id": name, "features": {}}, SerializationContext(topic, "value"))
        sender.produce(topic, value, "s")
    sender.produce(topic, b"\0\0\1\0\0\0", "s")
    sender.flush()
    work_off(kafka)

    read, context = (
        AvroDeserializer(registry),
        SerializationContext(f"{kafka.name}.predictions", "value"),
    )
    assert [read(m.value(), context)["id"] for m in messages(kafka, "predictions")] == [
        "all",
        "some",
    ]
    first, second = (dict(m.headers())["reason"] for m in messages(kafka, "dead-letters"))
    assert b"is not row.avsc" in first and b"no schema 65536" in second
