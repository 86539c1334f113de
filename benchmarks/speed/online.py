"""Times a contender from outside: the same clients and the same clocks for each."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from statistics import fmean, quantiles
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.speed.contenders import Contender
from benchmarks.speed.offline import Speed, quality
from driftline.batch import in_rows
from driftline.kafka.clients import consumer_config, producer_config
from driftline.kafka.topics import PREDICTIONS
from driftline.labels.classes import class_name

Message = tuple[str, bytes]
PATIENCE_SECONDS = 300
TRICKLE_RATE, TRICKLE_ROWS = 200, 4_000


class Trial(ExitStack):
    """Once entered, the contender runs and has predicted the workload's first row."""

    def __init__(self, contender: Contender) -> None:
        super().__init__()
        self.contender, kafka = contender, contender.kafka
        self.labels: dict[int, Any] = {}
        self._runs = itertools.count()
        self.messages, self.peak_mb = self._encode(), 0.0
        self._config = producer_config(kafka) | {"queue.buffering.max.messages": 0}
        self._producer = Producer(self._config | {"linger.ms": 0})
        self._reader = self.enter_context(closing(Consumer(consumer_config(kafka, "reader"))))
        topic, numbers = f"{kafka.name}.{PREDICTIONS}", range(kafka.partitions or 1)
        self._reader.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in numbers])
        self.startup_seconds = self._start_and_predict()

    def backlog(self, keep: int = 0) -> Speed:
        """All the rows but the last `keep` appear at once, as one transaction."""
        count = len(self.messages) - keep
        messages, self.messages = self.messages[:count], self.messages[count:]
        producer = Producer(self._config | {"transactional.id": f"{self.contender.topic}.sender"})
        producer.init_transactions(60)
        producer.begin_transaction()
        for key, value in messages:
            producer.produce(self.contender.topic, value, key)
        producer.flush()
        cpu, rows = self._cpu_seconds(), len(self.labels) - keep - 1
        producer.commit_transaction(60)
        values = self._receive(rows)
        rate = rows / (self._cpu_seconds() - cpu)
        return Speed(rate, self._quality(dict(map(self.contender.read, values))))

    def new_backlog(self) -> Speed:
        """A backlog that can be repeated: the same rows, each time for new streams."""
        messages, run = self.messages, next(self._runs)
        self.messages = [(f"{run}-{key}", value) for key, value in messages]
        speed, self.messages = self.backlog(), messages
        return speed

    def trickle(self) -> tuple[float, float]:
        """The median and 99th percentile, in ms, from when a row is due to its prediction."""
        start = time.monotonic() + 0.5
        due = [start + n / TRICKLE_RATE for n in range(TRICKLE_ROWS)]

        def send() -> None:
            for when in due:
                time.sleep(max(when - time.monotonic(), 0))
                self._send_one()

        with ThreadPoolExecutor() as threads:
            threads.submit(send)
            arrivals = [(self._receive(1)[0], time.monotonic()) for _ in due]
        ids = [self.contender.read(value)[0] for value, _ in arrivals]
        waits = [at - due[id - min(ids[:100])] for id, (_, at) in zip(ids, arrivals, strict=True)]
        percentiles = quantiles(waits, n=100)
        return 1e3 * percentiles[49], 1e3 * percentiles[98]

    def recovery_seconds(self) -> float:
        """From a SIGKILL to the first prediction of a successor that starts at once."""
        self._kill()
        return self._start_and_predict()

    def _kill(self) -> None:
        if self._process.poll() is None:
            self._process.kill()
            self._process.wait()

    def _encode(self) -> list[Message]:
        messages, ids = [], dict[str | None, str]()
        for stream, row in in_rows(self.contender.workload.source().batches):
            if row.features is not None:
                ids[row.id] = str(len(self.labels))
            if row.features is not None or row.label is not None:
                self.labels[int(ids[row.id])] = row.label
            messages.append((stream, self.contender.write(stream, replace(row, id=ids[row.id]))))
        return messages

    def _start_and_predict(self) -> float:
        self._send_one()
        started, self._process = time.monotonic(), self.contender.start()
        self.callback(self._kill)
        self._receive(1)
        return time.monotonic() - started

    def _send_one(self) -> None:
        key, value = self.messages.pop(0)
        self._producer.produce(self.contender.topic, value, key)

    def _receive(self, count: int) -> list[Any]:
        values, deadline = list[Any](), time.monotonic() + PATIENCE_SECONDS
        while len(values) < count:
            if self._process.poll() is not None or time.monotonic() > deadline:
                log = self.contender.folder / f"{self.contender.kafka.name}.log"
                raise RuntimeError(f"{len(values)} of {count} predictions:\n{log.read_text()}")
            batch = self._reader.consume(min(count - len(values), 10_000), 0.1)
            values += [message.value() for message in batch if not message.error()]
            if count > 1:
                self.peak_mb = max(self.peak_mb, self._process.memory_info().rss / 1e6)
        return values

    def _cpu_seconds(self) -> float:
        return sum(self._process.cpu_times()[:2])

    def _quality(self, predictions: dict[int, Any]) -> str:
        pairs = [(p, self.labels[id]) for id, p in predictions.items() if p is not None]
        if self.contender.workload.data.regression:
            return quality(None, fmean(abs(p - label) for p, label in pairs))
        return quality(fmean(p == class_name(label) for p, label in pairs))
