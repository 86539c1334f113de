"""Sends a source through Kafka and a worker, and gathers what comes out."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count
from math import inf
from pathlib import Path
from threading import Event
from typing import Any

from confluent_kafka import KafkaException

from driftline.batch import RowBatch, in_batches
from driftline.child_process import ChildProcess
from driftline.errors import DriftlineError
from driftline.kafka import topics
from driftline.kafka.clients import connect, explained
from driftline.kafka.codec import Codec
from driftline.kafka.lag import Lag
from driftline.kafka.reader import Reader
from driftline.local.broker import START_SECONDS, Broker
from driftline.local.results import Record, Results
from driftline.producers.kafka import send_rows
from driftline.producers.sources import Source
from driftline.records import REPORT, Metrics, Row
from driftline.service.main import start_worker
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.worker import WorkerSettings

HAND_OVER_SECONDS = 20


def replay(
    source: Source,
    kafka: KafkaSettings,
    worker: WorkerSettings,
    model: ModelSettings,
    out: Path,
    progress: Callable[[int], None],
) -> Record:
    """Write the same files to `out` as `evaluate` does, and return the summary."""
    results = Results(out, source, model)
    with ExitStack() as running, explained("Kafka failed during the replay"):
        broker = None if kafka.bootstrap else running.enter_context(Broker())
        if broker:
            own = kafka.name, broker.bootstrap, kafka.partitions, START_SECONDS
            kafka = KafkaSettings(*own, output_format=kafka.output_format)
        else:
            kafka = _with_unused_name(kafka)
        # The worker loads while the broker starts.
        process = start_worker(kafka, worker, model, grace=0 if broker else HAND_OVER_SECONDS)
        running.callback(process.stop)
        if broker:
            broker.wait_until_ready()
        partitions = topics.ensure_topics(kafka)
        gatherer = running.enter_context(closing(_Gatherer(kafka, partitions, results, progress)))
        stop = Event()
        thread = running.enter_context(ThreadPoolExecutor())
        sending = thread.submit(send_rows, kafka, _with_reports(source.batches), stop=stop)
        running.callback(stop.set)
        while True:
            if broker:
                broker.check()
            _check_worker(process)
            if not gatherer.poll() and sending.done():
                sending.result()
                if gatherer.all_processed():
                    break
        gatherer.finish()
    return results.finish()


class _Gatherer:
    def __init__(
        self,
        kafka: KafkaSettings,
        partitions: int,
        results: Results,
        progress: Callable[[int], None],
    ) -> None:
        self._results, self._progress = results, progress
        self._kinds = {topics.topic_name(kafka, kind): kind for kind in topics.OUTPUTS}
        self._codecs = {k: Codec(kafka, k) for k in topics.OUTPUTS if k != topics.DEAD_LETTERS}
        self._reader = Reader(kafka, self._kinds)
        self._lag, self._failing_since = Lag(kafka, partitions), inf

    def poll(self) -> bool:
        self._add(messages := self._reader.poll())
        return bool(messages)

    def all_processed(self) -> bool:
        """Whether the group has committed every row. Ask only once they are all sent."""
        self._failing_since = min(self._failing_since, time.monotonic())
        try:
            lag = self._lag.measure()
        except KafkaException:  # A new broker takes a moment to find its groups.
            if time.monotonic() > self._failing_since + topics.SECONDS:
                raise
            return False
        self._failing_since = inf
        return not lag

    def finish(self) -> None:
        # The last commit can show in the group's offsets before it does in the topics.
        for messages in self._reader.until(self._reader.ends(with_open_transactions=True)):
            self._add(messages)

    def close(self) -> None:
        self._reader.close()
        self._lag.close()

    def _add(self, messages: list[Any]) -> None:
        found = defaultdict(list)
        for message in messages:
            kind, stream = self._kinds[message.topic()], message.key().decode(errors="replace")
            if kind == topics.DEAD_LETTERS:
                record = {"stream": stream, "reason": dict(message.headers())["reason"].decode()}
            else:
                record = self._codecs[kind].decode(message.value())
            # As in `evaluate`: their schema has the fields in another order.
            found[kind, stream].append(Metrics(**record) if kind == topics.METRICS else record)
        for (kind, stream), records in found.items():
            self._results.add(kind, stream, records)
        self._progress(self._results.counts[topics.PREDICTIONS])


def _with_reports(batches: Iterable[RowBatch]) -> Iterator[RowBatch]:
    """End each stream by asking for the metrics of its unfinished window."""
    streams: dict[str, Row] = {}
    for batch in batches:
        streams |= dict.fromkeys(batch.streams.tolist(), Row(command=REPORT))
        yield batch
    yield from in_batches(streams.items())


def _with_unused_name(kafka: KafkaSettings) -> KafkaSettings:
    """A replay starts from no models, and must not feed a pipeline that is in use."""
    admin = connect(kafka)
    for number in count(1):
        candidate = replace(kafka, name=f"{kafka.name}-{number}") if number > 1 else kafka
        names = [topics.topic_name(candidate, kind) for kind in topics.KINDS]
        if not (existing := topics.partition_counts(admin, names)):
            break
        with closing(Reader(candidate, existing)) as reader:
            if not any(reader.ends(with_open_transactions=True).values()):
                break
    if candidate is not kafka:
        print(f"{kafka.name}.* is in use, so this replay uses {candidate.name}.*", file=sys.stderr)
    return candidate


def _check_worker(process: ChildProcess) -> None:
    if not process.running:
        lines = [line for line in process.output().splitlines() if " INFO " not in line]
        raise DriftlineError(f"The worker stopped. {lines[-1] if lines else 'It was killed.'}")
