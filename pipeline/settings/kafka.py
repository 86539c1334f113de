"""The settings for reaching Kafka."""

from dataclasses import dataclass

from pipeline.settings import setting


@dataclass(frozen=True)
class KafkaSettings:
    name: str = setting(
        "driftline",
        "The pipeline's name: its topics' prefix and its consumer group.",
        flag=True,
        pattern=r"^[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}$",
    )
    bootstrap: str | None = setting(None, "Kafka's HOST:PORT, or several with commas.", flag=True)
    partitions: int | None = setting(
        None, "Partitions for new topics. Default: as many as NAME.rows has.", flag=True, ge=1
    )
