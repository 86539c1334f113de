"""A pipeline's topics: their names, their settings, and the partition of a stream."""

import logging
import time
from collections.abc import Iterable

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition, murmur2
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec

from driftline.errors import DriftlineError
from driftline.kafka.clients import MESSAGE_BYTES, UnavailableError, connect, explained
from driftline.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

Partition = tuple[str, int]
Offsets = dict[Partition, int]

ROWS = "rows"
PREDICTIONS = "predictions"
METRICS = "metrics"
ALARMS = "alarms"
DEAD_LETTERS = "dead-letters"
CHANGELOG = "changelog"
INTAKE = "intake"
"""NAME.intake holds the intake's positions, and is also its group and its transactional id."""
OUTPUTS = (PREDICTIONS, METRICS, ALARMS, DEAD_LETTERS)
KINDS = (ROWS, *OUTPUTS, CHANGELOG)

PLAIN = {"cleanup.policy": "delete"}
LETTERS = PLAIN | {"retention.ms": str(30 * 86_400_000)}  # They wait for a person.
SETTINGS = dict.fromkeys(KINDS, PLAIN) | {
    DEAD_LETTERS: LETTERS,
    CHANGELOG: {
        "cleanup.policy": "compact",
        # Only closed segments are compacted, and recovery reads all the rest.
        "segment.bytes": str(16 * 2**20),
        "delete.retention.ms": str(3_600_000),  # Every snapshot leaves tombstones.
    },
}
SECONDS = 30
LARGEST_MESSAGE = "1048588"
"""A broker's default for max.message.bytes."""
NOT_YET = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.REPLICA_NOT_AVAILABLE,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.NOT_CONTROLLER,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError._NOENT,  # No partition has a leader.
    KafkaError._DESTROY_BROKER,  # librdkafka dropped a bootstrap connection under our request.
)
"""The errors that a new broker, topic or group gives for a while."""


def topic_name(kafka: KafkaSettings, kind: str) -> str:
    return f"{kafka.name}.{kind}"


def partition_of(key: bytes, partitions: int) -> int:
    """Where Java's clients put a key."""
    return murmur2(key, partitions)


def ensure_topics(kafka: KafkaSettings) -> int:
    """Create the missing topics, refuse unsafe ones, and return how many partitions each has."""
    admin = connect(kafka)
    names = {topic_name(kafka, kind): kind for kind in KINDS}
    needs = f"Allow this user Describe, DescribeConfigs and Create on the topics {kafka.name}.*"
    with explained(f"Cannot set up the topics {kafka.name}.*", needs):
        deadline = time.monotonic() + SECONDS
        while not (wanted := _set_up(admin, kafka, names)):
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"Kafka does not show all of the topics {kafka.name}.* with leaders. "
                    "Check that its brokers are up, and that this user may describe the topics."
                )
            time.sleep(0.05)
    return wanted


def warn_of_weak_topics(kafka: KafkaSettings) -> None:
    """Name the topics that would lose committed records with one broker, though they need not."""
    admin = connect(kafka)
    with explained(f"Cannot check the topics {kafka.name}.*"):
        cluster = admin.list_topics(timeout=SECONDS)
        if len(cluster.brokers) < 3:
            return
        names = cluster.topics.keys() & {topic_name(kafka, kind) for kind in KINDS}
        for name, settings in _described(admin, sorted(names)).items():
            replicas = min(len(p.replicas) for p in cluster.topics[name].partitions.values())
            in_sync = int(settings["min.insync.replicas"])
            if replicas < 3 or in_sync < 2 or settings["unclean.leader.election.enable"] == "true":
                log.warning(
                    "A broker's failure can stop %s or lose its records. Give it 3 replicas (it "
                    "has %d), min.insync.replicas=2 and unclean.leader.election.enable=false.",
                    *(name, replicas),
                    extra={"event": "weak topic", "topic": name},
                )


def partition_counts(
    admin: AdminClient, names: Iterable[str], seconds: float = SECONDS
) -> dict[str, int]:
    """Of those topics that exist."""
    topics = admin.list_topics(timeout=seconds).topics
    return {n: len(topics[n].partitions) for n in names if n in topics and not topics[n].error}


