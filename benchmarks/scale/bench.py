"""One pipeline on a broker of its own, with a supply of rows and the means to watch a worker."""

import os
import random
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from math import sin, tau
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from confluent_kafka import Producer

from benchmarks.chaos.judge import Judge, is_exact, wait_until
from benchmarks.chaos.workers import Worker
from driftline.kafka.clients import producer_config
from driftline.kafka.codec import Codec
from driftline.kafka.topics import CHANGELOG, ROWS, ensure_topics, topic_name
from driftline.local.broker import Broker
from driftline.records import REPORT, Row
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings

POOL = 20_000
"""Rows are drawn from this many, which are encoded once."""
MB = 1e6


class Sample(NamedTuple):
    rows: int
    memory_mb: float
    changelog_mb: float
    load: float


class Bench(ExitStack):
    def __init__(self, partitions: int, columns: int, compact: bool = True) -> None:
        super().__init__()
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="driftline-scale-")))
            properties = {"log.cleaner.enable": str(compact).lower()}
            broker = stack.enter_context(Broker(None, self._folder / "data", properties))
            broker.wait_until_ready()
            self.kafka = KafkaSettings(bootstrap=broker.bootstrap, partitions=partitions)
            ensure_topics(self.kafka)
            self.judge = stack.enter_context(closing(Judge(self.kafka)))
            self.push(stack.pop_all())
        self._random, self._codec = random.Random(0), Codec(self.kafka, ROWS)
        self._pool = [self._draw(columns) for _ in range(POOL)]
        self._producer = Producer(producer_config(self.kafka) | {"max.in.flight": 1})
        self._workers = 0
        self.watched: dict[str, list[Row]] = {}
        """The rows so far of the streams that `is_exact` checks."""
        self.samples: list[Sample] = []

    def start_worker(self, **settings: Any) -> Worker:
        self._workers += 1
        log = self._folder / f"worker-{self._workers}.log"
        return self.enter_context(Worker(self.kafka, log, device="cpu", **settings))

    def send(self, streams: Iterable[str]) -> None:
        """One row for each."""
        for stream in streams:
            row, value = self._random.choice(self._pool)
            self._produce(stream, value)
            if stream in self.watched:
                self.watched[stream].append(row)
        self._producer.flush()

    def send_parts(self, stream: str, ids: Iterable[int], *, labels: bool) -> None:
        """Rows without their labels, or those labels."""
        for number in ids:
            whole, id = self._pool[number % POOL][0], f"{number:032x}"
            row = Row(id, label=whole.label) if labels else Row(id, whole.features)
            self._produce(stream, self._codec.encode(vars(row)))
        self._producer.flush()

    def send_customers(self, stream: str, customers: Iterable[int]) -> None:
        """One row for each, with the ids of the customer and of their device."""
        for number in customers:
            row = self._random.choice(self._pool)[0]
            ids = {"customer": f"customer-{number:x}", "device": f"device-{number:x}"}
            row = replace(row, features={**(row.features or {}), **ids})
            self._produce(stream, self._codec.encode(vars(row)))
        self._producer.flush()

    def send_fleet(self, stream: str, series: int, rows: int) -> None:
        """Hourly sales, of each shop in turn."""
        for number in range(rows):
            hour, shop = divmod(number, series)
            sales = (100 + shop % 50) * (2 + sin(hour / 24 * tau + shop)) + self._random.gauss(0, 9)
            time = datetime.fromtimestamp(1.7e9 + 3_600 * hour, UTC).isoformat()
            row = Row(None, {"shop": f"shop-{shop}", "time": time}, sales)
            self._produce(stream, self._codec.encode(vars(row)))
        self._producer.flush()

    def watch(self, worker: Worker, rows: float = float("inf")) -> None:
        """Take samples until the worker has no lag, or has done that many rows."""
        ends = self.judge.ends(ROWS)

        def done() -> bool:
            worker.check()
            memory, so_far = worker.process.memory_info().rss, sum(self.judge.committed().values())
            self.samples.append(
                Sample(so_far, memory / MB, self.stored_mb(CHANGELOG), os.getloadavg()[0])
            )
            return so_far >= min(rows, sum(ends.values()))

        wait_until(done, seconds=6 * 3600, pause=0.5)

    def seconds_to_catch_up(self, worker: Worker, streams: list[str]) -> float:
        started = time.monotonic()
        self.send(streams)
        self.watch(worker)
        return time.monotonic() - started

    def is_exact(self, worker: Worker, sent: int, model: ModelSettings) -> bool:
        """Whether every row has one prediction, and the watched streams match `evaluate`."""
        for stream in self.watched:
            self._produce(stream, self._codec.encode(vars(Row(command=REPORT))))
        self._producer.flush()
        self.watch(worker)
        rows = [(stream, row) for stream, its in self.watched.items() for row in its]
        verdict = self.judge.compare(rows, model)
        return is_exact(verdict) and verdict["predictions"]["total"] == sent

    def stored_mb(self, kind: str) -> float:
        """A topic's size on the broker's disk, where batches are compressed with LZ4."""
        size = 0
        for file in self._folder.glob(f"data/{topic_name(self.kafka, kind)}-*/*.log"):
            with suppress(FileNotFoundError):  # The cleaner has just replaced it.
                size += file.stat().st_size
        return size / MB

    def _draw(self, columns: int) -> tuple[Row, bytes]:
        values = [self._random.random() for _ in range(columns)]
        label = str(int(values[0] + self._random.gauss(0, 0.1) > values[1]))
        row = Row(None, {f"f{n}": value for n, value in enumerate(values)}, label)
        return row, self._codec.encode(vars(row))

    def _produce(self, stream: str, value: bytes) -> None:
        while True:
            with suppress(BufferError):
                return self._producer.produce(topic_name(self.kafka, ROWS), value, stream)
            self._producer.poll(0.05)
