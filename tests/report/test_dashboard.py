"""`driftline dashboard`, with real Kafka and Chromium."""

import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from driftline.kafka.clients import connect
from driftline.kafka.topics import KINDS, ensure_topics
from driftline.local.broker import Broker
from driftline.records import Prediction
from driftline.settings.kafka import KafkaSettings
from tests.intake.topics import Rows, Topic, intake
from tests.report.made import MARKUP, alarm, metrics
from tests.report.pages import card, check_layout, plotted, state
from tests.worker.outside import encode, make_rows, producer, send, wait_for
from tests.worker.workers import work_off

IMPATIENT = """
from driftline.cli.main import main
from driftline.kafka import reader
from driftline.report import following, stalls

following.PULSE_SECONDS, stalls.STALL_SECONDS, reader.CHECK_SECONDS = 0.5, 2, 1
main()
"""


@contextmanager
def dashboard(kafka):
    options = ["--name", kafka.name, "--bootstrap", kafka.bootstrap, "--port=0"]
    command = [sys.executable, "-c", IMPATIENT, "dashboard", *options]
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
        expect(page.locator(".lead")).to_contain_text("No row has been predicted yet")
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
        cells = card(page, "Dead letters").locator("td")
        expect(cells.nth(0)).to_have_text(re.compile(r"20\d\d-\d\d-\d\d \d\d:\d\d:\d\d"))
        expect(cells.nth(1)).to_have_text(MARKUP)
        expect(page.locator("#notice")).to_be_empty()
        assert len(plotted(card(page, "Accuracy over time"), "Model")) == 6
        pulses = [pulse for pulse in state(url)["pulses"] if pulse[1] is not None]
        times = [time for time, *_ in pulses]
        counted = [
            rate * (time - t) for t, (time, rate, *_) in zip(times, pulses[1:], strict=False)
        ]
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


def test_young_streams_count_and_what_waits_for_a_stopped_worker_or_intake_is_shown(kafka, visit):
    events, rows = Topic(kafka, f"{kafka.name}-events"), Rows(kafka)

    def pay(count):
        for n in range(count):
            events.send({"shop": "abc"[n % 3], "x": n, "y": n % 2})
        events.flush()

    pay(30)
    with intake(kafka, source_topic=events.name, label="y", stream_by="shop"):
        rows.at_least(30)
    sender = producer(kafka)
    for stream, row in [("a", 0), ("b", 0), ("a", 1)]:
        record = vars(Prediction(stream, row, None, None, {}, 0))
        sender.produce(f"{kafka.name}.predictions", encode(record, "predictions"), stream)
    publish(kafka, "metrics", [metrics("c", n) for n in range(10)], sender)
    with dashboard(kafka) as url:
        page = visit(url)
        expect(figure(page, "Streams")).to_have_text("3")
        expect(figure(page, "Rows")).to_have_text("1,003")
        expect(page.locator("#notice")).to_contain_text("Check that the workers are running")
        expect(page.locator("#status")).to_contain_text("Not up to date")
        expect(page.locator("#stream-list")).not_to_contain_text("Fine")
        expect(page.locator("#overview")).to_contain_text("3 to look at")
        _, rate, lag, _ = state(url)["pulses"][-1]
        assert rate == 0 and lag > 30
        pay(500)
        expect(figure(page, "Lag")).to_have_text(f"{lag + 500}")
        expect(page.locator("#overview")).to_contain_text("500 of them for the intake")
        expect(page.locator("#notice")).to_contain_text(f"{lag + 500} messages wait")


def test_its_totals_move_again_after_a_restart_and_start_anew_with_the_topics(tmp_path, visit):
    """After the restart, librdkafka ignores the new topics, whose leader epochs are lower."""
    quick_return = {"broker.session.timeout.ms": "2000", "broker.heartbeat.interval.ms": "300"}
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(None, tmp_path, quick_return))
        broker.wait_until_ready()
        kafka = KafkaSettings("outage", broker.bootstrap)
        ensure_topics(kafka)
        publish(kafka, "metrics", [metrics("s", 0)])
        page = visit(url := stack.enter_context(dashboard(kafka)))
        expect(page.locator("#status")).to_contain_text("Live")
        broker.kill()
        expect(page.locator("#notice")).to_contain_text("Cannot read from Kafka")
        expect(page.locator("#status")).to_contain_text("Not up to date")
        expect(figure(page, "Rows")).to_have_text("100")

        stack.enter_context(Broker(broker.port, tmp_path, quick_return)).wait_until_ready()
        publish(kafka, "metrics", [metrics("s", 1)])
        expect(figure(page, "Rows")).to_have_text("200")
        expect(page.locator("#notice")).to_be_empty()
        assert state(url)["view"]["confusion"]["rows"] == [200]

        admin = connect(kafka)
        for deleted in admin.delete_topics([f"outage.{kind}" for kind in KINDS]).values():
            deleted.result()
        wait_for(lambda: not any("outage." in name for name in admin.list_topics().topics))
        ensure_topics(kafka)
        publish(kafka, "metrics", [metrics("new", n) for n in range(3)])
        expect(figure(page, "Rows")).to_have_text("300")
        expect(page.locator("#status")).to_contain_text("Live")
