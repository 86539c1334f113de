"""The settings that say what a pipeline learns, from which topics and fields.

Each is stored once it has taken effect, and may not change from then on. So a name that was
misspelt, and only ever gave dead letters, can be corrected.
"""

from contextlib import closing
from typing import Any

from pipeline.intake.feeds import Feed
from pipeline.intake.positions import Stored
from pipeline.intake.topics import RESENT
from pipeline.settings.changes import refuse_changes
from pipeline.settings.intake import IntakeSettings
from pipeline.settings.kafka import KafkaSettings
from pipeline.settings.model import ModelSettings
from pipeline.wire.reader import Reader
from pipeline.wire.topics import PREDICTIONS, topic_name

Settings = dict[str, Any]

SAME_KIND = "If its rows so far were of the same kind as the topic's"


class Meaning:
    def __init__(
        self, kafka: KafkaSettings, intake: IntakeSettings, model: ModelSettings, feeds: list[Feed]
    ) -> None:
        self._kafka, self._formerly, self._feeds = kafka, model.formerly, feeds
        self._present: Settings = {
            "source_topic": intake.source_topic,
            "label": model.label,
            "labels_topic": intake.labels_topic,
            "labels_field": None if intake.labels_value else intake.labels_field or model.label,
            "labels_value": intake.labels_value,
            "default_label": model.default_label,
        }
        self._has_labels_field = bool(intake.labels_field or intake.labels_value)

    def check(self, stored: Stored) -> None:
        """Raise if the pipeline has learned from other topics or fields."""
        settings, present = dict(stored.settings or {}), self._present
        if stored.settings is None:  # Format 1 stored only how far each topic was read.
            read = {topic for topic, _ in stored.positions} - {topic_name(self._kafka, RESENT)}
            if read and present["source_topic"] not in read:
                settings = {"source_topic": " or ".join(sorted(read))}
        if "labels_field" in settings and not self._has_labels_field:  # `label` stands in for it.
            field = {"label": settings.pop("labels_field")}
            refuse_changes(self._kafka.name, field, present, self._formerly)
        refuse_changes(self._kafka.name, settings, present, self._formerly)

    def check_unused(self) -> None:
        """For a pipeline that has had no intake: raise if it has had rows all the same."""
        with closing(Reader(self._kafka, [topic_name(self._kafka, PREDICTIONS)])) as reader:
            if any(reader.ends(with_open_transactions=True).values()):
                stored = {"source_topic": None}
                refuse_changes(self._kafka.name, stored, self._present, self._formerly, SAME_KIND)

    def in_effect(self, stored: Settings) -> Settings:
        """What to store, now that the feeds have taken what they have."""
        names, (source, *labels) = set(stored), self._feeds
        if source.audit.accepted:
            names.add("source_topic")
        if source.gave_label:
            names |= {"label", "default_label"}
        if any(feed.gave_label for feed in labels):
            names |= {"labels_topic", "labels_field", "labels_value", "default_label"}
        return {name: self._present[name] for name in sorted(names) if self._present[name]}
