"""The example of docs/your-topic.md, with Confluent's own serializers on both sides of it."""

import json
import random
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from driftline.kafka.topics import METRICS, PREDICTIONS, ROWS
from driftline.reading.kept import KEPT
from tests.intake.topics import Output, Topic, record

ROOT = Path(__file__).parents[2]
PAYMENTS, PER_DAY, SCHEMA_CHANGE = 3000, 10, 1500
DAY, START, FIRST_ID = 86_400_000, 1_600_000_000_000, 2**60

COMMON = {
    "payment_id": "long",
    "amount": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "made_at": {"type": "long", "logicalType": "timestamp-millis"},
    "card": record(
        "Card", holder="string", kind={"type": "enum", "name": "Kind", "symbols": ["DEBIT", "GIFT"]}
    ),
}
OLD, NEW = record("Payment", **COMMON, till="int"), record("Payment", **COMMON, online="boolean")
CHARGEBACK = record("Chargeback", payment_id="long", reason="string")


def history():
    """(time, topic, schema, record), in time order. Fraud is a large payment by gift card."""
    rng, messages = random.Random(0), []
    for n in range(PAYMENTS):
        time, id = START + n * DAY // PER_DAY, FIRST_ID + n
        fraud = rng.random() < 0.15
        payment = {
            "payment_id": id,
            "amount": Decimal(rng.randint(100, 9999) + 9000 * fraud).scaleb(-2),
            "made_at": datetime.fromtimestamp(time / 1000, UTC),
            "card": {"holder": "A", "kind": "GIFT" if fraud or rng.random() < 0.1 else "DEBIT"},
        }
        schema, extra = (OLD, {"till": 1}) if n < SCHEMA_CHANGE else (NEW, {"online": n % 2 == 0})
        messages.append((time, "payments", schema, payment | extra))
        if fraud:
            known = time + rng.randint(5, 60) * DAY
            messages.append((known, "chargebacks", CHARGEBACK, {"payment_id": id, "reason": "x"}))
    return sorted(messages, key=lambda message: message[0])


@contextmanager
def worker(kafka, config):
    command = [sys.executable, "-m", "driftline.cli", "worker", "--config", config]
    command += ["--name", kafka.name, "--bootstrap", kafka.bootstrap]
    command += ["--model", "tests.learners.linear:Linear", "--set", "worker_id=only"]
    command += ["--keep", "amount", "--keep", "card.holder"]
    command += ["--set", f"schema_registry={kafka.schema_registry}"]
    with subprocess.Popen(command, cwd=ROOT) as process:
        try:
            yield process
        finally:
            process.kill()


def test_payments_and_chargebacks_through_a_schema_change_and_a_kill(kafka, registry_url, tmp_path):
    kafka = replace(kafka, schema_registry=registry_url)
    page = (ROOT / "docs/your-topic.md").read_text("utf-8")
    (config := tmp_path / "driftline.toml").write_text(re.search(r"```toml\n([^`]+)", page)[1])
    client, messages = SchemaRegistryClient({"url": registry_url}), history()
    topics = {
        "payments": Topic(kafka, "payments", 3),
        "chargebacks": Topic(kafka, "chargebacks", 2),
    }
    writers = {id(s): AvroSerializer(client, json.dumps(s)) for s in (OLD, NEW, CHARGEBACK)}
    reader = AvroDeserializer(client)

    def send(first_day, last_day):
        for time, topic, schema, value in messages:
            if first_day <= (time - START) // DAY < last_day:
                encoded = writers[id(schema)](
                    value, SerializationContext(topic, MessageField.VALUE)
                )
                key = str(value["payment_id"])
                headers = {"trace": key, "Authorization": "secret", "__TypeId__": "Payment"}
                topics[topic].send(encoded, key=key, headers=headers, timestamp=time)
        for topic in topics.values():
            topic.flush()

    def read(found):
        return [
            reader(m.value(), SerializationContext(m.topic(), MessageField.VALUE)) for m in found
        ]

    issued = Output(kafka, PREDICTIONS)
    send(0, 145)
    with worker(kafka, config) as process:
        issued.at_least(145 * PER_DAY)
        send(145, 155)
        issued.at_least(155 * PER_DAY)
        send(155, 165)
    assert process.returncode == -9
    send(165, 999)
    with worker(kafka, config) as process:
        predictions = read(issued.at_least(PAYMENTS))
        rows = read(Output(kafka, ROWS).at_least(len(messages)))
        metrics = read(Output(kafka, METRICS).at_least(PAYMENTS // 100))[-1]
        process.terminate()
        assert process.wait() == 0

    payments = [str(FIRST_ID + n) for n in range(PAYMENTS)]
    frauds = {str(value["payment_id"]) for _, topic, _, value in messages if topic == "chargebacks"}
    assert [prediction["row"] for prediction in predictions] == list(range(PAYMENTS))
    assert sorted(prediction["id"] for prediction in predictions) == payments
    assert sorted(row["id"] for row in rows if row["features"]) == payments
    assert sorted(row["id"] for row in rows if row["label"] == "fraud") == sorted(frauds)
    copies = {f"{KEPT}amount", f"{KEPT}card.holder"}
    assert {frozenset(row["features"]) - copies for row in rows if row["features"]} == {
        frozenset({"amount", "made_at", "card.kind", added}) for added in ("till", "online")
    }
    events = {str(v["payment_id"]): (t, v) for t, topic, _, v in messages if topic == "payments"}
    for message, prediction in zip(issued.messages, predictions, strict=True):
        (time, event), key = events[prediction["id"]], prediction["id"].encode()
        assert (message.key(), message.headers()) == (key, [("trace", key)])
        assert prediction["kept"] == {"amount": str(event["amount"]), "card.holder": "A"}
        assert prediction["time"] == time
    # Every payment that matured did so with its true label.
    matured = payments[: PAYMENTS - metrics["waiting"]]
    assert abs(metrics["waiting"] - 90 * PER_DAY) <= 4  # The clock is a median of 5 times.
    assert metrics["expired"] == len(set(matured) - frauds)
    assert metrics["unmatched_labels"] == 0
    last = [(p["prediction"] == "fraud", p["id"] in frauds) for p in predictions[-1000:]]
    errors_of_always_ok = sum(truth for _, truth in last)
    assert sum(said != truth for said, truth in last) < errors_of_always_ok / 2
