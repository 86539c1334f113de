"""One stay in the intake's consumer group, which lasts until Kafka fails or the worker stops.

The group only elects. The member that is given the first partition of source_topic reads every
partition of every topic, since partitions in different processes could not be merged by time.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from driftline.batch import BATCH_ROWS
from driftline.intake.feeds import SKIPPED, Feed, Parcel, route
from driftline.intake.meaning import Meaning
from driftline.intake.merge import Merge
from driftline.intake.positions import (
    SECONDS,
    UNREAD,
    Stored,
    drop_positions,
    load_positions,
    read_stored,
    save_identity,
    save_positions,
)
from driftline.intake.topics import RESENT
from driftline.kafka.clients import consumer_config, producer_config
from driftline.kafka.codec import Codec
from driftline.kafka.topic_ids import TopicIds, made_anew
from driftline.kafka.topics import ALARMS, INTAKE, Partition, topic_name
from driftline.labels.turns import AT_ONCE
from driftline.records import DATA_ALARM, Alarm
from driftline.settings.intake import IntakeSettings
from driftline.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

GATHER_SECONDS, BACKLOG_SECONDS = 0.05, 0.2
"""How long a commit's records are gathered. A backlog can wait, and fewer commits cost less."""
IDLE_SECONDS = 10
"""After this long with nothing to read, it checks that its clients still reach Kafka."""
COMMIT_RECORDS = 20_000
BATCH_BYTES = 2**20
CONSUMER = {
    "auto.offset.reset": "error",  # Any other would jump over deleted records without a word.
    "enable.partition.eof": True,
    "group.protocol": "classic",  # With an eager assignor, a member may take what it likes.
    "partition.assignment.strategy": "range",
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 1000,
    "topic.metadata.refresh.interval.ms": 30_000,
    "queued.min.messages": 10_000,
}


