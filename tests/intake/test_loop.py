import json
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import NewPartitions

from driftline.errors import DriftlineError
from driftline.intake import merge, session
from driftline.kafka.clients import connect, producer_config
from driftline.kafka.dead_letters import origin_of
from driftline.kafka.reader import Reader
from driftline.kafka.registry import Registry
from driftline.kafka.topics import DEAD_LETTERS
from driftline.local.broker import Broker
from driftline.operations.resend import resend
from driftline.settings.kafka import KafkaSettings
from tests.intake.topics import PATIENCE, Output, Rows, Topic, intake, record, wait_for

# Freezes itself inside its third transaction that has rows, once they are sent.
PROCESS = """
import itertools, os, signal, sys, threading
from driftline.intake import session
from driftline.intake.loop import run_intake
from driftline.settings.kafka import KafkaSettings
from tests.intake.topics import groups

name, bootstrap, topic = sys.argv[1:]
save, commits = session.save_positions, itertools.count()

def save_and_freeze(kafka, consumer, producer, positions):
    save(kafka, consumer, producer, positions)
    if next(commits) == 3:
        producer.flush()
        os.kill(os.getpid(), signal.SIGSTOP)

session.save_positions, session.COMMIT_RECORDS = save_and_freeze, 100
settings = groups(source_topic=topic, id="id", label="y")
run_intake(KafkaSettings(name, bootstrap), *settings, threading.Event())
"""


@pytest.fixture
def events(kafka):
    return Topic(kafka, f"{kafka.name}-events", partitions=3)


def send(topic, ids):
    """In three partitions, with timestamps in the order of the ids."""
    for id in ids:
        topic.send({"id": id, "x": id, "y": id % 2}, partition=id % 3, timestamp=1000 + id)
    topic.flush()


def ids_through(rows, last):
    return [int(row["id"]) for row in rows.through(str(last))]


def assert_each_once(rows, topic, count):
    rows.at_least(count)
    for last in range(count, count + 3):  # One in each partition, behind any duplicate.
        send(topic, [last])
        found = ids_through(rows, last)
    assert sorted(found) == list(range(count + 3))


def plain(kafka, topic, **settings):
    return intake(kafka, **{"source_topic": topic.name, "id": "id", "label": "y"} | settings)


@contextmanager
def freezing_process(kafka, topic):
    arguments = [kafka.name, kafka.bootstrap, topic.name]
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", PROCESS, *arguments]
    with subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_backlog_is_merged_by_time_in_bounded_memory(kafka, events, monkeypatch):
    monkeypatch.setattr(merge, "MEMORY", 0)
    monkeypatch.setattr(merge, "LEAST_SHARE", 100_000)
    labels, count, delay = Topic(kafka, f"{kafka.name}-labels"), 3000, 50
    send(events, range(count))
    for id in range(count):
        labels.send({"of": id, "late": False}, timestamp=1000 + id + delay)
    labels.flush()
    settings = {"labels_topic": labels.name, "labels_id": "of", "labels_field": "late"}
    with plain(kafka, events, merge_wait=PATIENCE, **settings):
        (rows := Rows(kafka)).at_least(2 * count)
    expected = [(1000 + id, False, str(id)) for id in range(count)]
    expected += [(1000 + id + delay, True, str(id)) for id in range(count)]
    found = [(r["time"], r["features"] is None, r["id"]) for r in rows.through(str(count - 1))]
    assert found == sorted(expected)


def test_history_loaded_in_bulk_is_merged_by_its_own_times(kafka, events):
    labels = Topic(kafka, f"{kafka.name}-labels")
    labels.send({"id": 1, "y": 0, "known": "2020-01-02"})
    labels.flush()
    for id in (1, 3):
        events.send({"id": id, "at": f"2020-01-0{id}"}, partition=0)
    events.flush()
    with plain(kafka, events, labels_topic=labels.name, event_time="at", labels_time="known"):
        rows = Rows(kafka).through("3")
    assert [(row["id"], row["label"]) for row in rows] == [("1", None), ("1", "0"), ("3", None)]


