"""Reads the committed records of whole topics, as a member of no group."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from driftline.errors import DriftlineError
from driftline.kafka.clients import UnavailableError, client_config, connect, consumer_config
from driftline.kafka.topic_ids import ids_of
from driftline.kafka.topics import Offsets, end_offsets, partition_counts, partitions_in, topic_name
from driftline.settings.kafka import KafkaSettings

CHECK_SECONDS = 5
PATIENCE_SECONDS = 2


class Reader:
    """It waits out a broker's restart, and raises if a topic is no longer the one that it read."""

    def __init__(self, kafka: KafkaSettings, topics: Iterable[str], committed: bool = True) -> None:
        self.admin, self._names = connect(kafka), set(topics)
        counts = partition_counts(self.admin, self._names)
        if missing := self._names - counts.keys():
            raise DriftlineError(
                f"Kafka has no topic {min(missing)}. Check --name, or start a worker first."
            )
        self._kafka, self._committed = kafka, committed
        self.partitions = max(counts.values())
        self._config = consumer_config(kafka, f"{kafka.name}.reader")
        self._config["enable.partition.eof"] = True
        if not committed:
            self._config["isolation.level"] = "read_uncommitted"
        self._ids: dict[str, str] = {}
        self._check_at = 0.0
        self.cut_off_since: float | None = None
        """By `time.monotonic`, if Kafka did not answer the last check."""
        self._consumer = Consumer(self._config)
        self.start_at(dict.fromkeys(partitions_in(counts), 0))

    def start_at(self, offsets: Offsets) -> None:
        """Read only these partitions, from these offsets."""
        self._reached = dict(offsets)
        self._behind: Offsets = {}
        """The partitions that had more to read at the last check, with how far they were read."""
        starts = [TopicPartition(*at, offset or OFFSET_BEGINNING) for at, offset in offsets.items()]
        self._consumer.assign(starts)

    def keep_only(self, number: int) -> None:
        """Read only the partitions with this number. Call it before the first poll."""
        self.start_at({at: 0 for at in self._reached if at[1] == number})

    def poll(self, most: int = 10_000) -> list[Any]:
        """The next messages, or none after a short wait."""
        messages = []
        batch: list[Any] = self._consumer.consume(most, 0.1)
        for message in batch:
            at = message.topic(), message.partition()
            if (error := message.error()) is None:
                if message.offset() < self._reached[at]:
                    raise _replaced(at[0])
                messages.append(message)
                self._reached[at] = message.offset() + 1
            elif error.code() == KafkaError._PARTITION_EOF:  # This passes markers and aborted rows.
                self._reached[at] = max(message.offset(), self._reached[at])
            else:
                raise KafkaException(error)
        if len(batch) < most and time.monotonic() > self._check_at:
            self._check()
            self._check_at = time.monotonic() + CHECK_SECONDS
        return messages

    def has_reached(self, ends: Offsets) -> bool:
        return all(self._reached[at] >= end for at, end in ends.items())

    def ends(self, *, with_open_transactions: bool = False) -> Offsets:
        return end_offsets(self.admin, self._reached, with_open_transactions)

    def until(self, ends: Offsets) -> Iterator[list[Any]]:
        """The remaining messages before those offsets, in batches."""
        idle = 0
        while not self.has_reached(ends):
            batch = self.poll()
            if (idle := 0 if batch else idle + 1) % 50 == 49:
                self.ends()  # It raises if Kafka has gone, which a consumer would wait out.
            yield [m for m in batch if m.offset() < ends[m.topic(), m.partition()]]

    def close(self) -> None:
        self._consumer.close()

    def _check(self) -> None:
        """Replace a client that fails, or a consumer that stands still before a partition's end.

        librdkafka can stop for good, and in silence, in two ways. A lone broker that shuts down
        lists no brokers in its last metadata, and a client that gets that may never connect again.
        And once a topic is made anew, its lower leader epochs are ignored as outdated.
        """
        try:
            self.admin.poll(0)  # This renews OAuth tokens.
            ids = ids_of(self.admin, self._names, PATIENCE_SECONDS)
            ends = end_offsets(self.admin, self._reached, not self._committed, PATIENCE_SECONDS)
        except KafkaException:
            self.admin = AdminClient(client_config(self._kafka))
            self.cut_off_since = self.cut_off_since or time.monotonic()
            return
        self._ids, self.cut_off_since = self._ids or ids, None
        for at, end in ends.items():
            if ids[at[0]] != self._ids[at[0]] or end < self._reached[at]:
                raise _replaced(at[0])
        if self._behind.items() & self._reached.items():
            self._consumer.close()
            self._consumer = Consumer(self._config)
            self.start_at(self._reached)
        else:
            self._behind = {at: offset for at, offset in self._reached.items() if offset < ends[at]}


def _replaced(topic: str) -> UnavailableError:
    return UnavailableError(f"The topic {topic} was made anew or truncated while it was read.")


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
