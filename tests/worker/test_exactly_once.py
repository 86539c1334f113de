"""Whatever happens to workers and brokers, the output is that of an uninterrupted run."""

import signal
from dataclasses import replace

import psutil
import pytest

from driftline.kafka.topics import ensure_topics
from driftline.local.broker import Broker, free_port
from driftline.settings.kafka import KafkaSettings
from tests.worker.outside import (
    assert_exactly_once,
    make_rows,
    messages,
    producer,
    send,
    wait_for,
    wait_until_processed,
    with_reports,
)
from tests.worker.workers import WorkerProcess, work_off, worker_thread

pytestmark = pytest.mark.timeout(600)

KILLS = [
    # With no snapshot at all, so that the next worker replays from the first row.
    (("after", "commit_transaction", 2), {"snapshot_seconds": 1000}),
    # One snapshot a commit, so that the streams' cursors all differ.
    (("before", "send_offsets_to_transaction", 4), {"snapshot_seconds": 0, "snapshot_bytes": 1}),
    (("before", "commit_transaction", 3), {"snapshot_seconds": 0, "snapshot_bytes": 1}),
    (("before", "begin_transaction", 2), {"memory_mb": 1}),
]


def test_sigkill_at_each_point_of_the_commit_loses_and_doubles_nothing(kafka, tmp_path):
    ensure_topics(replace(kafka, partitions=4))
    rows, sender = make_rows(8000, streams=8, late=2500), producer(kafka)
    unsent = with_reports(rows)
    for fault, settings in KILLS:
        with WorkerProcess(
            kafka, tmp_path / "log", ("SIGKILL", *fault), worker_id="one", **settings
        ) as worker:
            wait_for(lambda: "Ready" in worker.log() or worker.check())
            for _ in range(5):
                send(kafka, unsent[:600], sender)
                del unsent[:600]
                try:
                    wait_until_processed(kafka, worker.check)
                except AssertionError:
                    break
            assert worker.process.wait(60) == -signal.SIGKILL, worker.log()
    send(kafka, unsent, sender)
    work_off(kafka, worker_id="one")

    assert_exactly_once(kafka, rows)
    assert len(messages(kafka, "predictions", "read_uncommitted")) > 8000


def test_a_paused_worker_is_fenced_then_rejoins_and_hands_over_on_sigterm(kafka, tmp_path):
    ensure_topics(replace(kafka, partitions=4))
    rows = make_rows(3000, streams=8)
    send(kafka, rows[:1000])
    fault = ("SIGSTOP", "before", "begin_transaction", 1)
    with WorkerProcess(kafka, tmp_path / "log", fault) as zombie:
        wait_for(lambda: psutil.Process(zombie.process.pid).status() == psutil.STATUS_STOPPED)
        with worker_thread(kafka) as check:
            wait_until_processed(kafka, check)
            zombie.process.send_signal(signal.SIGCONT)
            wait_for(lambda: "Ready" in zombie.log().partition("from the last commit")[2])
            send(kafka, rows[1000:2000])
            wait_until_processed(kafka, check)
            assert not [
                c for c in psutil.Process(zombie.process.pid).net_connections() if not c.raddr
            ]
            zombie.process.terminate()
            assert zombie.process.wait(60) == 0
            send(kafka, with_reports(rows)[2000:])
            wait_until_processed(kafka, check)

    assert "Traceback" not in zombie.log()
    assert_exactly_once(kafka, rows)


def test_aborted_rows_are_never_predicted(kafka):
    ensure_topics(kafka)
    rows, sender = make_rows(450, streams=1), producer(kafka, **{"transactional.id": kafka.name})
    sender.init_transactions(60)
    for part, end in [
        (rows[:200], sender.commit_transaction),
        (rows[:300], sender.abort_transaction),
        (with_reports(rows)[200:], sender.commit_transaction),
        (rows[:10], sender.abort_transaction),
    ]:
        sender.begin_transaction()
        send(kafka, part, sender)
        end(60)
    work_off(kafka)

    assert_exactly_once(kafka, rows)


def test_a_worker_rides_out_a_restart_of_the_broker(tmp_path):
    broker = Broker(free_port(), tmp_path / "dätä\\")
    kafka, rows = KafkaSettings(bootstrap=broker.bootstrap, connect_seconds=120), make_rows(900, 2)
    with worker_thread(kafka) as check:
        for part in (rows[:500], with_reports(rows)[500:]):
            with broker:
                broker.wait_until_ready()
                ensure_topics(kafka)
                send(kafka, part)
                wait_until_processed(kafka, check)
                if part[-1][1].command:
                    assert_exactly_once(kafka, rows)
