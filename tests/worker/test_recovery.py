"""The changelog alone is enough to recover from, and a doubtful one is refused."""

from dataclasses import replace
from threading import Event

import pytest
from confluent_kafka import TopicPartition

from driftline.errors import DriftlineError, StateError
from driftline.kafka.clients import connect
from driftline.kafka.topics import ensure_topics
from driftline.settings.worker import WorkerSettings
from driftline.worker.loop import run_worker
from tests.worker.outside import (
    LINEAR,
    assert_exactly_once,
    decode,
    delete_topic,
    ends,
    expected,
    make_rows,
    messages,
    producer,
    send,
    wait_for,
    wait_until_processed,
    with_reports,
)
from tests.worker.workers import work_off, worker_thread

ROWS = make_rows(900, streams=2)


@pytest.fixture
def stopped(kafka):
    """A pipeline whose worker took 500 rows and stopped. The rest are waiting."""
    ensure_topics(kafka)
    send(kafka, ROWS[:500])
    work_off(kafka, snapshot_seconds=1000)
    send(kafka, with_reports(ROWS)[500:])
    return kafka


def delete_before(kafka, kind, offset):
    admin = connect(kafka)
    (deleted,) = admin.delete_records([TopicPartition(f"{kafka.name}.{kind}", 0, offset)]).values()
    deleted.result()


def losses(kafka):
    alarms = [decode(message.value(), "alarms") for message in messages(kafka, "alarms")]
    return [alarm["message"] for alarm in alarms if alarm["kind"] == "data"]


def assert_predicted(kafka, rows):
    found = [decode(message.value(), "predictions") for message in messages(kafka, "predictions")]
    for stream, wanted in expected(rows)["predictions"].items():
        assert [prediction for prediction in found if prediction["stream"] == stream] == wanted


def test_after_a_hand_over_neither_old_rows_nor_the_groups_offsets_are_needed(stopped):
    delete_before(stopped, "rows", 500)
    admin = connect(stopped)
    admin.delete_consumer_groups([stopped.name])[stopped.name].result()
    work_off(stopped)

    assert_exactly_once(stopped, ROWS)


def test_rows_deleted_before_they_were_read_stop_the_worker_until_it_may_skip_them(stopped):
    delete_before(stopped, "rows", 600)
    with pytest.raises(DriftlineError, match="deleted offsets 500 to 599"):
        work_off(stopped)
    work_off(stopped, skip_deleted_rows=True)

    assert_predicted(stopped, ROWS[:500] + ROWS[600:])
    assert "deleted offsets 500 to 599" in losses(stopped)[0]


def test_rows_deleted_before_the_first_worker_came_raise_one_alarm(kafka):
    ensure_topics(kafka)
    send(kafka, ROWS[:500])
    delete_before(kafka, "rows", 200)
    work_off(kafka)
    send(kafka, ROWS[500:])
    work_off(kafka)

    assert_predicted(kafka, ROWS[200:])
    (loss,) = losses(kafka)
    assert "deleted offsets 0 to 199" in loss


@pytest.mark.parametrize("count", [100, 700])
def test_a_rows_topic_that_was_made_anew_stops_the_worker_until_it_may_go_on(stopped, count):
    delete_topic(stopped, f"{stopped.name}.rows")
    ensure_topics(stopped)
    send(stopped, (ROWS * 2)[500 : 500 + count])
    with pytest.raises(StateError, match=r"made anew.*skip_deleted_rows"):
        run_worker(stopped, WorkerSettings(), LINEAR, Event())
    work_off(stopped, skip_deleted_rows=True)
    send(stopped, ROWS[:50])
    work_off(stopped)

    assert_predicted(stopped, (ROWS * 2)[: 500 + count] + ROWS[:50])
    assert len(losses(stopped)) == 1


def test_a_running_worker_notices_that_its_rows_topic_was_made_anew(kafka):
    ensure_topics(kafka)
    send(kafka, ROWS[:100])
    with pytest.raises(StateError, match="made anew"), worker_thread(kafka) as check:
        wait_until_processed(kafka, check)
        delete_topic(kafka, f"{kafka.name}.rows")
        ensure_topics(kafka)
        send(kafka, ROWS[100:])
        wait_for(check, 60)


def test_other_settings_and_a_missing_stream_are_refused_and_nothing_is_overwritten(stopped):
    with pytest.raises(StateError, match="--window 100, not 50"):
        work_off(stopped, replace(LINEAR, window=50))

    sender = producer(stopped)
    for key in {m.key() for m in messages(stopped, "changelog") if m.key().startswith(b"s1/")}:
        sender.produce(f"{stopped.name}.changelog", None, key, 0)
    sender.flush()
    before = len(messages(stopped, "changelog")), ends(stopped, "predictions")
    with pytest.raises(StateError, match="1 of 2 streams"):
        work_off(stopped)

    assert [m.key() for m in messages(stopped, "changelog")[before[0] :]] == [b"/@barrier"]
    assert ends(stopped, "predictions") == before[1]
