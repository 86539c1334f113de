import threading

import pytest

from driftline.errors import DriftlineError
from driftline.intake.plan import plan_feeds
from driftline.settings.kafka import KafkaSettings
from tests.intake.topics import groups

JOINED = {"labels_topic": "labels", "id": "id"}


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({}, "Set label"),
        ({"label": "y", "source_topic": "driftline.rows"}, "pipeline's own"),
        ({"label": "y", "source_format": "avro"}, "set schema_registry or source_schema"),
        ({"label": "y", "source_format": "json", "source_schema": "a.avsc"}, "is for Avro"),
        ({"label": "y", "labels_value": "fraud"}, "labels_value needs labels_topic"),
        ({"label": "y", "labels_topic": "labels"}, "set id"),
        ({"label": "y", "labels_topic": "events"}, "leave out labels_topic"),
        (JOINED, "Set labels_field"),
        (JOINED | {"label": "y", "horizon": 1}, "With horizon"),
        (JOINED | {"labels_value": "fraud"}, "Set default_label"),
        (JOINED | {"labels_value": "fraud", "labels_field": "y"}, "not both"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_advice(settings, advice):
    chosen = groups(**{"source_topic": "events"} | settings)
    with pytest.raises(DriftlineError, match=advice):
        plan_feeds(KafkaSettings(), *chosen, threading.Event())
