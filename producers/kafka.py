"""Sends rows to NAME.rows."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from threading import Event

from confluent_kafka import KafkaError, KafkaException, Producer

from driftline.batch import RowBatch
from driftline.kafka.clients import explained, producer_config
from driftline.kafka.codec import Codec
from driftline.kafka.topics import ROWS, topic_name
from driftline.settings.kafka import KafkaSettings

DELIVERY_SECONDS = 60.0


class RowProducer:
    """Raises KafkaException. Its waits end early once `stop` is set."""

    def __init__(
        self, kafka: KafkaSettings, stop: Event, linger_ms: int, seconds: float = DELIVERY_SECONDS
    ) -> None:
        self.failures: list[KafkaError] = []
        """One for each message that Kafka did not confirm."""
        self._topic, self._stop = topic_name(kafka, ROWS), stop
        self.codec, failures = Codec(kafka, ROWS, stop), self.failures
        config = {
            "linger.ms": linger_ms,
            "max.in.flight": 1,  # Idempotence keeps the order only once a first batch has landed.
            "message.timeout.ms": round(seconds * 1000),
            "queue.buffering.max.kbytes": 64 * 1024,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
        }
        self._producer = Producer(producer_config(kafka) | config)

    def send(self, stream: str, value: bytes) -> None:
        """Queue an encoded row, after waiting for room."""
        key = stream.encode()
        while True:
            try:
                return self._producer.produce(self._topic, value, key)
            except BufferError:
                self.check(0.05)
                if self._stop.is_set():
                    return None

    def check(self, seconds: float = 0) -> None:
        """Raise if any message has failed."""
        self._producer.poll(seconds)
        if self.failures:
            raise KafkaException(self.failures[0])

    def flush(self) -> None:
        while self._producer.flush(0.1) and not self._stop.is_set():
            self.check()
        self.check()

    def close(self) -> None:
        """What is still queued gets a moment to go out, and then counts among the failures."""
        self._producer.flush(2)
        self._producer.purge()
        self._producer.flush(0)


@contextmanager
def sending(kafka: KafkaSettings, stop: Event, linger_ms: int = 20) -> Iterator[RowProducer]:
    """Once it ends without an error, Kafka has every row, or `stop` was set."""
    with (
        explained(f"Cannot send a row to {topic_name(kafka, ROWS)}"),
        closing(RowProducer(kafka, stop, linger_ms)) as producer,
    ):
        yield producer
        producer.flush()


def send_rows(
    kafka: KafkaSettings,
    batches: Iterable[RowBatch],
    rate: float | None = None,
    progress: Callable[[int], None] = lambda done: None,
    stop: Event | None = None,
) -> int:
    """Return how many rows, late labels aside, were sent, once Kafka has them all or on `stop`."""
    from driftline.kafka.batch_codec import encode_rows  # `Sender` does without Numba's import.

    stop = stop or Event()
    sent, started = 0, time.monotonic()
    with sending(kafka, stop, linger_ms=0 if rate else 20) as producer:
        messages = chain.from_iterable(
            zip(b.streams, encode_rows(producer.codec, b), b.has_features.tolist(), strict=True)
            for b in batches
        )
        for stream, value, arrives in messages:
            if rate and arrives:
                time.sleep(max(0, started + sent / rate - time.monotonic()))
            producer.send(stream, value)
            sent += arrives
            if rate or sent % 1000 == 0:
                producer.check()
                progress(sent)
            if stop.is_set():
                break
    progress(sent)
    return sent
