"""What an operator sees of a worker, and what it puts up with."""

import json
import logging
import re
import socket
import time
from collections import Counter
from dataclasses import asdict, replace
from operator import itemgetter
from urllib.request import ProxyHandler, build_opener

import pytest
import requests
from confluent_kafka import ConsumerGroupTopicPartitions
from prometheus_client.parser import text_string_to_metric_families

from driftline.batch import in_batches
from driftline.errors import DriftlineError
from driftline.execution.compiled import Compiler
from driftline.execution.runner import Runner
from driftline.execution.stacks import Stack
from driftline.kafka.clients import connect
from driftline.kafka.codec import Codec
from driftline.kafka.topics import ensure_topics, partition_of
from driftline.local.broker import HOST, free_port
from driftline.local.evaluate import outputs
from driftline.settings.worker import WorkerSettings
from driftline.worker import health, membership
from tests.worker.outside import (
    LINEAR,
    ROOT,
    assert_exactly_once,
    ends,
    make_rows,
    messages,
    producer,
    send,
    wait_for,
    wait_until_processed,
    with_reports,
)
from tests.worker.workers import WorkerProcess, work_off, worker_thread


def probe(port, path):
    with requests.Session() as session:
        session.trust_env = False  # No proxy.
        try:
            answer = session.get(f"http://{HOST}:{port}/{path}", timeout=30)
        except requests.ConnectionError:
            return None
    return answer.status_code, answer.json()["state"]


def events(caplog, name):
    return [record for record in caplog.records if getattr(record, "event", None) == name]


def test_a_worker_blocked_by_an_open_transaction_says_so(kafka, caplog, monkeypatch):
    monkeypatch.setattr(membership, "BLOCKED_SECONDS", 0.5)
    ensure_topics(kafka)
    port, rows = free_port(), make_rows(150, streams=1)
    sender = producer(kafka, **{"transactional.id": kafka.name, "transaction.timeout.ms": 300_000})
    sender.init_transactions(60)
    with worker_thread(kafka, health_port=port) as check:
        wait_for(lambda: check() or probe(port, "readyz") == (200, "running"))
        sender.begin_transaction()
        send(kafka, with_reports(rows), sender)
        wait_for(lambda: probe(port, "readyz") == (503, "blocked") and events(caplog, "blocked"))
        assert probe(port, "healthz") == (200, "blocked")
        sender.commit_transaction(60)
        wait_for(lambda: probe(port, "readyz") == (200, "running"))
        wait_until_processed(kafka, check)

    assert "kafka-transactions.sh" in events(caplog, "blocked")[0].getMessage()
    assert probe(port, "healthz") is None
    assert_exactly_once(kafka, rows)


def test_a_stuck_worker_is_unhealthy_and_a_taken_port_is_refused(monkeypatch):
    settings = WorkerSettings(health_port=(port := free_port()))
    with health.endpoints(settings, health.Health()):
        assert probe(port, "readyz") == (503, "starting")
        assert probe(port, "healthz") == (200, "starting")
        monkeypatch.setattr(health, "STUCK_SECONDS", 0)
        assert probe(port, "healthz") == (503, "stuck")
    with (
        socket.create_server((HOST, port)),
        pytest.raises(DriftlineError, match="health_port"),
        health.endpoints(settings, health.Health()),
    ):
        pass


def test_a_refusal_is_logged_as_json_too(kafka, tmp_path):
    ensure_topics(kafka)
    with WorkerProcess(kafka, tmp_path / "log", log_format="json", partitions=2) as worker:
        assert worker.process.wait(200) == 1

    (entry,) = map(json.loads, worker.log().splitlines())
    assert (entry["level"], entry["event"], entry["pipeline"]) == ("ERROR", "failed", kafka.name)
    assert "1 partitions, not 2" in entry["message"]


def test_a_rebalance_reads_only_the_partitions_that_moved(kafka, caplog):
    caplog.set_level(logging.INFO, "driftline")
    ensure_topics(replace(kafka, partitions=3))
    rows = make_rows(1800, streams=8)
    with worker_thread(kafka) as check:
        send(kafka, rows[:600])
        wait_until_processed(kafka, check)
        with worker_thread(kafka):
            wait_for(lambda: check() or len(events(caplog, "ready")) >= 3)
            send(kafka, rows[600:1200])
            wait_until_processed(kafka, check)
        send(kafka, with_reports(rows)[1200:])
        wait_until_processed(kafka, check)
        admin = connect(kafka)
        group = admin.describe_consumer_groups([kafka.name])[kafka.name].result()
        asked = [ConsumerGroupTopicPartitions(kafka.name)]
        offsets = admin.list_consumer_group_offsets(asked)[kafka.name].result().topic_partitions

    seen = [(len(ready.partitions), len(ready.read)) for ready in events(caplog, "ready")]
    assert sorted(seen) == [(1, 1), (2, 0), (3, 1), (3, 3)]
    assert_exactly_once(kafka, rows)
    # This is all that kafka-consumer-groups.sh and its like ask for.
    assert len(group.members) == 1
    assert {(at.topic, at.partition): at.offset for at in offsets} == {
        (f"{kafka.name}.rows", number): end for number, end in ends(kafka, "rows").items()
    }


