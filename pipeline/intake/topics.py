"""The intake's own two topics."""

from confluent_kafka.admin import AdminClient

from driftline.kafka.topics import INTAKE, LETTERS, create_topics, partition_counts, topic_name
from driftline.settings.kafka import KafkaSettings

RESENT = "resent"
"""NAME.resent brings it dead letters, which in the user's topic would reach other consumers too."""
SETTINGS = {
    INTAKE: {"cleanup.policy": "compact", "segment.bytes": str(64 * 2**20)},
    RESENT: LETTERS,
}


def create_intake_topics(kafka: KafkaSettings, admin: AdminClient) -> None:
    wanted = {topic_name(kafka, kind): settings for kind, settings in SETTINGS.items()}
    found = partition_counts(admin, wanted)
    create_topics(admin, {name: wanted[name] for name in wanted if name not in found}, 1)
