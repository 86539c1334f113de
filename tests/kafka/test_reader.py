from contextlib import closing

import pytest

from driftline.kafka import reader
from driftline.kafka.clients import UnavailableError, explained
from driftline.kafka.topics import ensure_topics
from tests.worker.outside import delete_topic, producer, wait_for


@pytest.fixture
def reading(kafka, monkeypatch):
    monkeypatch.setattr(reader, "CHECK_SECONDS", 0.2)
    ensure_topics(kafka)
    with closing(reader.Reader(kafka, [f"{kafka.name}.rows"])) as opened:
        write(kafka, b"first")
        assert values(opened) == [b"first"]
        yield opened


def write(kafka, *values):
    through = producer(kafka)
    for value in values:
        through.produce(f"{kafka.name}.rows", value)
    assert not through.flush(60)


def values(reading):
    return [message.value() for message in wait_for(reading.poll, 60)]


def test_a_consumer_that_has_stalled_is_replaced_where_it_stood(kafka, reading):
    reading._consumer.pause(reading._consumer.assignment())
    write(kafka, b"second")
    assert values(reading) == [b"second"]


def test_a_topic_that_was_made_anew_is_not_taken_for_the_old_one(kafka, reading):
    delete_topic(kafka, f"{kafka.name}.rows")
    ensure_topics(kafka)
    write(kafka, b"a", b"b", b"c")
    with pytest.raises(UnavailableError), explained("Cannot read"):
        wait_for(lambda: reading.poll() and False, 60)