def test_a_step_longer_than_the_session_costs_no_partition(kafka, caplog, monkeypatch):
    """Python code that runs for long on the engine's thread, as a slow learner's does."""
    learn, until = Runner.learn, []

    def slowly(*arguments):
        until.append(time.monotonic() + WorkerSettings().session_seconds + 2)
        while time.monotonic() < until[0]:
            pass
        return learn(*arguments)

    monkeypatch.setattr(Runner, "learn", slowly)
    caplog.set_level(logging.INFO, "driftline")
    ensure_topics(kafka)
    send(kafka, with_reports(rows := make_rows(250, streams=1)))
    with worker_thread(kafka) as check:
        wait_until_processed(kafka, check)

    assert until
    assert (len(events(caplog, "ready")), events(caplog, "retry")) == (1, [])
    assert_exactly_once(kafka, rows)


def test_waiting_for_the_compiler_holds_up_no_rebalance(kafka, caplog, monkeypatch):
    building = [True]
    monkeypatch.setattr(Compiler, "is_busy", lambda _: building[0])
    monkeypatch.setattr("shutil.which", lambda name: name)
    caplog.set_level(logging.INFO, "driftline")
    ensure_topics(replace(kafka, partitions=2))
    send(kafka, with_reports(rows := make_rows(400, streams=4)))
    with worker_thread(kafka, replace(LINEAR, compile="on")) as check:
        wait_for(lambda: check() or events(caplog, "ready"))
        with worker_thread(kafka):
            wait_for(lambda: check() or len(events(caplog, "ready")) >= 3)
            building[0] = False
            wait_until_processed(kafka, check)

    assert sorted(len(ready.partitions) for ready in events(caplog, "ready")[:3]) == [1, 1, 2]
    assert events(caplog, "retry") == []
    assert_exactly_once(kafka, rows)


def test_streams_of_several_partitions_share_a_step_within_the_memory_cap(kafka, monkeypatch):
    widths, run = [], Stack.run
    monkeypatch.setattr(Stack, "run", lambda s, calls: widths.append(len(calls)) or run(s, calls))
    ensure_topics(replace(kafka, partitions=4))
    send(kafka, with_reports(rows := make_rows(4_000, streams=8)))
    work_off(kafka, model := replace(LINEAR, lanes=8), memory_mb=1)

    streams = Counter(partition_of(f"s{number}".encode(), 4) for number in range(8))
    assert max(widths) > max(streams.values())
    expected = [
        p
        for _, output in outputs(in_batches(with_reports(rows)), model)
        for p in output.predictions
    ]
    found = [Codec(kafka, "predictions").decode(m.value()) for m in messages(kafka, "predictions")]
    place = itemgetter("stream", "row")
    assert sorted(found, key=place) == sorted(map(asdict, expected), key=place)


def test_prometheus_counts_what_was_committed_and_the_example_rules_use_its_names(kafka):
    ensure_topics(kafka)
    port, sender = free_port(), producer(kafka)
    sender.produce(f"{kafka.name}.rows", b"no row", b"s0")
    send(kafka, with_reports(make_rows(600, streams=1)), sender)

    def scrape():
        text = build_opener(ProxyHandler({})).open(f"http://{HOST}:{port}/metrics").read().decode()
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        return {(s.name, *s.labels.values()): s.value for s in samples}

    with worker_thread(kafka, health_port=port) as check:
        wait_until_processed(kafka, check)
        wait_for(lambda: scrape()["driftline_records_total", "metrics"] == 6)
        wait_for(lambda: scrape()["driftline_streams", "all"] == 1)
        found = scrape()

    metrics = [Codec(kafka, "metrics").decode(m.value()) for m in messages(kafka, "metrics")]
    wrong = sum(m["scored"] * (1 - m["accuracy"]) for m in metrics if m["scored"])
    assert found["driftline_error_total", "model"] == pytest.approx(wrong)
    assert found["driftline_scored_rows_total", "model"] == 500
    assert found["driftline_records_total", "predictions"] == 600
    assert found["driftline_records_total", "dead-letters"] == 1
    assert (found["driftline_state", "running"], found["driftline_lag_offsets", "0"]) == (1, 0)
    assert not any("s0" in key for key in found)
    named = set(re.findall(r"driftline_\w+", (ROOT / "docker" / "alerts.yaml").read_text()))
    assert named and named <= {key[0] for key in found}
