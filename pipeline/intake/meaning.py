"""The settings that say what a pipeline learns, from which topics and fields.

Each is stored once it has taken effect, and may not change from then on. So a name that was
misspelt, and only ever gave dead letters, can be corrected.
"""

from contextlib import closing
from typing import Any

from driftline.intake.feeds import Feed
from driftline.intake.positions import Stored
from driftline.intake.topics import RESENT
from driftline.kafka.reader import Reader
from driftline.kafka.topics import PREDICTIONS, topic_name
from driftline.settings.changes import refuse_changes
from driftline.settings.intake import IntakeSettings
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

Settings = dict[str, Any]

SAME_KIND = "If its rows so far were of the same kind as the topic's"


class Meaning:
    def __init__(
        self,
        kafka: KafkaSettings,
        intake: IntakeSettings,
        reading: SourceSettings,
        model: ModelSettings,
        feeds: list[Feed],
    ) -> None:
        self._kafka, self._formerly, self._feeds = kafka, model.formerly, feeds
        self._present: Settings = {
            "source_topic": intake.source_topic,
            "label": model.label,
            "labels_topic": intake.labels_topic,
            "labels_field": None if reading.labels_value else reading.labels_field or model.label,
            "labels_value": reading.labels_value,
            "default_label": model.default_label,
        }
        self._given = {name for name, value in self._present.items() if value}
        self._has_labels_field = bool(reading.labels_field or reading.labels_value)

    def check(self, stored: Stored) -> None:
        """Raise if the pipeline has learned from other topics or fields."""
        settings, present = dict(stored.settings or {}), self._present
        if stored.settings is None:  # Format 1 stored only how far each topic was read.
            read = _topics_read(self._kafka, stored)
            if read and present["source_topic"] not in read:
                settings = {"source_topic": " or ".join(sorted(read))}
        if settings.get("labels_field") and not self._has_labels_field:  # `label` stands in for it.
            field = {"label": settings.pop("labels_field")}
            refuse_changes(self._kafka.name, field, present, self._formerly)
        refuse_changes(self._kafka.name, settings, present, self._formerly)

    def check_unused(self) -> None:
        """For a pipeline that has had no intake: raise if it has had rows all the same."""
        with closing(Reader(self._kafka, [topic_name(self._kafka, PREDICTIONS)])) as reader:
            if any(reader.ends(with_open_transactions=True).values()):
                stored = {"source_topic": None}
                refuse_changes(self._kafka.name, stored, self._present, self._formerly, SAME_KIND)

    def in_effect(self, stored: Stored) -> Settings:
        """What to store, now that the feeds have taken what they have."""
        names, (source, *labels) = set(stored.settings or ()), self._feeds
        if stored.settings is None and _topics_read(self._kafka, stored):
            names = set(self._present)  # Format 1 does not say what took effect.
        if source.audit.accepted:
            names |= {"source_topic"} | ({"default_label"} & self._given)
        if source.gave_label:
            names |= {"label", "default_label", "labels_topic"}
        if any(feed.gave_label for feed in labels):
            names |= {"labels_topic", "labels_field", "labels_value", "default_label"}
            names |= {"label"} - self._given
        if not self._present["labels_topic"]:
            names -= {"labels_field", "labels_value"}
        return {name: self._present[name] for name in sorted(names)}


def _topics_read(kafka: KafkaSettings, stored: Stored) -> set[str]:
    read = {topic for (topic, _), offset in stored.positions.items() if offset}
    return read - {topic_name(kafka, RESENT)}
