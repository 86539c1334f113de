"""How far a pipeline's workers are behind its rows, and its intake behind the user's topics."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, TopicPartition

from driftline.kafka.clients import consumer_config
from driftline.kafka.topics import ROWS, Offsets, Partition, topic_name
from driftline.settings.kafka import KafkaSettings

PATIENCE_SECONDS = 3


class Backlog(NamedTuple):
    """Of one partition."""

    done: int
    """The offset that its reader has committed."""
    waiting: int
    """How many offsets past that Kafka still has."""


class Lag:
    """It reads the workers' offsets with a consumer that never subscribes, and so never joins.

    The admin client could ask too, but librdkafka aborts the process when that request times out
    in an outage and the broker then returns.
    """

    def __init__(self, kafka: KafkaSettings, partitions: int) -> None:
        self._rows = [(topic_name(kafka, ROWS), number) for number in range(partitions)]
        # With read_committed the answer would wait for a moment with no commit under way.
        self._config = consumer_config(kafka, kafka.name) | {"isolation.level": "read_uncommitted"}
        self._consumer = Consumer(self._config)

    def measure(self) -> int:
        """The offsets of NAME.rows that Kafka still has and the workers have not committed."""
        return sum(backlog.waiting for backlog in self.of_workers())

    def of_workers(self) -> list[Backlog]:
        with self._asking() as consumer:
            done = _offsets(consumer.committed(_each(self._rows, OFFSET_END), PATIENCE_SECONDS))
        return self.past(done)

    def past(self, done: Offsets) -> list[Backlog]:
        """What lies beyond those offsets, in any topics."""
        if not done:
            return []
        with self._asking() as consumer:
            starts, ends = [
                _offsets(consumer.offsets_for_times(_each(done, edge), PATIENCE_SECONDS))
                for edge in (OFFSET_BEGINNING, OFFSET_END)
            ]
        return [Backlog(done[at], max(ends[at] - max(done[at], starts[at]), 0)) for at in done]

    def close(self) -> None:
        self._consumer.close()

    @contextmanager
    def _asking(self) -> Iterator[Consumer]:
        """A client that fails is replaced, since it may never recover: see `Reader._check`."""
        self._consumer.poll(0)  # This renews OAuth tokens, and drops the client's queued errors.
        try:
            yield self._consumer
        except KafkaException:
            self._consumer.close()
            self._consumer = Consumer(self._config)
            raise


class IntakePositions:
    """How far the intake has copied, from the records that intake/positions.py writes."""

    def __init__(self) -> None:
        self._offsets: Offsets = {}
        self._topics = set[str]()

    def add(self, key: bytes, value: bytes | None) -> None:
        topic, _, number = key.decode(errors="replace").partition(":")
        if number.isdecimal() and value:
            self._offsets[topic, int(number)] = int(value)
        elif number.isdecimal():
            self._offsets.pop((topic, int(number)), None)
        elif value:
            settings = json.loads(value)["settings"]
            self._topics = {settings.get("source_topic"), settings.get("labels_topic")} - {None}

    def offsets(self) -> Offsets:
        """Once it has stored which topics it reads, those that it used to read are left out."""
        topics = self._topics
        return {at: n for at, n in self._offsets.items() if not topics or at[0] in topics}


def _each(partitions: Iterable[Partition], offset: int) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition in partitions]


def _offsets(answers: list[TopicPartition]) -> Offsets:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {(answer.topic, answer.partition): answer.offset for answer in answers}
