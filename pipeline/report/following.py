"""Feeds the dashboard from a pipeline's topics. It joins no group, and writes nothing."""

import time
from contextlib import closing, suppress
from typing import Any, NoReturn

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from driftline.errors import DriftlineError, RejectedError
from driftline.kafka.clients import connect, explained
from driftline.kafka.codec import Codec
from driftline.kafka.dead_letters import REASON_CHARACTERS
from driftline.kafka.lag import PATIENCE_SECONDS, IntakePositions, Lag
from driftline.kafka.reader import Reader
from driftline.kafka.topics import (
    ALARMS,
    DEAD_LETTERS,
    INTAKE,
    METRICS,
    OUTPUTS,
    PREDICTIONS,
    ROWS,
    end_offsets,
    topic_name,
)
from driftline.records import Alarm, Early, Measures, Metrics
from driftline.report.board import READING_PAST, Board
from driftline.report.stalls import Stalls
from driftline.settings.kafka import KafkaSettings
from driftline.settings.source import DEFAULT_STREAM

PULSE_SECONDS = 2
LATE_SECONDS = 10
"""It says so, when it has yet to read a record that was written this long ago."""
PAST_PREDICTIONS = 500_000
"""They show the streams that are too young for a metrics record."""
TROUBLE = "Cannot read from Kafka, and trying again"


def follow(kafka: KafkaSettings, board: Board) -> NoReturn:
    """Waits out any trouble, and says so on the board. Topics that are made anew are read anew."""
    while True:
        try:
            with explained(TROUBLE):
                kinds = (*OUTPUTS, INTAKE) if _has_intake(kafka, connect(kafka)) else OUTPUTS
                names = {topic_name(kafka, kind): kind for kind in kinds}
                with (
                    closing(Reader(kafka, names)) as reader,
                    closing(Lag(kafka, reader.partitions)) as lag,
                ):
                    _Follower(kafka, board, reader, lag, names).run()
        except DriftlineError as error:
            board.add_pulse(None, None, None)
            board.notice = str(error)
            time.sleep(PULSE_SECONDS)


def _has_intake(kafka: KafkaSettings, admin: AdminClient) -> bool:
    name = topic_name(kafka, INTAKE)
    return not admin.list_topics(name, PATIENCE_SECONDS).topics[name].error


class _Follower:
    def __init__(
        self, kafka: KafkaSettings, board: Board, reader: Reader, lag: Lag, kinds: dict[str, str]
    ) -> None:
        """`kinds` has the kind of each of the reader's topics."""
        self._kafka, self._board, self._reader, self._lag = kafka, board, reader, lag
        self._kinds, self._stalls = kinds, Stalls()
        self._codecs = {kind: Codec(kafka, kind) for kind in (METRICS, ALARMS, PREDICTIONS)}
        self._intake = IntakePositions()
        self._past = self._goal = reader.ends()
        self._goal_at = self._read_until = time.monotonic()
        """When the topics ended at the goal, and when they did at the last that was reached."""
        self._new_predictions = 0
        recent = PAST_PREDICTIONS // reader.partitions
        reader.start_at(
            {
                at: max(end - recent, 0) if kinds[at[0]] == PREDICTIONS else 0
                for at, end in self._past.items()
            }
        )
        board.start_anew()

    def run(self) -> None:
        """It returns if the pipeline gains an intake, whose topic must be read too."""
        since, lacks_intake = time.monotonic(), INTAKE not in self._kinds.values()
        while True:
            self._new_predictions, due = 0, time.monotonic() + PULSE_SECONDS
            while (now := time.monotonic()) < due:
                self._take(self._reader.poll())
            rate, since = self._new_predictions / (now - since), now
            try:
                self._board.notice = self._pulse(rate)
                if lacks_intake and _has_intake(self._kafka, self._reader.admin):
                    return
            except KafkaException as failure:
                self._board.add_pulse(rate or None, None, None)
                self._board.notice = f"{TROUBLE}: {failure.args[0].str().rstrip('.')}."

    def _take(self, messages: list[Any]) -> None:
        last_predictions = {}
        for message in messages:
            topic = message.topic()
            if (kind := self._kinds[topic]) == PREDICTIONS:
                last_predictions[message.key()] = message
                self._new_predictions += message.offset() >= self._past[topic, message.partition()]
            elif kind == DEAD_LETTERS:
                self._board.add_dead_letter(_letter(message, topic_name(self._kafka, ROWS)))
            elif kind == INTAKE:
                self._intake.add(message.key() or b"", message.value())
            else:
                self._add_record(kind, message.value())
        for message in last_predictions.values():
            with suppress(RejectedError, KeyError):
                record = self._codecs[PREDICTIONS].decode(message.value())
                self._board.add_prediction(record["stream"], record["row"])

    def _add_record(self, kind: str, value: bytes | None) -> None:
        try:
            record = _in_full(kind, self._codecs[kind].decode(value))
        except (RejectedError, TypeError):  # A registered schema may leave out what is needed.
            self._board.add_unreadable()
        else:
            (self._board.add_metrics if kind == METRICS else self._board.add_alarm)(record)

    def _pulse(self, rate: float) -> str | None:
        """Measure the lag, and say why the figures are not up to date, if they are not."""
        reader, now = self._reader, time.monotonic()
        workers = self._lag.of_workers()
        if not reader.has_reached(self._past):
            return READING_PAST
        self._board.is_loading = False
        intake = self._lag.past(self._intake.offsets())
        if reader.has_reached(self._goal):
            goal = end_offsets(reader.admin, self._goal, False, PATIENCE_SECONDS)
            self._read_until = now if reader.has_reached(goal) else self._goal_at
            self._goal, self._goal_at = goal, now
        uncopied = sum(backlog.waiting for backlog in intake)
        self._board.add_pulse(
            rate, uncopied + sum(backlog.waiting for backlog in workers), uncopied
        )
        stall = self._stalls.check(workers, intake, now)
        if reader.cut_off_since or now - self._read_until > LATE_SECONDS:
            return "The dashboard is catching up with the pipeline's records."
        return stall


def _in_full(kind: str, record: dict[str, Any]) -> dict[str, Any]:
    """With the defaults of the fields that an earlier release did not write."""
    if kind == ALARMS:
        return vars(Alarm(**record))
    return vars(Metrics(**record)) | {
        "so_far": vars(Measures(**record["so_far"])),
        "early": vars(Early(**record.get("early", {}))),
    }


def _letter(message: Any, rows_topic: str) -> dict[str, Any]:
    headers = dict(message.headers() or ())
    said = {name: headers.get(name) for name in ("reason", "topic", "partition", "offset")}
    letter = {
        name: (content or b"")[: 4 * REASON_CHARACTERS].decode(errors="replace")
        for name, content in (said | {"key": message.key()}).items()
    }
    # The intake's letters keep the user's own key, which need not be the stream.
    stream = DEFAULT_STREAM if message.key() is None else letter["key"]
    return letter | {
        "stream": stream if letter["topic"] == rows_topic else None,
        "time": message.timestamp()[1] / 1000,
    }
