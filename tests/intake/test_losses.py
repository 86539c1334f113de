"""Topics that are made anew, and records that Kafka deletes before they are read."""

from threading import Event

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewPartitions

from driftline.intake.session import Session
from driftline.kafka.clients import connect
from driftline.kafka.topic_ids import made_anew
from tests.intake.topics import Output, Rows, Topic, intake, wait_for
from tests.worker.outside import decode, delete_topic, messages


def send(topic, ids, **options):
    for id in ids:
        topic.send({"id": id, "x": id, "y": id % 2}, **options)
    topic.flush()


def reading(kafka, topic, **settings):
    return intake(kafka, source_topic=topic.name, id="id", label="y", **settings)


def ids_through(rows, last):
    return [int(row["id"]) for row in rows.through(str(last))]


def alarms(kafka):
    return [decode(message.value(), "alarms") for message in messages(kafka, "alarms")]


@pytest.fixture
def events(kafka):
    send(topic := Topic(kafka, f"{kafka.name}-events"), range(300))
    return topic


@pytest.fixture
def gate(monkeypatch):
    """The intake takes no step while it is clear, and `held` is then set."""
    gate, step = Event(), Session.step
    gate.held = Event()
    gate.set()

    def gated(session):
        if not gate.is_set():
            gate.held.set()
            gate.wait(120)
        step(session)

    monkeypatch.setattr(Session, "step", gated)
    return gate


def test_records_that_come_in_one_fetch_with_a_rebalance_are_read_again(kafka, events, monkeypatch):
    class Patient(Consumer):
        """Its first fetch lasts until it has been given its partitions, and some records."""

        def consume(self, count, seconds):
            return super().consume(*((count, seconds) if self.assignment() else (50, 100)))

    monkeypatch.setattr("driftline.intake.session.Consumer", Patient)
    rows = Rows(kafka)
    with reading(kafka, events):
        assert ids_through(rows, 299) == list(range(300))


def test_a_source_that_was_made_anew_is_read_from_its_start(kafka, events):
    rows = Rows(kafka)
    with reading(kafka, events):
        rows.through("299")
    delete_topic(kafka, events.name)
    send(events := Topic(kafka, events.name), range(300, 800))
    with reading(kafka, events, source_start="latest"):
        rows.through("799")
    send(events, [800])
    with reading(kafka, events):
        assert ids_through(rows, 800) == list(range(801))
    (alarm,) = alarms(kafka)
    assert (alarm["stream"], alarm["kind"]) == (events.name, "data")
    assert "made anew" in alarm["message"]


@pytest.mark.parametrize("count", [300, 500])
def test_a_source_that_is_made_anew_under_a_running_intake_too(kafka, events, gate, count):
    rows = Rows(kafka)
    with reading(kafka, events):
        rows.through("299")
        gate.clear()
        assert gate.held.wait(60)
        delete_topic(kafka, events.name)
        send(Topic(kafka, events.name), range(300, 300 + count))
        gate.set()
        assert ids_through(rows, 299 + count) == list(range(300 + count))
    assert "made anew" in alarms(kafka)[0]["message"]


def test_a_running_intake_waits_for_a_source_that_is_gone(kafka, events, caplog):
    rows = Rows(kafka)
    with reading(kafka, events) as first, reading(kafka, events) as second:  # One stands by.
        rows.through("299")
        delete_topic(kafka, events.name)
        gone = f"{events.name} is gone"
        wait_for(lambda: first.done() or second.done() or caplog.text.count(gone) > 2)
        send(Topic(kafka, events.name), [300])
        assert ids_through(rows, 300) == list(range(301))


def test_a_partition_that_a_topic_made_anew_gets_later_is_read_whole(kafka):
    send(events := Topic(kafka, f"{kafka.name}-events", 2), range(3), partition=1)
    rows, admin = Rows(kafka), connect(kafka)
    with reading(kafka, events):
        rows.through("2")
    delete_topic(kafka, events.name)
    send(events := Topic(kafka, events.name), [3])
    with reading(kafka, events):
        rows.through("3")
    admin.create_partitions([NewPartitions(events.name, 2)])[events.name].result()
    events.producer = type(events.producer)({"bootstrap.servers": kafka.bootstrap})
    send(events, range(4, 9), partition=1)
    with reading(kafka, events):
        assert ids_through(rows, 8) == list(range(9))


def test_records_deleted_ahead_of_a_running_intake_raise_an_alarm(kafka, events, monkeypatch):
    rows, admin, paused = Rows(kafka), connect(kafka), set()
    pause = Session._pause
    monkeypatch.setattr(Session, "_pause", lambda self, full: pause(self, full | paused))
    with reading(kafka, events):
        rows.through("299")
        paused.add((events.name, 0))  # As when its share of the merge's memory is full.
        seen = []
        monkeypatch.setattr(Session, "_gather", lambda self: seen.append(bool(self._paused)))
        wait_for(lambda: any(seen))
        send(events, range(300, 400))
        (deleted,) = admin.delete_records([TopicPartition(events.name, 0, 350)]).values()
        deleted.result()
        monkeypatch.undo()
        assert ids_through(rows, 399) == [*range(300), *range(350, 400)]
        Output(kafka, "alarms").at_least(1)
    assert "deleted offsets 300 to 349" in alarms(kafka)[0]["message"]


def test_topics_that_all_moved_to_another_cluster_keep_their_offsets():
    stored = {"home": "1", "events": "2"}
    assert made_anew(stored, {"home": "1", "events": "3", "labels": "4"}, "home") == {"events"}
    assert made_anew(stored, {"home": "5", "events": "3"}, "home") == set()