class Session:
    """After any exception it must be closed. The next one starts from the last commit."""

    def __init__(
        self,
        kafka: KafkaSettings,
        intake: IntakeSettings,
        feeds: list[Feed],
        meaning: Meaning,
        codec: Codec,
        merging: Callable[[list[Partition]], Merge],
    ) -> None:
        """`codec` is that of NAME.rows."""
        self._codec, self._starts = codec, list[TopicPartition]()
        self._merging = merging
        self._kafka, self._intake, self._meaning = kafka, intake, meaning
        self._feeds = {feed.topic: feed for feed in feeds}
        self._topics = [topic_name(kafka, RESENT), *self._feeds]
        self._name = topic_name(kafka, INTAKE)
        self._topic_ids = TopicIds(kafka, [self._name, *self._topics])
        self._stored = Stored({}, None, {})
        self._producer: Producer | None = None
        self._merge: Merge | None = None
        self._paused: set[Partition] = set()
        self._unvetted: set[str] = set()
        self._waited, self._heard_at = 0.0, time.monotonic()
        self._consumer = Consumer(consumer_config(kafka, self._name) | CONSUMER)
        self._consumer.subscribe(
            self._topics, on_assign=self._assigned, on_revoke=lambda *_: self._resign()
        )

    def step(self) -> None:
        self._gather()
        if time.monotonic() > self._heard_at + IDLE_SECONDS:
            self._check_contact()
        if self._merge is None or self._producer is None:
            return
        self._producer.poll(0)  # An idle producer must still renew its OAuth token.
        self._topic_ids.watch()
        if parcels := self._merge.take(COMMIT_RECORDS, self._waited):
            ends = {partition: parcel.offset + 1 for partition, parcel in parcels}
            for topic in self._unvetted & {topic for topic, _ in ends}:
                self._feeds[topic].audit.vet()
                self._unvetted.remove(topic)
            positions = [TopicPartition(*partition, end) for partition, end in ends.items()]
            alarms = [self._alarm(*warning) for warning in self._merge.warnings()]
            self._commit([*alarms, *(p for _, p in parcels if p.kind != SKIPPED)], positions)
            for (topic, _), parcel in parcels:
                if parcel.kind == SKIPPED:  # A resent letter counts as source_topic's.
                    feed = self._feeds.get(topic) or next(iter(self._feeds.values()))
                    feed.audit.skipped(parcel.reason)
        self._pause(self._merge.full())
        for feed in self._feeds.values():
            if feed.topic not in self._unvetted:
                feed.audit.warn()

    def close(self) -> None:
        self._resign()
        self._consumer.close()

    def _check_contact(self) -> None:
        """A client that has lost Kafka for good only seems idle: see `Reader._check`."""
        self._consumer.list_topics(self._name, SECONDS)
        self._topic_ids.check()
        self._heard_at = time.monotonic()

    def _gather(self) -> None:
        began, seconds = time.monotonic(), GATHER_SECONDS
        while (left := began + seconds - time.monotonic()) > 0 and (fetched := self._fetch(left)):
            seconds = BACKLOG_SECONDS if len(fetched) == BATCH_ROWS else GATHER_SECONDS
            self._heard_at = time.monotonic()
            # The end of a partition comes as an error, which must keep its place among the rest.
            for is_record, messages in groupby(fetched, lambda message: message.error() is None):
                (self._add if is_record else self._note_ends)(list(messages))

    def _note_ends(self, messages: list[Message]) -> None:
        """Raises any other error, which a member that is not the reader can get too."""
        for message in messages:
            if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            assert self._merge
            self._merge.caught_up(_partition_of(message))

    def _add(self, messages: list[Message]) -> None:
        assert self._merge
        for part in _in_parts(messages):
            for message, parcel in zip(part, route(self._feeds, self._codec, part), strict=True):
                self._merge.add(_partition_of(message), parcel)

    def _fetch(self, seconds: float) -> list[Message]:
        """The merge's clock runs only while idle, so that a backlog cannot use up its wait."""
        merge, consumer = self._merge, self._consumer
        if not (fetched := consumer.consume(BATCH_ROWS, 0)):
            began = time.monotonic()
            fetched = consumer.consume(1, seconds)
            self._waited += time.monotonic() - began
        if self._merge is merge or not fetched:
            return fetched
        # The group rebalanced meanwhile, so these may be from before that or after. Start again.
        if self._merge:
            consumer.assign(self._starts)
        return []

    def _commit(
        self, parcels: list[Parcel], positions: list[TopicPartition], gone: Iterable[Partition] = ()
    ) -> None:
        producer = self._producer
        assert producer is not None
        self._topic_ids.check()  # Or the offsets might be those of a topic that has been replaced.
        producer.begin_transaction()
        stored = self._stored
        settings = self._meaning.in_effect(stored)
        topic_ids = stored.topic_ids | self._topic_ids.ids
        if (settings, topic_ids) != (stored.settings, stored.topic_ids):
            stored.settings, stored.topic_ids = settings, topic_ids
            save_identity(self._kafka, producer, stored)
        for parcel in parcels:
            topic = topic_name(self._kafka, parcel.kind)
            producer.produce(topic, parcel.value, parcel.key, headers=list(parcel.headers))
        drop_positions(self._kafka, producer, gone)
        save_positions(self._kafka, self._consumer, producer, positions)
        producer.commit_transaction(SECONDS)

    def _pause(self, full: set[Partition]) -> None:
        if pausing := full - self._paused:
            self._consumer.pause([TopicPartition(*partition) for partition in pausing])
        if resuming := self._paused - full:
            self._consumer.resume([TopicPartition(*partition) for partition in resuming])
        self._paused = full

    def _assigned(self, consumer: Consumer, given: list[TopicPartition]) -> None:
        if not any(p.topic == self._intake.source_topic and p.partition == 0 for p in given):
            consumer.assign([])
            return
        # 1. Fence the last reader and end its transaction. Only then are its positions final.
        config = {"transactional.id": self._name, "transaction.timeout.ms": 1000 * SECONDS}
        self._producer = Producer(producer_config(self._kafka) | config)
        self._producer.init_transactions(SECONDS)
        # 2. A worker with other settings may have been the reader since ours were checked.
        self._meaning.check(stored := read_stored(self._kafka))
        self._stored, start = stored, self._intake.source_start
        # 3. Commit where each partition starts, or "latest" would move with every restart.
        partitions = [partition for topic in self._topics for partition in self._partitions(topic)]
        anew = made_anew(stored.topic_ids, self._topic_ids.ids, home=self._name)
        positions, losses = load_positions(consumer, partitions, stored.positions, anew, start)
        gone = [partition for partition in stored.positions if partition[0] in anew]
        self._commit([self._alarm(*loss) for loss in losses], positions, gone)
        # 4. Read.
        begun = {position.topic for position in positions if position.metadata != UNREAD}
        self._unvetted = self._feeds.keys() - begun if self._intake.check_fields else set()
        self._merge, self._starts = self._merging(partitions), positions
        consumer.assign(positions)

    def _alarm(self, topic: str, message: str) -> Parcel:
        log.warning("%r: %s", topic, message, extra={"event": "data alarm"})
        alarm = Codec(self._kafka, ALARMS).encode(vars(Alarm(topic, 0, DATA_ALARM, [], message)))
        return Parcel(0, AT_ONCE, ALARMS, topic.encode(), alarm)

    def _resign(self) -> None:
        self._pause(set())  # A pause would outlast the assignment.
        if self._producer is not None:
            self._producer.purge(blocking=False)
        self._producer = self._merge = None

    def _partitions(self, topic: str) -> list[Partition]:
        found = self._consumer.list_topics(topic, SECONDS).topics[topic]
        if found.error:
            raise KafkaException(found.error)
        return [(topic, number) for number in sorted(found.partitions)]


def _in_parts(messages: list[Message]) -> Iterator[list[Message]]:
    """Each of about BATCH_BYTES at most, since a decoded record is far larger than its bytes."""
    start = size = 0
    for stop, message in enumerate(messages, 1):
        if (size := size + len(message)) > BATCH_BYTES or stop == len(messages):
            yield messages[start:stop]
            start, size = stop, 0


def _partition_of(message: Message) -> Partition:
    return message.topic() or "", message.partition() or 0