def test_what_cannot_be_used_is_dead_lettered_whole_and_the_rest_goes_on(kafka, events, caplog):
    bad = {
        b"\xff not json": "not JSON",
        b'{"id": 1, "y": 0}': "no field 'shop'",
        json.dumps({"id": 3, "x": "x" * 90_000}).encode(): "max_source_bytes is 80000",
        json.dumps({"id": 4, "shop": "a", "k" * 900: dict.fromkeys(range(2000), 1)}).encode(): (
            "The row would have"
        ),
    }
    for value in bad:
        events.send(value, key=b"key", headers={"trace": b"7"}, partition=1, timestamp=5)
    events.send({"id": "end", "shop": "é", "x": 1}, headers=[(b"\xff", b"")], partition=1)
    events.flush()
    with plain(kafka, events, stream_by="shop", max_source_bytes=80_000):
        assert [(r["stream"], r["features"]) for r in Rows(kafka).through("end")] == [
            ("é", {"x": 1})
        ]
        letters = Output(kafka, DEAD_LETTERS).at_least(len(bad))
    for offset, (letter, (value, reason)) in enumerate(zip(letters, bad.items(), strict=True)):
        headers = {name: content.decode() for name, content in letter.headers()}
        assert (letter.key(), letter.value()) == (b"key", value)
        assert reason in headers.pop("reason")
        assert headers == {
            "topic": events.name,
            "partition": "1",
            "offset": str(offset),
            "kafka_timestamp": "5",
            "trace": "7",
        }
    assert f"Dead letters from {events.name}" in caplog.text


def test_resent_letters_keep_their_id_and_time_and_stay_out_of_the_users_topic(kafka, events):
    large = {"x": "x" * 100}
    for value, time in [(large, 10), (b"junk", 20), ({"x": 1}, 30)]:
        events.send(value, partition=2, timestamp=time)
    events.flush()
    rows, letters = Rows(kafka), Output(kafka, DEAD_LETTERS)
    with plain(kafka, events, id=None, max_source_bytes=50):
        letters.at_least(2)
        assert resend(kafka) == {"sent": 2}  # Too soon: both fail again.
        letters.at_least(4)
    assert resend(kafka) == {"sent": 2}
    assert resend(kafka) == {}
    with plain(kafka, events, id=None):
        letters.at_least(5)
    admin, group = connect(kafka), f"{kafka.name}.intake"
    admin.delete_consumer_groups([group])[group].result()
    events.send({"x": 2}, partition=2, timestamp=40)
    events.flush()
    with plain(kafka, events, id=None):
        found = rows.through(f"{events.name}:2:3")
    assert [(row["id"], row["time"], row["features"]) for row in found] == [
        (f"{events.name}:2:2", 30, {"x": 1}),
        (f"{events.name}:2:0", 10, large),
        (f"{events.name}:2:3", 40, {"x": 2}),
    ]
    assert origin_of(letters.messages[-1].headers()) == (events.name, 2, 1, 20)
    with closing(Reader(kafka, [events.name])) as reader:
        assert sum(reader.ends(with_open_transactions=True).values()) == 4


def test_a_misspelt_label_takes_nothing_however_often_it_is_tried(kafka, events):
    events.send({"id": 1, "x": 1, "is_fraud": True})
    events.flush()
    for _ in range(2):
        with (
            pytest.raises(DriftlineError, match="Did you mean 'is_fraud'"),
            plain(kafka, events, label="is_fruad") as running,
        ):
            wait_for(running.done)
    with plain(kafka, events, label="is_fraud"):
        rows = Rows(kafka).through("1")
    assert [(row["features"], row["label"]) for row in rows] == [({"x": 1}, "true")]


def test_a_run_of_bad_records_does_not_stop_a_pipeline_that_has_begun(kafka, events):
    rows = Rows(kafka)
    send(events, [0])
    with plain(kafka, events):
        rows.through("0")
    for _ in range(50):
        events.send(b"junk", partition=0)
    events.flush()
    with plain(kafka, events):
        Output(kafka, DEAD_LETTERS).at_least(50)
        send(events, [3])
        assert ids_through(rows, 3) == [0, 3]


def test_a_missing_topic_is_a_clear_error(kafka, events):
    with (
        pytest.raises(DriftlineError, match=f"Did you mean {events.name}"),
        plain(kafka, events, source_topic=events.name[:-1]) as running,
    ):
        wait_for(running.done)


def test_aborted_input_is_not_read(kafka, events):
    events.producer = Producer(producer_config(kafka) | {"transactional.id": events.name})
    events.producer.init_transactions()
    for id, end in [(0, "commit"), (3, "abort"), (6, "commit")]:
        events.producer.begin_transaction()
        send(events, [id])
        getattr(events.producer, f"{end}_transaction")()
    with plain(kafka, events):
        assert ids_through(Rows(kafka), 6) == [0, 6]


