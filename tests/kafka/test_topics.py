from dataclasses import replace

import pytest
from confluent_kafka.admin import NewTopic

from driftline.errors import DriftlineError
from driftline.kafka.clients import connect
from driftline.kafka.topics import KINDS, ensure_topics, partition_counts


def create(kafka, kind, partitions=1, **config):
    admin, name = connect(kafka), f"{kafka.name}.{kind}"
    admin.create_topics([NewTopic(name, partitions, 1, config=config)])[name].result()
    while not partition_counts(admin, [name]):
        pass


def test_new_topics_get_as_many_partitions_as_the_rows_have(kafka):
    create(kafka, "rows", 3)

    assert ensure_topics(kafka) == 3
    names = [f"{kafka.name}.{kind}" for kind in KINDS]
    assert partition_counts(connect(kafka), names) == dict.fromkeys(names, 3)
    with pytest.raises(DriftlineError, match="3 partitions, not 2"):
        ensure_topics(replace(kafka, partitions=2))


@pytest.mark.parametrize(
    ("kind", "partitions", "config", "advice"),
    [
        ("rows", 1, {"cleanup.policy": "compact"}, "Set cleanup.policy=delete"),
        ("changelog", 1, {"cleanup.policy": "compact,delete"}, "Set cleanup.policy=compact"),
        ("dead-letters", 1, {"max.message.bytes": "10000"}, "Set max.message.bytes"),
        ("predictions", 2, {}, "same number"),
    ],
)
def test_an_unsafe_topic_is_refused(kafka, kind, partitions, config, advice):
    create(kafka, kind, partitions, **config)
    with pytest.raises(DriftlineError, match=advice):
        ensure_topics(kafka)
