"""How far the intake has read, and in which topics.

The group's offsets say so, but Kafka forgets those of a group that has been stopped for a week, and
the topics would then be learned twice. So each commit also writes them to a compacted topic.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from driftline.kafka.deadline import send_offsets
from driftline.kafka.reader import read_table
from driftline.kafka.topics import INTAKE, Offsets, Partition, topic_name
from driftline.settings.kafka import KafkaSettings

UNREAD = "unread"
"""Marks an offset as the place to start, rather than the end of what was read."""
IDENTITY = b"@identity"
SECONDS = 10

Loss = tuple[str, str]
"""A topic, and what became of records in it that were not read."""


@dataclass
class Stored:
    """What NAME.intake holds."""

    positions: Offsets
    settings: dict[str, Any] | None
    """Those that `Meaning` guards. None if they were never written."""
    topic_ids: dict[str, str]


def read_stored(kafka: KafkaSettings, settled: bool = True) -> Stored:
    """Unless `settled`, it does not wait for a transaction that a dead intake has left open."""
    table = read_table(kafka, INTAKE, settled=settled)
    identity = json.loads(table.pop(IDENTITY, b"{}"))
    places = ((key.decode().partition(":"), value) for key, value in table.items())
    positions = {(topic, int(number)): int(value) for (topic, _, number), value in places}
    return Stored(positions, identity.get("settings"), identity.get("topic_ids", {}))


def save_identity(kafka: KafkaSettings, producer: Producer, stored: Stored) -> None:
    """Add the settings and the topics' ids to the producer's transaction."""
    identity = {"settings": stored.settings, "topic_ids": stored.topic_ids}
    producer.produce(topic_name(kafka, INTAKE), json.dumps(identity).encode(), IDENTITY)


def drop_positions(
    kafka: KafkaSettings, producer: Producer, partitions: Iterable[Partition]
) -> None:
    """Add tombstones for their copies to the producer's transaction."""
    for partition in partitions:
        producer.produce(topic_name(kafka, INTAKE), None, _key(*partition))


def save_positions(
    kafka: KafkaSettings, consumer: Consumer, producer: Producer, positions: list[TopicPartition]
) -> None:
    """Add them to the producer's transaction."""
    for position in positions:
        key = _key(position.topic, position.partition)
        producer.produce(topic_name(kafka, INTAKE), b"%d" % position.offset, key)
    send_offsets(producer, positions, consumer.consumer_group_metadata(), SECONDS)


def load_positions(
    consumer: Consumer, partitions: list[Partition], copies: Offsets, anew: set[str], start: str
) -> tuple[list[TopicPartition], list[Loss]]:
    """Where to go on in each partition. Those never read have UNREAD as their metadata.

    The topics in `anew` are not the ones that the offsets are of.
    """
    positions = consumer.committed([TopicPartition(*p) for p in partitions], SECONDS)
    for position in positions:
        if position.error:
            raise KafkaException(position.error)
        if position.offset < 0:
            position.offset = copies.get((position.topic, position.partition), position.offset)
    known = {position.topic for position in positions if position.offset >= 0}
    settled, losses = [], [(topic, _made_anew(f"The topic {topic}")) for topic in sorted(anew)]
    for position in positions:
        topic, number, offset = position.topic, position.partition, position.offset
        low, high = consumer.get_watermark_offsets(TopicPartition(topic, number), SECONDS)
        mark, where = position.metadata or "", f"{topic}, partition {number}"
        if topic in anew:
            offset, mark = 0, ""
        elif offset > high:
            losses.append((topic, _made_anew(f"{where}, ends before offset {offset}, so it")))
            offset = low
        elif offset < 0 and topic in known:  # A new partition is read whole, whatever `start` is.
            offset, mark = 0, UNREAD
        elif offset < 0:
            offset, mark = high if start == "latest" else low, UNREAD
        if offset < low:
            loss = f"Kafka deleted offsets {offset} to {low - 1} of {where}, before they were read."
            losses.append((topic, loss))
        settled.append(TopicPartition(topic, number, max(offset, low), mark))
    return settled, losses


def _key(topic: str, number: int) -> bytes:
    return f"{topic}:{number}".encode()


def _made_anew(what: str) -> str:
    return f"{what} was made anew, and is read from its start. What was unread before is lost."
