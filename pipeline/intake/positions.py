"""How far the intake has read.

The group's offsets say so, but Kafka forgets those of a group that has been stopped for a week, and
the topics would then be learned twice. So each commit also writes them to a compacted topic.
"""

import logging
from contextlib import closing

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)

from pipeline.intake.merge import Partition
from pipeline.intake.topics import INTAKE
from pipeline.settings.kafka import KafkaSettings
from pipeline.wire.clients import consumer_config
from pipeline.wire.deadline import send_offsets
from pipeline.wire.topics import topic_name

UNREAD = "unread"
"""Marks an offset as the place to start, rather than the end of what was read."""
SECONDS = 10

log = logging.getLogger(__name__)


def save_positions(
    kafka: KafkaSettings, consumer: Consumer, producer: Producer, positions: list[TopicPartition]
) -> None:
    """Add them to the producer's transaction."""
    for position in positions:
        producer.produce(topic_name(kafka, INTAKE), b"%d" % position.offset, _key(position))
    send_offsets(producer, positions, consumer.consumer_group_metadata(), SECONDS)


def load_positions(
    kafka: KafkaSettings, consumer: Consumer, partitions: list[Partition], start: str
) -> list[TopicPartition]:
    """Where to go on in each partition. Those never read have UNREAD as their metadata."""
    positions = consumer.committed([TopicPartition(*p) for p in partitions], SECONDS)
    for position in positions:
        if position.error:
            raise KafkaException(position.error)
    if lost := [position for position in positions if position.offset < 0]:
        copies = _read_copies(kafka)
        for position in lost:
            position.offset = copies.get(_key(position), position.offset)
    known = {position.topic for position in positions if position.offset >= 0}
    # A partition added to a known topic is read whole, whatever source_start says.
    return [_settled(consumer, p, start == "latest" and p.topic not in known) for p in positions]


def _settled(consumer: Consumer, position: TopicPartition, at_end: bool) -> TopicPartition:
    topic, partition, offset = position.topic, position.partition, position.offset
    low, high = consumer.get_watermark_offsets(TopicPartition(topic, partition), SECONDS)
    if offset < 0:
        return TopicPartition(topic, partition, high if at_end else low, UNREAD)
    if offset < low:
        log.warning(
            "Kafka deleted offsets %d to %d of %s, partition %d, before they were read.",
            *(offset, low - 1, topic, partition),
        )
    return TopicPartition(topic, partition, max(offset, low), position.metadata or "")


def _read_copies(kafka: KafkaSettings) -> dict[bytes | None, int]:
    name, copies = topic_name(kafka, INTAKE), dict[bytes | None, int]()
    with closing(Consumer(consumer_config(kafka, name) | {"enable.partition.eof": True})) as reader:
        reader.assign([TopicPartition(name, 0, OFFSET_BEGINNING)])
        while (message := reader.poll(SECONDS)) is not None:
            if not (error := message.error()):
                copies[message.key()] = int(message.value() or -1)
            elif error.code() == KafkaError._PARTITION_EOF:
                return copies
            else:
                raise KafkaException(error)
    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))


def _key(position: TopicPartition) -> bytes:
    return f"{position.topic}:{position.partition}".encode()
