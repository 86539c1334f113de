"""The settings for reading topics of the user's own."""

from dataclasses import dataclass
from typing import Literal

from driftline.settings import setting

TOPIC = r"^[A-Za-z0-9._-]{1,249}$"


@dataclass(frozen=True)
class IntakeSettings:
    source_topic: str | None = setting(
        None, "A topic of your own to learn from.", flag=True, pattern=TOPIC
    )
    source_format: Literal["avro", "json", "protobuf"] | None = setting(
        None, "Default: avro with source_schema, what schema_registry says, or else json."
    )
    source_schema: str | None = setting(None, "The .avsc file of Avro that has no registry.")
    source_start: Literal["earliest", "latest"] = setting(
        "earliest", "Where a new pipeline starts to read source_topic and labels_topic."
    )
    labels_topic: str | None = setting(
        None, "A topic of labels, joined to source_topic by id.", flag=True, pattern=TOPIC
    )
    labels_format: Literal["avro", "json", "protobuf"] | None = setting(
        None, "Default: avro with labels_schema, else the format of source_topic."
    )
    labels_schema: str | None = setting(None, "The .avsc file of labels that have no registry.")
    check_fields: bool = setting(
        True, "Stop if a new topic's first records suggest a misspelt field or a wrong format."
    )
    merge_wait: float = setting(
        10.0, "The most seconds that the intake waits for a partition that lags the others.", ge=0
    )
    max_source_bytes: int = setting(
        1_000_000, "The largest record that the intake decodes.", ge=1, le=100_000_000
    )
