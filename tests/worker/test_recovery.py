"""The changelog alone is enough to recover from, and a doubtful one is refused."""

from dataclasses import replace
from threading import Event

import pytest
from confluent_kafka import TopicPartition

from pipeline.core.snapshot import StateError
from pipeline.errors import DriftlineError
from pipeline.settings.worker import WorkerSettings
from pipeline.wire.clients import connect
from pipeline.wire.topics import ensure_topics, partition_counts
from pipeline.worker.loop import run_worker
from tests.worker.outside import (
    LINEAR,
    assert_exactly_once,
    ends,
    make_rows,
    messages,
    producer,
    send,
    wait_for,
    with_reports,
)
from tests.worker.workers import work_off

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

    assert_exactly_once(stopped, ROWS[:500] + ROWS[600:])


def test_a_rows_topic_that_was_made_anew_is_refused(stopped):
    admin, topic = connect(stopped), f"{stopped.name}.rows"
    admin.delete_topics([topic])[topic].result()
    wait_for(lambda: not partition_counts(admin, [topic]))
    with pytest.raises(StateError, match="made anew"):
        run_worker(stopped, WorkerSettings(), LINEAR, Event())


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
