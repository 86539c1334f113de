"""The user's side of the intake's tests: their topics, a running intake, and what it wrote."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import fields

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewTopic

from driftline.intake.loop import run_intake
from driftline.kafka.clients import connect, consumer_config, producer_config
from driftline.kafka.codec import Codec
from driftline.kafka.topics import ROWS, ensure_topics
from driftline.settings.intake import IntakeSettings
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

PATIENCE = 120
CONSUMERS = ExitStack()
"""They are closed after each test."""


def record(name, /, **types):
    parts = [{"name": field, "type": type} for field, type in types.items()]
    return {"type": "record", "name": name, "fields": parts}


def groups(**settings):
    """The settings that run_intake takes after Kafka's, from flat ones."""
    made = [
        group(**{f.name: settings.pop(f.name) for f in fields(group) if f.name in settings})
        for group in (IntakeSettings, SourceSettings, ModelSettings)
    ]
    assert not settings
    return made


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "Timed out."
        time.sleep(0.02)


@contextmanager
def intake(kafka, **settings):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_intake, kafka, *groups(**settings), stop)
        try:
            yield running
        finally:
            stop.set()
            running.result()


class Topic:
    def __init__(self, kafka, name, partitions=1):
        self.name, admin = name, connect(kafka)
        # Kafka would delete the tests' old timestamps within a minute of its start.
        topic = NewTopic(name, partitions, 1, config={"retention.ms": "-1"})
        admin.create_topics([topic])[name].result()
        wait_for(lambda: name in admin.list_topics(timeout=PATIENCE).topics)
        self.producer = Producer(producer_config(kafka))

    def send(self, value, **options):
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        self.producer.produce(self.name, value, **options)

    def flush(self):
        assert self.producer.flush(PATIENCE) == 0


class Output:
    """The committed messages of one of a pipeline's topics."""

    def __init__(self, kafka, kind):
        partitions = range(ensure_topics(kafka))
        self.kafka, self.messages = kafka, []
        self.consumer = CONSUMERS.enter_context(closing(Consumer(consumer_config(kafka, "reader"))))
        name = f"{kafka.name}.{kind}"
        self.consumer.assign([TopicPartition(name, p, OFFSET_BEGINNING) for p in partitions])

    def until(self, condition):
        def arrived():
            self.messages += [m for m in self.consumer.consume(10_000, 0.05) if not m.error()]
            return condition(self.messages)

        wait_for(arrived)
        return self.messages

    def at_least(self, count):
        return self.until(lambda messages: len(messages) >= count)


class Rows(Output):
    def __init__(self, kafka):
        super().__init__(kafka, ROWS)
        self.codec = Codec(kafka, ROWS)

    def through(self, id):
        """All the rows, once the latest has this id. A duplicate would have come before it."""
        self.until(lambda found: found and self.codec.decode(found[-1].value())["id"] == id)
        return [self.codec.decode(m.value()) | {"stream": m.key().decode()} for m in self.messages]
