"""One table's history as a file and as topics, in each envelope."""

import json
import logging
from dataclasses import replace
from decimal import Decimal
from random import Random

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

import driftline
from driftline.batch import in_rows
from driftline.kafka.topics import DEAD_LETTERS
from driftline.producers.sources import open_source
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from driftline.worker.telemetry import Telemetry
from tests.intake.topics import Output, Rows, Topic, intake, record, wait_for
from tests.reading.change_events import cents, change, connect, in_connect

ORDERS = 400
AMOUNT = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
VALUE = record("Value", id="long", amount=AMOUNT, status="string", refunded=["null", "string"])
SOURCE = record("Source", connector="string", table="string", ts_ms="long")
ENVELOPE = record(
    "Envelope",
    before=["null", VALUE],
    after=["null", "Value"],
    source=SOURCE,
    op="string",
    ts_ms="long",
)


def history(amount=cents):
    """Whether an order is refunded is a coin flip, which its last status gives away."""
    random = Random(0)
    for id in range(ORDERS):
        new = {"id": id, "amount": amount(100 * id + 50), "status": "open", "refunded": None}
        refunded = random.choice(["yes", "no"])
        sent, done = new | {"status": "sent"}, new | {"status": refunded, "refunded": refunded}
        yield from (change("c", new), change("u", sent, new), change("u", done, sent))
        yield change("d", None, done)


def in_avro(count):
    return Decimal(count).scaleb(-2)


def expected():
    for event in history(lambda count: count / 100):
        if event["op"] == "c":
            row = event["after"]
            yield str(row["id"]), {"amount": row["amount"], "status": "open"}, None
        elif event["after"] and event["after"]["refunded"]:
            yield str(event["after"]["id"]), None, event["after"]["refunded"]


def json_lines(folder, records):
    (path := folder / "orders.jsonl").write_text("\n".join(map(json.dumps, records)))
    return str(path)


def from_file(path, label, **reading):
    source = open_source(path, SourceSettings(**reading), ModelSettings(label=label))
    rows = [(row.id, row.features, row.label) for _, row in in_rows(source.batches)]
    return rows, source.read


def from_topic(kafka, last):
    rows = Rows(kafka)
    rows.at_least(2 * ORDERS)
    return [(row["id"], row["features"], row["label"]) for row in rows.through(last)]


@pytest.mark.parametrize("prefix", ["", "payload.after."])
def test_a_json_file_gives_rows_and_their_labels_and_counts_the_rest(tmp_path, prefix):
    path = json_lines(tmp_path, [*map(in_connect, history()), None])
    ignore = ["schema", "payload.before"] if prefix else []
    rows, read = from_file(path, f"{prefix}refunded", id=prefix and f"{prefix}id", ignore=ignore)
    assert rows == [*expected()]
    counts = read["deletes"], read["updates_without_a_new_label"], read["tombstones"]
    assert counts == (ORDERS, ORDERS, 1)


def test_an_avro_file_gives_the_same(tmp_path):
    with (path := tmp_path / "orders.avro").open("wb") as file:
        fastavro.writer(file, ENVELOPE, history(in_avro))
    assert from_file(str(path), "after.refunded")[0] == [*expected()]


@pytest.mark.parametrize("delay", [0, 30])
def test_an_update_does_not_give_the_label_away(tmp_path, delay):
    path = json_lines(tmp_path, map(in_connect, history()))
    result = driftline.evaluate(path, label="after.refunded", id="after.id", label_delay=delay)
    assert result.summary["rows"] == ORDERS
    assert 0.4 < result.summary["accuracy"] < 0.6


def test_a_label_that_starts_as_no_is_learned_only_with_that_default(tmp_path):
    text = json.dumps([*history(float)]).replace('"refunded": null', '"refunded": "no"')
    path = json_lines(tmp_path, json.loads(text))
    with pytest.raises(driftline.DriftlineError, match="Set default_label"):
        driftline.evaluate(path)
    summary = driftline.evaluate(path, default_label="no", max_waiting=10).summary
    assert summary["rows"] == ORDERS
    assert 0.4 < summary["accuracy"] < 0.6


@pytest.mark.parametrize(("label", "delay"), [("label", 0), ("payload.label", 30)])
def test_connects_decimals_are_learned_from(tmp_path, label, delay):
    amounts = Random(0).choices(range(30_000), k=600)
    rows = [connect({"amount": cents(n), "label": "yes" if n > 15_000 else "no"}) for n in amounts]
    result = driftline.evaluate(json_lines(tmp_path, rows), label=label, label_delay=delay)
    assert result.summary["accuracy"] > 0.95


def test_a_json_topic_gives_the_same_and_counts_the_rest(kafka, caplog):
    caplog.set_level(logging.INFO)
    topic, registry = Topic(kafka, f"{kafka.name}-orders"), Telemetry().registry

    def deletes():
        return registry.get_sample_value("driftline_skipped_records_total", {"reason": "deletes"})

    before = deletes() or 0
    topic.send(None)
    for event in history():
        topic.send(in_connect(event))
    topic.send(b"not JSON")
    topic.flush()
    names = {"label": "payload.after.refunded", "id": "after.id", "event_time": "source.ts_ms"}
    with intake(kafka, source_topic=topic.name, ignore=["payload.before"], **names):
        assert from_topic(kafka, str(ORDERS - 1)) == [*expected()]
        assert Output(kafka, DEAD_LETTERS).at_least(1)[0].value() == b"not JSON"
        wait_for(lambda: deletes() == before + ORDERS)
    assert f"Skipped in {topic.name} since the start: tombstones: 1" in caplog.text


def test_an_avro_topic_takes_its_ids_from_the_keys(kafka, registry_url):
    kafka, topic = replace(kafka, schema_registry=registry_url), Topic(kafka, f"{kafka.name}-o")
    client = SchemaRegistryClient({"url": registry_url})
    schemas = {MessageField.KEY: record("Key", shop="string", id="long"), "value": ENVELOPE}
    writers = {part: AvroSerializer(client, json.dumps(schemas[part])) for part in schemas}
    for event in history(in_avro):
        contents = {"shop": "a", "id": (event["after"] or event["before"])["id"]}, event
        key, value = (
            write(content, SerializationContext(topic.name, part))
            for (part, write), content in zip(writers.items(), contents, strict=True)
        )
        topic.send(value, key=key)
    topic.flush()
    with intake(kafka, source_topic=topic.name, label="refunded"):
        rows = from_topic(kafka, f"a,{ORDERS - 1}")
    assert rows == [(f"a,{id}", *rest) for id, *rest in expected()]


def test_a_table_of_labels_gives_each_when_it_is_filled_in(kafka):
    orders, disputes = (Topic(kafka, f"{kafka.name}-{name}") for name in ("orders", "disputes"))
    orders.send({"order": 7, "amount": 1.5}, timestamp=1)
    opened, won = ({"id": 1, "order": 7, "outcome": outcome} for outcome in (None, "won"))
    events = change("c", opened), change("u", won, opened), change("u", won, won), change("d")
    for event in (*events, change("c", won | {"order": 8})):
        disputes.send(event, timestamp=2)
    orders.flush(), disputes.flush()
    labels = {"labels_topic": disputes.name, "labels_field": "after.outcome"}
    with intake(kafka, source_topic=orders.name, id="order", **labels):
        rows = Rows(kafka).through("8")
    assert [(row["id"], row["label"]) for row in rows] == [("7", None), ("7", "won"), ("8", "won")]
