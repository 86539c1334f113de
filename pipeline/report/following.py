"""Feeds the dashboard from a pipeline's topics. It joins no group, and writes nothing."""

import time
from contextlib import closing
from dataclasses import fields
from typing import Any, NoReturn

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from driftline.errors import RejectedError
from driftline.kafka.clients import client_config, consumer_config
from driftline.kafka.codec import Codec
from driftline.kafka.dead_letters import REASON_CHARACTERS
from driftline.kafka.lag import PATIENCE_SECONDS, Lag
from driftline.kafka.topics import (
    ALARMS,
    DEAD_LETTERS,
    METRICS,
    OUTPUTS,
    PREDICTIONS,
    ROWS,
    partition_counts,
    topic_name,
)
from driftline.records import Alarm, Metrics
from driftline.report.board import Board
from driftline.settings.kafka import KafkaSettings

PULSE_SECONDS = 2


def follow(kafka: KafkaSettings, board: Board) -> NoReturn:
    """Waits out any trouble with Kafka, and says so on the board."""
    partitions = _await_topics(kafka, board)
    config = consumer_config(kafka, f"{kafka.name}.dashboard") | {"enable.partition.eof": True}
    with closing(Consumer(config)) as consumer, closing(Lag(kafka, partitions[ROWS])) as lag:
        _Follower(kafka, board, consumer, lag, partitions).run()


def _await_topics(kafka: KafkaSettings, board: Board) -> dict[str, int]:
    """The partition count of each kind of topic."""
    admin = AdminClient(client_config(kafka))
    kinds = {topic_name(kafka, kind): kind for kind in (ROWS, *OUTPUTS)}
    while True:
        admin.poll(0)
        try:
            counts = partition_counts(admin, kinds, PATIENCE_SECONDS)
            if not (missing := [name for name in kinds if name not in counts]):
                return {kind: counts[name] for name, kind in kinds.items()}
            board.notice = f"Kafka has no topic {missing[0]} yet. Start a worker, or check --name."
        except KafkaException as failure:
            board.notice = _trouble(failure.args[0])
        time.sleep(1)


class _Follower:
    def __init__(
        self,
        kafka: KafkaSettings,
        board: Board,
        consumer: Consumer,
        lag: Lag,
        partitions: dict[str, int],
    ) -> None:
        self._board, self._consumer, self._lag = board, consumer, lag
        self._kinds = {topic_name(kafka, kind): kind for kind in OUTPUTS}
        self._takers = {
            METRICS: (Codec(kafka, METRICS), len(fields(Metrics)), board.add_metrics),
            ALARMS: (Codec(kafka, ALARMS), len(fields(Alarm)), board.add_alarm),
        }
        # Predictions are only counted as they come, so their past is of no use.
        starts = [
            TopicPartition(name, n, OFFSET_END if kind == PREDICTIONS else OFFSET_BEGINNING)
            for name, kind in self._kinds.items()
            for n in range(partitions[kind])
        ]
        consumer.assign(starts)
        self._behind = {(s.topic, s.partition) for s in starts if s.offset == OFFSET_BEGINNING}
        self._errors: dict[tuple[str, int], KafkaError] = {}
        self._predicted = 0

    def run(self) -> NoReturn:
        since = time.monotonic()
        while True:
            self._predicted, due = 0, time.monotonic() + PULSE_SECONDS
            while (now := time.monotonic()) < due:
                for message in self._consumer.consume(2_000, 0.2):
                    self._take(message)
            self._pulse(self._predicted / (now - since))
            since = now

    def _take(self, message: Any) -> None:
        place, error = (message.topic(), message.partition()), message.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            if message.topic():  # The others are about connections, which the pulse tests.
                self._errors[place] = error
            return
        self._errors.pop(place, None)
        if error:
            self._behind.discard(place)
        elif (kind := self._kinds[message.topic()]) == PREDICTIONS:
            self._predicted += 1
        elif kind == DEAD_LETTERS:
            self._board.add_dead_letter(_letter(message))
        else:
            codec, field_count, add = self._takers[kind]
            try:
                record = codec.decode(message.value())
            except RejectedError:
                record = {}
            if len(record) == field_count:  # A registered schema may leave fields out.
                add(record)
            else:
                self._board.add_unreadable()

    def _pulse(self, rate: float) -> None:
        try:
            lag = self._lag.measure()
        except KafkaException as failure:
            self._board.add_pulse(rate or None, None)
            self._board.notice = _trouble(failure.args[0])
            return
        self._board.add_pulse(rate, lag)
        if self._errors:
            self._board.notice = _trouble(next(iter(self._errors.values())))
        else:
            self._board.notice = "Reading the pipeline's past." if self._behind else None


def _letter(message: Any) -> dict[str, Any]:
    headers = dict(message.headers() or ())
    said = {name: headers.get(name) for name in ("reason", "topic", "partition", "offset")}
    return {
        name: (content or b"")[: 4 * REASON_CHARACTERS].decode(errors="replace")
        for name, content in (said | {"key": message.key()}).items()
    }


def _trouble(error: KafkaError) -> str:
    return f"Cannot read from Kafka, and trying again: {error.str().rstrip('.')}."
