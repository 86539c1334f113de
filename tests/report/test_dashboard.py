"""`driftline dashboard`, with real Kafka and Chromium."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from driftline.kafka.clients import connect
from driftline.kafka.topics import ensure_topics
from driftline.local.broker import Broker
from driftline.settings.kafka import KafkaSettings
from tests.report.made import MARKUP, alarm, metrics
from tests.report.pages import card, check_layout, plotted, state
from tests.worker.outside import encode, make_rows, producer, send, wait_for
from tests.worker.workers import work_off


@contextmanager
def dashboard(kafka):
    options = ["--name", kafka.name, "--bootstrap", kafka.bootstrap, "--port=0"]
    command = [sys.executable, "-m", "driftline.cli", "dashboard", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
    assert process.returncode == 0


def publish(kafka, kind, records, through=None):
    through = producer(kafka) if through is None else through
    for record in records:
        through.produce(f"{kafka.name}.{kind}", encode(record, kind), record["stream"])
    assert not through.flush(60)


def figure(page, title):
    return page.locator(".tile", has=page.get_by_text(title, exact=True)).locator("strong")


def test_it_follows_a_pipeline_from_before_its_topics_exist(kafka, visit):
    with dashboard(kafka) as url:
        assert url.startswith("http://127.0.0.1:")
        page = visit(url)
        expect(page.locator("#notice")).to_contain_text("has no topic")
        expect(page.locator(".lead")).to_contain_text("No stream has reported yet")
        check_layout(page)

        ensure_topics(kafka)
        send(kafka, make_rows(600, streams=1))
        sender = producer(kafka)
        sender.produce(f"{kafka.name}.rows", b"junk", MARKUP)
        sender.flush()
        expect(figure(page, "Lag")).to_have_text("601")
        admin = connect(kafka)
        groups = admin.list_consumer_groups().result().valid
        assert not [group for group in groups if group.group_id.startswith(kafka.name)]

        work_off(kafka)
        expect(figure(page, "Rows")).to_have_text("600")
        expect(figure(page, "Lag")).to_have_text("0")
        expect(card(page, "Dead letters")).to_contain_text(MARKUP)
        expect(page.locator("#notice")).to_be_empty()
        assert len(plotted(card(page, "Accuracy over time"), "Model")) == 6
        pulses = state(url)["pulses"]
        times = [time for time, *_ in pulses]
        counted = [rate * (time - t) for t, (time, rate, _) in zip(times, pulses[1:], strict=False)]
        assert sum(counted) == pytest.approx(600, rel=0.5)
        check_layout(page)
    expect(page.locator("#notice")).to_contain_text("stopped answering")


def test_it_shows_committed_records_by_need_and_skips_what_it_cannot_read(kafka, visit):
    ensure_topics(kafka)
    sender = producer(kafka, **{"transactional.id": kafka.name})
    sender.init_transactions()
    sender.begin_transaction()
    publish(kafka, "metrics", [metrics("aborted", 0, 0)], sender)
    sender.abort_transaction()
    sender.begin_transaction()
    for value in (b"junk", None, encode(metrics("cut", 0), "metrics")[:40]):
        sender.produce(f"{kafka.name}.metrics", value)
    publish(kafka, "metrics", [metrics(s, n) for s in ("a", MARKUP) for n in range(60)], sender)
    sender.commit_transaction()

    with dashboard(kafka) as url:
        wait_for(lambda: state(url)["notice"] is None)
        page = visit(url)
        listed = page.locator("#stream-list td button")
        expect(listed).to_have_text([MARKUP, "a"])
        expect(page.locator("#notice")).to_contain_text("Skipped 3 records")
        page.get_by_label("Find a stream").focus()
        publish(kafka, "alarms", [alarm("a", 5999, message=MARKUP)])
        expect(listed).to_have_text(["a", MARKUP])
        expect(page.get_by_label("Find a stream")).to_be_focused()
        expect(page.locator("#choices h2")).to_have_text(f"Stream {MARKUP}")

        listed.first.click()
        expect(page.locator(".alarms")).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)
        assert len(plotted(card(page, "Accuracy over time"), "Model")) == 60
        page.get_by_role("button", name="Latest").click()
        expect(page.get_by_role("button", name="Latest")).to_have_attribute("aria-pressed", "true")
        assert len(plotted(card(page, "Accuracy over time"), "Model")) == 50
        check_layout(page)


def test_it_rides_out_a_brokers_outage_and_counts_nothing_twice(tmp_path):
    quick_return = {"broker.session.timeout.ms": "2000", "broker.heartbeat.interval.ms": "300"}
    with Broker(None, tmp_path, quick_return) as broker:
        broker.wait_until_ready()
        kafka = KafkaSettings("outage", broker.bootstrap)
        ensure_topics(kafka)
        publish(kafka, "metrics", [metrics("s", 0)])
        with dashboard(kafka) as url:
            wait_for(lambda: state(url)["notice"] is None)
            broker.kill()
            wait_for(lambda: "Cannot read from Kafka" in (state(url)["notice"] or ""))
            assert state(url)["summary"]["rows"] == 100
            with Broker(broker.port, tmp_path, quick_return) as again:
                again.wait_until_ready()
                publish(kafka, "metrics", [metrics("s", 1)])
                wait_for(lambda: state(url)["summary"]["rows"] == 200 and not state(url)["notice"])
                assert state(url)["view"]["confusion"]["rows"] == [200]
