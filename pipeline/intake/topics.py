"""The intake's own two topics."""

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from pipeline.settings.kafka import KafkaSettings
from pipeline.wire.topics import SECONDS, topic_name

INTAKE = "intake"
"""NAME.intake holds its positions, and is also its consumer group and its transactional id."""
RESENT = "resent"
"""NAME.resent brings it dead letters, which in the user's topic would reach other consumers too."""
SETTINGS = {
    INTAKE: {"cleanup.policy": "compact", "segment.bytes": str(64 * 2**20)},
    RESENT: {
        "cleanup.policy": "delete",
        "retention.ms": str(30 * 86_400_000),
        "max.message.bytes": "1048588",
    },
}


def create_intake_topics(kafka: KafkaSettings, admin: AdminClient) -> None:
    cluster = admin.list_topics(timeout=SECONDS)
    missing = [
        NewTopic(name, 1, min(3, len(cluster.brokers)), config=settings)
        for kind, settings in SETTINGS.items()
        if (name := topic_name(kafka, kind)) not in cluster.topics
    ]
    if not missing:
        return
    for created in admin.create_topics(missing, request_timeout=SECONDS).values():
        try:
            created.result()
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