def test_latest_skips_history_once_and_nothing_after_that(kafka, events):
    send(events, range(3))
    rows, admin = Rows(kafka), connect(kafka)
    with plain(kafka, events, source_start="latest"):
        wait_for(lambda: f"{kafka.name}.intake" in admin.list_topics().topics)
        Output(kafka, "intake").at_least(4)
    admin.create_partitions([NewPartitions(events.name, 4)])[events.name].result()
    send(events, [3])
    events.producer = Producer(producer_config(kafka))
    events.send({"id": 4, "x": 4}, partition=3)
    events.flush()
    with plain(kafka, events, source_start="latest"):
        assert ids_through(rows, 4) == [3, 4]


def test_nothing_is_read_twice_after_kafka_forgets_the_group(kafka, events):
    rows, admin, group = Rows(kafka), connect(kafka), f"{kafka.name}.intake"
    send(events, range(30))
    with plain(kafka, events):
        rows.at_least(30)
    admin.delete_consumer_groups([group])[group].result()
    with plain(kafka, events):
        assert_each_once(rows, events, 30)


def test_each_record_is_read_once_as_workers_come_and_go(kafka, events):
    rows, sent = Rows(kafka), 0
    first, second, third = ExitStack(), ExitStack(), ExitStack()
    with first, second, third:
        for stack in (first, second, third):
            stack.enter_context(plain(kafka, events))
            send(events, range(sent, sent := sent + 1000))
            rows.at_least(sent - 500)
        for stack in (first, second):
            send(events, range(sent, sent := sent + 1000))
            stack.close()
            rows.at_least(sent)
        assert_each_once(rows, events, sent)


def test_a_reader_frozen_inside_a_transaction_is_fenced_and_rejoins(kafka, events):
    rows = Rows(kafka)
    send(events, range(1000))
    with freezing_process(kafka, events) as zombie:
        rows.at_least(1)
        with plain(kafka, events):
            rows.at_least(1000)
        zombie.send_signal(signal.SIGCONT)
        assert "goes back to its last commit" in zombie.stderr.readline()
        assert_each_once(rows, events, 1000)


def test_a_registry_outage_holds_the_intake_and_loses_nothing(kafka, events, gate):
    kafka = replace(kafka, schema_registry=gate.url)
    registry, rows = Registry(kafka), Rows(kafka)

    def write(version, id):
        schema = record(version, id="int")
        prefix = b"\0" + registry.register(events.name, json.dumps(schema)).to_bytes(4)
        return prefix + bytes([2 * id])

    first, second = write("Old", 1), write("New", 2)
    with plain(kafka, events):
        events.send(first, partition=0)
        rows.through("1")
        gate.outage, gate.requests = 503, 0
        for value in (b"\0\0\7\7\7\0", second):
            events.send(value, partition=0)
        wait_for(lambda: gate.requests >= 2)
        gate.outage = None
        assert ids_through(rows, 2) == [1, 2]
        [letter] = Output(kafka, DEAD_LETTERS).at_least(1)
    assert b"no schema 460551" in dict(letter.headers())["reason"]


def test_each_record_is_read_once_through_a_restart_of_the_broker(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "COMMIT_RECORDS", 1)  # So that the broker stops mid-backlog.
    with ExitStack() as first, ExitStack() as second, ExitStack() as running:
        broker = first.enter_context(Broker(data_dir=tmp_path))
        broker.wait_until_ready()
        kafka = KafkaSettings(bootstrap=broker.bootstrap)
        events, rows = Topic(kafka, "events", 3), Rows(kafka)
        send(events, range(1000))
        running.enter_context(plain(kafka, events))
        rows.at_least(1)
        first.close()
        monkeypatch.undo()
        second.enter_context(Broker(broker.port, tmp_path)).wait_until_ready()
        # The test's own clients can lose a restarted broker too.
        events.producer, rows = Producer(producer_config(kafka)), Rows(kafka)
        send(events, range(1000, 2000))
        assert_each_once(rows, events, 2000)


def test_a_consumer_that_reaches_no_broker_is_replaced(kafka, monkeypatch):
    """A restart leaves one so only now and then. This one is given a port where nothing listens."""
    events, rows = Topic(kafka, f"{kafka.name}-events", 3), Rows(kafka)
    send(events, range(10))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        lost = [{"bootstrap.servers": f"127.0.0.1:{unused.getsockname()[1]}"}]
        monkeypatch.setattr(session, "IDLE_SECONDS", 1)
        monkeypatch.setattr(
            session, "Consumer", lambda config: Consumer(config | (lost.pop() if lost else {}))
        )
        with plain(kafka, events):
            assert_each_once(rows, events, 10)
