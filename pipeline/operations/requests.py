"""Sends commands on NAME.rows, and waits for the workers' replies."""

import secrets
import time
from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import count
from threading import Event
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaException, TopicPartition

from driftline.errors import DriftlineError
from driftline.kafka.clients import connect, consumer_config, explained
from driftline.kafka.replies import Awaited, Reply
from driftline.kafka.topics import (
    CHANGELOG,
    ROWS,
    end_offsets,
    partition_counts,
    partition_of,
    topic_name,
)
from driftline.producers.kafka import sending
from driftline.records import UPLOAD, Features, Row
from driftline.settings.kafka import KafkaSettings

PART_BYTES = 192 * 1024
BATCH_BYTES = 16 * 2**20
BATCH_REQUESTS = 16
"""A batch may land in one commit, which must fit the transaction's timeout."""


class Request(NamedTuple):
    stream: str
    command: str
    arguments: Features
    file: bytes = b""


class Requests:
    def __init__(self, kafka: KafkaSettings, wait_seconds: float) -> None:
        self._kafka, self._wait_seconds, self._admin = kafka, wait_seconds, connect(kafka)
        self._changelog, rows = topic_name(kafka, CHANGELOG), topic_name(kafka, ROWS)
        with explained(f"Cannot find the topics {kafka.name}.*"):
            counts = partition_counts(self._admin, [rows, self._changelog])
        if len(counts) < 2:
            raise DriftlineError(
                f"Kafka has no pipeline {kafka.name}. Check --name, or start a worker first."
            )
        self._partitions = counts[rows]

    def keys(self) -> list[str]:
        """One for each partition, to address a command to all of them."""
        found: dict[int, str] = {}
        for key in map(str, count()):
            found.setdefault(partition_of(key.encode(), self._partitions), key)
            if len(found) == self._partitions:
                break
        return list(found.values())

    def tell(self, stream: str, command: str) -> None:
        """Send a command that gets no answer."""
        self._send([(stream, Row(command=command))])

    def ask(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply]]:
        batch, largest = list[Request](), BATCH_BYTES  # Until a reply shows how large they are.
        for request in requests:
            batch.append(request)
            size = sum(len(asked.file) + largest for asked in batch)
            if size >= BATCH_BYTES or len(batch) == BATCH_REQUESTS:
                replies = self._exchange(batch)
                yield from zip(batch, replies, strict=True)
                batch, largest = [], max(len(reply.file) for reply in replies)
        if batch:
            yield from zip(batch, self._exchange(batch), strict=True)

    def _exchange(self, batch: list[Request]) -> list[Reply]:
        # An id starts with the time, by which a worker drops the oldest of abandoned uploads.
        named = {f"{time.time_ns():x}{secrets.token_hex(8)}": request for request in batch}
        awaited = Awaited(list(named))
        with explained(f"Cannot read {self._changelog}"):
            consumer = Consumer(consumer_config(self._kafka, f"{self._kafka.name}.reader"))
            try:
                consumer.assign(self._ends(batch))
                self._send(row for pair in named.items() for row in rows_of(*pair))
                deadline = time.monotonic() + self._wait_seconds
                while len(awaited.replies) < len(named):
                    if time.monotonic() > deadline:
                        raise DriftlineError(
                            f"No worker answered within {self._wait_seconds:g} s. The command "
                            "stays queued, and takes effect when a worker reaches it. Check that "
                            "one is running; if it has a backlog, `models list --wait` longer."
                        )
                    for message in consumer.consume(100, 0.05):
                        if error := message.error():
                            raise KafkaException(error)
                        awaited.take(message)
            finally:
                consumer.close()
        return [awaited.replies[id] for id in named]

    def _send(self, rows: Iterable[tuple[str, Row]]) -> None:
        with sending(self._kafka, Event()) as producer:
            for stream, row in rows:
                producer.send(stream, producer.codec.encode(vars(row)))

    def _ends(self, batch: list[Request]) -> list[TopicPartition]:
        numbers = {partition_of(request.stream.encode(), self._partitions) for request in batch}
        ends = end_offsets(self._admin, [(self._changelog, number) for number in numbers])
        return [TopicPartition(*partition, end) for partition, end in ends.items()]


def rows_of(id: str, request: Request) -> Iterator[tuple[str, Row]]:
    """The command comes after its file, so a sender that is interrupted changes nothing."""
    for part, at in enumerate(range(0, len(request.file), PART_BYTES)):
        data = b64encode(request.file[at : at + PART_BYTES]).decode()
        yield request.stream, Row(id, {"part": float(part), "data": data}, command=UPLOAD)
    yield request.stream, Row(id, request.arguments or None, command=request.command)
