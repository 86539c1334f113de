import threading

import pytest
from confluent_kafka import Message

from driftline.intake.feeds import route
from driftline.intake.plan import plan_feeds
from driftline.kafka.codec import Codec
from driftline.kafka.dead_letters import origin_of
from driftline.kafka.topics import DEAD_LETTERS, ROWS
from driftline.settings.kafka import KafkaSettings
from tests.intake.topics import groups

RESENT = "driftline.resent"
LABEL = b'{"of": 7, "y": false}'


def routed(topic, offset, headers, **settings):
    chosen = groups(source_topic="events", id="id", label="y", **settings)
    feeds = {feed.topic: feed for feed in plan_feeds(KafkaSettings(), *chosen, threading.Event())}
    place = {"topic": topic, "partition": 0, "offset": offset}
    message = Message(**place, value=LABEL, headers=headers, timestamp=(1, 10 * offset))
    return route(feeds, Codec(KafkaSettings(), ROWS), [message])[0]


def test_a_resent_label_is_refused_until_its_topic_is_named_again():
    first = routed("labels", 1, [], labels_topic="labels")
    second = routed(RESENT, 2, first.headers)
    assert b"neither source_topic" in dict(second.headers)["reason"]
    third = routed(RESENT, 3, second.headers, labels_topic="labels", labels_id="of")
    row = Codec(KafkaSettings(), ROWS).decode(third.value)
    assert (third.offset, row["id"], row["label"], row["time"]) == (3, "7", "false", 10)


@pytest.mark.parametrize("headers", [[], [("topic", b"events"), ("partition", b"x")]])
def test_a_stray_message_among_the_resent_is_dead_lettered(headers):
    parcel = routed(RESENT, 2, headers)
    assert (parcel.kind, origin_of(parcel.headers)) == (DEAD_LETTERS, (RESENT, 0, 2, 20))
