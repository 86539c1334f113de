"""Sends rows to NAME.rows."""

import time
from collections.abc import Callable, Iterable
from threading import Event

from confluent_kafka import KafkaError, KafkaException, Producer

from pipeline.records import Row
from pipeline.settings.kafka import KafkaSettings
from pipeline.wire.clients import explained, producer_config
from pipeline.wire.codec import Codec
from pipeline.wire.topics import ROWS, topic_name

DELIVERY_SECONDS = 60


def send_rows(
    kafka: KafkaSettings,
    rows: Iterable[tuple[str, Row]],
    rate: float | None = None,
    progress: Callable[[int], None] = lambda done: None,
    stop: Event | None = None,
) -> int:
    """Return how many rows, late labels aside, were sent, once Kafka has them all or on `stop`."""
    stop = stop or Event()
    topic, codec, errors = topic_name(kafka, ROWS), Codec(kafka, ROWS, stop), list[KafkaError]()
    config = {
        "linger.ms": 0 if rate else 20,
        "max.in.flight": 1,  # Idempotence keeps the order only once a first batch has landed.
        "message.timeout.ms": DELIVERY_SECONDS * 1000,
        "queue.buffering.max.kbytes": 64 * 1024,
        "delivery.report.only.error": True,
        "on_delivery": lambda error, _: errors.append(error),
    }

    def wait(seconds: float) -> None:
        producer.poll(seconds)
        if errors:
            raise KafkaException(errors[0])

    def send(key: bytes, value: bytes) -> None:
        while not stop.is_set():
            try:
                producer.produce(topic, value, key)
                return
            except BufferError:
                wait(0.05)

    sent, started = 0, time.monotonic()
    with explained(f"Cannot send a row to {topic}"):
        producer = Producer(producer_config(kafka) | config)
        try:
            for stream, row in rows:
                arrives = row.features is not None
                if rate and arrives:
                    time.sleep(max(0, started + sent / rate - time.monotonic()))
                send(stream.encode(), codec.encode(vars(row)))
                sent += arrives
                if rate or sent % 1000 == 0:
                    wait(0)
                    progress(sent)
                if stop.is_set():
                    break
            while producer.flush(0.1) and not stop.is_set():
                wait(0)
            wait(0)
        finally:
            producer.flush(2)  # The rows before an error in the source still go out.
            producer.purge()
            producer.flush(0)
    progress(sent)
    return sent
