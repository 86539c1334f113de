"""The worker's one transactional producer, and the fence between a partition's owners."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from driftline.kafka.clients import consumer_config, producer_config
from driftline.kafka.deadline import send_offsets
from driftline.kafka.topics import CHANGELOG, KINDS, OUTPUTS, ROWS, topic_name
from driftline.settings.kafka import KafkaSettings
from driftline.worker.outbox import Outgoing
from driftline.worker.store import changelog_key

Interrupted = Callable[[], bool]

BARRIER = changelog_key("", "@barrier")
PATIENCE_SECONDS = 120
FENCED = (KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH)


class InterruptedWaitError(Exception):
    """What was being waited for is no longer wanted."""


class SharedIdError(ConnectionError):
    """Another producer has taken this one's transactional id."""


class Transactions:
    def __init__(self, kafka: KafkaSettings, worker_id: str, seconds: float) -> None:
        self._topics = {kind: topic_name(kafka, kind) for kind in KINDS}
        self._seconds = seconds
        config = producer_config(kafka) | {"message.timeout.ms": int(seconds * 1000)}
        self._plain = Producer(config)
        transactional = {
            "transactional.id": f"{kafka.name}.worker.{worker_id}",
            "transaction.timeout.ms": int(seconds * 1000),
            "queue.buffering.max.messages": 0,  # No limit: a step's size bounds it.
        }
        self._producer = Producer(config | transactional)
        self._offsets = Consumer(consumer_config(kafka, kafka.name))  # It never joins the group.

    def open(self, interrupted: Interrupted) -> None:
        """This also ends any transaction that an earlier producer with our id left open."""
        for kind in (*OUTPUTS, CHANGELOG):  # Or the first commit would wait to find the leaders.
            self._producer.list_topics(self._topics[kind], self._seconds)
        _patiently(self._producer.init_transactions, interrupted)

    def commit(self, work: Iterable[tuple[int, int, list[Outgoing]]], member: bytes) -> None:
        """Commit each partition's records and position, all or nothing."""
        began = time.monotonic()
        try:
            self._commit(work, member)
        except KafkaException as failure:
            # Kafka also fences a producer whose transaction has timed out.
            if failure.args[0].code() in FENCED and time.monotonic() - began < self._seconds:
                raise SharedIdError(failure.args[0].str()) from None
            raise

    def _commit(self, work: Iterable[tuple[int, int, list[Outgoing]]], member: bytes) -> None:
        producer, topics, offsets = self._producer, self._topics, []
        # 1. Begin only now, with all the work done, so that a slow model cannot time it out.
        producer.begin_transaction()
        # 2. Outputs, dead letters, snapshots and progress go to their input's partition number.
        for number, position, outgoing in work:
            for kind, key, value, headers in outgoing:
                producer.produce(topics[kind], value, key, number, headers=headers)  # type: ignore[arg-type]
            offsets.append(TopicPartition(topics[ROWS], number, position))
        # 3. The fence: the broker refuses offsets from an outdated member or generation.
        send_offsets(producer, offsets, member, self._seconds)
        # 4. It all becomes visible.
        producer.commit_transaction(self._seconds)

    def settled_offsets(self, numbers: list[int], interrupted: Interrupted) -> dict[int, int]:
        """The group's offsets, or negative numbers. After this, no earlier owner can commit."""
        asked = [TopicPartition(self._topics[ROWS], number) for number in numbers]
        found = _patiently(lambda seconds: self._offsets.committed(asked, seconds), interrupted)
        for partition in found:
            if partition.error:
                raise KafkaException(partition.error)
        return {partition.partition: partition.offset for partition in found}

    def write_barriers(self, numbers: list[int]) -> dict[int, int]:
        """End each changelog partition with a plain record, and return the offsets of those.

        A reader of committed records reaches it only once every earlier transaction has ended.
        """
        return self.write_plainly([(number, BARRIER, b"1") for number in numbers])

    def write_plainly(self, records: Iterable[tuple[int, bytes, bytes | None]]) -> dict[int, int]:
        """Write to the changelog outside a transaction, and return each partition's last offset."""
        reports: list[tuple[KafkaError | None, Any]] = []
        for number, key, value in records:
            self._plain.produce(
                self._topics[CHANGELOG],
                value,
                key,
                number,
                on_delivery=lambda *report: reports.append(report),
            )
        self._plain.flush()
        for error, _ in reports:
            if error:
                raise KafkaException(error)
        return {message.partition(): message.offset() for _, message in reports}

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.abort_transaction(2)  # If one is open, it blocks readers until then.
        self._offsets.close()
        del self._producer, self._plain


def _patiently[T](call: Callable[[float], T], interrupted: Interrupted) -> T:
    deadline, seconds = time.monotonic() + PATIENCE_SECONDS, 1.0
    while not interrupted():
        try:
            return call(seconds)
        except KafkaException as failure:
            error = failure.args[0]
            passing = error.retriable() or error.code() == KafkaError._TIMED_OUT
            if not passing or time.monotonic() > deadline:
                raise
            seconds = min(seconds + 0.5, 3)
    raise InterruptedWaitError