def partitions_in(counts: dict[str, int]) -> list[Partition]:
    return [(name, number) for name, count in counts.items() for number in range(count)]


def end_offsets(
    admin: AdminClient,
    partitions: Iterable[Partition],
    with_open_transactions: bool = True,
    seconds: float = SECONDS,
) -> Offsets:
    """As the partitions' leaders give them."""
    level = IsolationLevel["READ_UNCOMMITTED" if with_open_transactions else "READ_COMMITTED"]
    asked = {TopicPartition(*partition): OffsetSpec.latest() for partition in partitions}
    found = admin.list_offsets(asked, isolation_level=level, request_timeout=seconds)
    return {(at.topic, at.partition): answer.result().offset for at, answer in found.items()}


def create_topics(
    admin: AdminClient, settings: dict[str, dict[str, str]], partitions: int, replicas: int = 3
) -> None:
    """Create topics, given by name, with as many of those replicas as the cluster has room for.

    Only the controller knows how many brokers there are: metadata omits one that is down.
    """
    if not settings:
        return
    safety = {
        "min.insync.replicas": str(max(1, replicas - 1)),
        "unclean.leader.election.enable": "false",
        "max.message.bytes": LARGEST_MESSAGE,
    }
    topics = [
        NewTopic(name, partitions, replicas, config=safety | own) for name, own in settings.items()
    ]
    too_many = {}
    for name, created in admin.create_topics(topics, request_timeout=SECONDS).items():
        try:
            created.result()
        except KafkaException as failure:
            code = failure.args[0].code()
            if code == KafkaError.INVALID_REPLICATION_FACTOR and replicas > 1:
                too_many[name] = settings[name]
            elif code != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
    create_topics(admin, too_many, partitions, replicas - 1)


def _set_up(admin: AdminClient, kafka: KafkaSettings, names: dict[str, str]) -> int | None:
    """The partition count, or None while a broker has yet to hear of a new topic."""
    try:
        found = partition_counts(admin, names)
        wanted = kafka.partitions or found.get(topic_name(kafka, ROWS), 1)
        _check_partitions(found, wanted)
        if missing := {name: SETTINGS[kind] for name, kind in names.items() if name not in found}:
            create_topics(admin, missing, wanted)
            return None
        _check_settings(admin, names)
        # A new partition is listed before it takes writes, and a retried batch can be overtaken.
        end_offsets(admin, partitions_in(found))
    except KafkaException as failure:
        if failure.args[0].code() not in NOT_YET:
            raise
        return None
    return wanted


def _check_partitions(found: dict[str, int], wanted: int) -> None:
    for name, count in found.items():
        if count != wanted:
            raise DriftlineError(
                f"The topic {name} has {count} partitions, not {wanted}. All of a pipeline's "
                "topics need the same number: correct --partitions, or use another --name."
            )


def _described(admin: AdminClient, names: Iterable[str]) -> dict[str, dict[str, str]]:
    asked = [ConfigResource(ConfigResource.Type.TOPIC, name) for name in names]
    return {
        topic.name: {name: entry.value for name, entry in answer.result().items()}
        for topic, answer in admin.describe_configs(asked, request_timeout=SECONDS).items()
    }


def _check_settings(admin: AdminClient, names: dict[str, str]) -> None:
    for name, settings in _described(admin, names).items():
        kind = names[name]
        policy, wanted = settings["cleanup.policy"], SETTINGS[kind]["cleanup.policy"]
        if policy != wanted and kind in (ROWS, CHANGELOG):
            raise DriftlineError(
                f"The topic {name} has cleanup.policy={policy}, so Kafka would remove "
                f"records that a recovery needs. Set cleanup.policy={wanted} on it."
            )
        if kind != ROWS and int(settings["max.message.bytes"]) < MESSAGE_BYTES + 4096:
            raise DriftlineError(
                f"The topic {name} takes only small messages. "
                f"Set max.message.bytes on it to Kafka's default, {LARGEST_MESSAGE}, or more."
            )
