"""A producer and a judge that use none of Driftline's wire code: Apache avro and plain clients."""

import io
import random
import time
from collections import defaultdict
from dataclasses import asdict
from functools import cache
from pathlib import Path

import avro.io
import avro.schema
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from driftline.batch import in_batches
from driftline.local.evaluate import outputs
from driftline.records import REPORT, Row
from driftline.settings.model import ModelSettings

ROOT = Path(__file__).parents[2]
LINEAR = ModelSettings(model="tests.learners.linear:Linear")
SCHEMAS = {"rows": "row", "predictions": "prediction", "metrics": "metrics", "alarms": "alarm"}


@cache
def schema(kind):
    """The schema, and the prefix of single-object encoding."""
    parsed = avro.schema.parse((ROOT / "schemas" / f"{SCHEMAS[kind]}.avsc").read_text())
    return parsed, b"\xc3\x01" + parsed.fingerprint()


def encode(record, kind="rows"):
    (parsed, prefix), buffer = schema(kind), io.BytesIO()
    avro.io.DatumWriter(parsed).write(record, avro.io.BinaryEncoder(buffer))
    return prefix + buffer.getvalue()


def decode(value, kind):
    parsed, prefix = schema(kind)
    assert value.startswith(prefix)
    return avro.io.DatumReader(parsed).read(avro.io.BinaryDecoder(io.BytesIO(value[10:])))


def make_rows(count, streams, late=0):
    """Rows of a concept that flips halfway. With `late`, labels follow that many rows behind."""
    rng, rows, labels = random.Random(count), [], []
    for number in range(count):
        stream, x, y = f"s{rng.randrange(streams)}", rng.random(), rng.random()
        label = str((x > y) == (number < count // 2))
        rows.append((stream, Row(f"r{number}", {"x": x, "y": y}, None if late else label)))
        labels.append((stream, Row(f"r{number}", None, label)))
        if late and number >= late:
            rows.append(labels[number - late])
    return rows


def with_reports(rows):
    return rows + [(stream, Row(command=REPORT)) for stream in dict(rows)]


def producer(kafka, **config):
    ordered = {"enable.idempotence": True, "max.in.flight": 1, "partitioner": "murmur2"}
    # One that outlives the broker would log each attempt to reach it.
    return Producer({"bootstrap.servers": kafka.bootstrap, "log_level": 0, **ordered, **config})


def send(kafka, rows, through=None):
    through = producer(kafka) if through is None else through
    for stream, row in rows:
        through.produce(f"{kafka.name}.rows", encode(vars(row)), stream)
    assert not through.flush(60)


def expected(rows, model=LINEAR):
    """What an uninterrupted run makes of the rows and a last report, by kind and stream."""
    made = {kind: defaultdict(list) for kind in ("predictions", "metrics", "alarms")}
    for stream, output in outputs(in_batches(rows), model):
        for kind, by_stream in made.items():
            for record in getattr(output, kind):
                by_stream[stream].append(asdict(record))
    return made


def wait_for(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "Timed out"
        time.sleep(0.1)
    return result


def consumer(kafka, group="judge", isolation="read_committed"):
    return Consumer(
        {
            "bootstrap.servers": kafka.bootstrap,
            "group.id": group,
            "isolation.level": isolation,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 20,
            "log_level": 0,
        }
    )


def ends(kafka, kind):
    client, topic = consumer(kafka, isolation="read_uncommitted"), f"{kafka.name}.{kind}"
    numbers = client.list_topics(topic, 30).topics[topic].partitions
    found = {n: client.get_watermark_offsets(TopicPartition(topic, n), 30)[1] for n in numbers}
    client.close()
    return found


def delete_topic(kafka, name):
    admin = AdminClient({"bootstrap.servers": kafka.bootstrap})
    admin.delete_topics([name])[name].result()
    wait_for(lambda: name not in admin.list_topics(timeout=30).topics)


def wait_until_processed(kafka, check=lambda: None):
    """Until an ordinary lag tool would show no lag."""
    client, sent = consumer(kafka, kafka.name, "read_uncommitted"), ends(kafka, "rows")
    asked = [TopicPartition(f"{kafka.name}.rows", number) for number in sent]

    def no_lag():
        check()
        try:
            committed = client.committed(asked, 60)
        except KafkaException as failure:  # A new broker takes a moment to find its groups.
            assert "COORDINATOR" in failure.args[0].name(), failure
            return False
        return all(max(tp.offset, 0) >= sent[tp.partition] for tp in committed)

    wait_for(no_lag)
    client.close()


def messages(kafka, kind, isolation="read_committed"):
    """All of a topic, once the transactions that are open now have ended."""
    client, unread, found = consumer(kafka, isolation=isolation), ends(kafka, kind), []
    client.assign([TopicPartition(f"{kafka.name}.{kind}", n, OFFSET_BEGINNING) for n in unread])

    def all_read():
        for message in client.consume(100_000, 0.05):
            if not message.error():
                found.append(message)
            elif message.offset() >= unread.get(message.partition(), 0):
                unread.pop(message.partition(), None)
        return not unread

    wait_for(all_read)
    client.close()
    return found


def assert_exactly_once(kafka, rows, model=LINEAR):
    for kind, wanted in expected(rows, model).items():
        found = defaultdict(list)
        for message in messages(kafka, kind):
            found[message.key().decode()].append(decode(message.value(), kind))
        assert {s: len(r) for s, r in found.items()} == {s: len(r) for s, r in wanted.items()}
        for stream, records in wanted.items():
            for got, record in zip(found[stream], records, strict=True):
                assert got == record, f"{got} is not {record}"
