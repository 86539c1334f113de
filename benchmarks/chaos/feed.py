"""Rows that keep coming through all the faults, from streams that drift."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from random import Random
from threading import Event
from typing import Any

from confluent_kafka import Producer

from driftline.kafka.clients import producer_config
from driftline.kafka.codec import Codec
from driftline.kafka.topics import ROWS, topic_name
from driftline.records import REPORT, Row
from driftline.settings.kafka import KafkaSettings

STREAMS = [f"s{number}" for number in range(8)]
"""Each of three partitions gets at least two."""
CONCEPT_ROWS = 1_200
LEAST_ROWS = 3 * CONCEPT_ROWS
"""Of each stream, so that even a short run raises alarms."""
LABEL_DELAY = 150
BURST_ROUNDS, PAUSE_SECONDS = 13, 0.7


class Feed:
    def __init__(self, kafka: KafkaSettings, seed: int) -> None:
        self._topic, self._codec = topic_name(kafka, ROWS), Codec(kafka, ROWS)
        self._config = producer_config(kafka) | {"max.in.flight": 1}
        self._rounds = _rounds(Random(seed))
        self.stop = Event()
        self.sent: list[tuple[str, Row]] = []

    def run(self) -> None:
        """Send until stopped, and end each stream with a report."""
        errors: list[Any] = []
        patient = {"message.timeout.ms": 0, "on_delivery": lambda error, _: errors.append(error)}
        producer, rounds = Producer(self._config | patient), 0
        while rounds < LEAST_ROWS or not self.stop.is_set():
            self.sent += (rows := next(self._rounds))
            self._send(producer, rows)
            if (rounds := rounds + 1) > CONCEPT_ROWS and not rounds % BURST_ROUNDS:
                self.stop.wait(PAUSE_SECONDS)
        self._send(producer, [(stream, Row(command=REPORT)) for stream in STREAMS])
        if producer.flush(120) or any(errors):
            raise RuntimeError(f"Rows were not delivered: {next(filter(None, errors), 'timeout')}")

    def abort_some(self, random: Random) -> None:
        """Put other rows of the same streams among the real ones, and take them back."""
        producer = Producer(self._config | {"transactional.id": "chaos-aborts"})
        producer.init_transactions(120)
        producer.begin_transaction()
        for rows in islice(_rounds(random), 3):
            self._send(producer, rows)
            time.sleep(PAUSE_SECONDS)
        if producer.flush(60):
            raise RuntimeError("The rows to abort were not delivered")
        producer.abort_transaction(120)

    def _send(self, producer: Producer, rows: list[tuple[str, Row]]) -> None:
        for stream, row in rows:
            producer.produce(self._topic, self._codec.encode(vars(row)), stream)
        producer.poll(0)


def _rounds(random: Random) -> Iterator[list[tuple[str, Row]]]:
    """A row of each stream at a time. Labels flip, a column jumps, and two streams' labels lag."""
    late = {stream: deque[Row]() for stream in STREAMS[:2]}
    for number in count():
        rows, concept = [], number // CONCEPT_ROWS
        for stream in STREAMS:
            x, y, z = random.random(), random.random(), random.gauss(5 * (concept // 2 % 2), 1)
            name, label = f"r{number}", str((x > y) == concept % 2)
            row = Row(name, {"x": x, "y": y, "z": z}, None if stream in late else label)
            rows.append((stream, row))
            if stream in late:
                late[stream].append(Row(name, None, label))
                if len(late[stream]) > LABEL_DELAY:
                    rows.append((stream, late[stream].popleft()))
        yield rows
