"""Reads the committed records of whole topics, as a member of no group."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from driftline.errors import DriftlineError
from driftline.kafka.clients import connect, consumer_config
from driftline.kafka.topics import Offsets, end_offsets, partition_counts, partitions_in, topic_name
from driftline.settings.kafka import KafkaSettings


class Reader:
    def __init__(self, kafka: KafkaSettings, topics: Iterable[str], committed: bool = True) -> None:
        self.admin, names = connect(kafka), set(topics)
        counts = partition_counts(self.admin, names)
        if missing := names - counts.keys():
            raise DriftlineError(
                f"Kafka has no topic {min(missing)}. Check --name, or start a worker first."
            )
        self._reached = dict.fromkeys(partitions_in(counts), 0)
        config = consumer_config(kafka, f"{kafka.name}.reader") | {"enable.partition.eof": True}
        if not committed:
            config["isolation.level"] = "read_uncommitted"
        self._consumer = Consumer(config)
        self._consumer.assign([TopicPartition(*at, OFFSET_BEGINNING) for at in self._reached])

    def keep_only(self, number: int) -> None:
        """Read only the partitions with this number. Call it before the first poll."""
        self._reached = {at: 0 for at in self._reached if at[1] == number}
        self._consumer.assign([TopicPartition(*at, OFFSET_BEGINNING) for at in self._reached])

    def poll(self) -> list[Any]:
        """The next messages, or none after a short wait."""
        messages = []
        batch: list[Any] = self._consumer.consume(10_000, 0.1)
        for message in batch:
            if (error := message.error()) is None:
                messages.append(message)
                self._reached[message.topic(), message.partition()] = message.offset() + 1
            elif error.code() == KafkaError._PARTITION_EOF:  # This passes markers and aborted rows.
                self._reached[message.topic(), message.partition()] = message.offset()
            else:
                raise KafkaException(error)
        return messages

    def ends(self, *, with_open_transactions: bool = False) -> Offsets:
        return end_offsets(self.admin, self._reached, with_open_transactions)

    def until(self, ends: Offsets) -> Iterator[list[Any]]:
        """The remaining messages before those offsets, in batches."""
        idle = 0
        while any(self._reached[at] < end for at, end in ends.items()):
            batch = self.poll()
            if (idle := 0 if batch else idle + 1) % 50 == 49:
                self.ends()  # It raises if Kafka has gone, which a consumer would wait out.
            yield [m for m in batch if m.offset() < ends[m.topic(), m.partition()]]

    def close(self) -> None:
        self._consumer.close()


def read_table(
    kafka: KafkaSettings,
    kind: str,
    prefix: bytes = b"",
    committed: bool = True,
    settled: bool = True,
) -> dict[bytes, bytes]:
    """The last value of each key with a prefix, in partition 0 of a topic. Oldest key first.

    Without `committed`, aborted records count too. Without `settled`, it stops at a transaction
    that is open, where it would otherwise wait.
    """
    table: dict[bytes, bytes] = {}
    with closing(Reader(kafka, [topic_name(kafka, kind)], committed)) as reader:
        reader.keep_only(0)
        for batch in reader.until(reader.ends(with_open_transactions=settled)):
            for message in batch:
                if (key := message.key() or b"").startswith(prefix):
                    table[key] = message.value()
    return {key: value for key, value in table.items() if value is not None}
