"""A pipeline learns one thing from one source, and a mistake in saying which can be corrected."""

import subprocess
import sys

import pytest

from driftline.errors import DriftlineError
from driftline.intake.positions import read_stored
from driftline.kafka.topics import DEAD_LETTERS, KINDS
from driftline.operations.resend import resend
from tests.intake.topics import Output, Rows, Topic, intake, wait_for
from tests.worker import outside
from tests.worker.workers import work_off


def filled(kafka, name, records):
    topic = Topic(kafka, f"{kafka.name}-{name}")
    for record in records:
        topic.send(record)
    topic.flush()
    return topic


@pytest.fixture
def orders(kafka):
    return filled(kafka, "orders", [{"id": 1, "x": 1, "late": True, "returned": False}])


def assert_refused(kafka, message, **settings):
    with pytest.raises(DriftlineError, match=message), intake(kafka, **settings) as running:
        wait_for(running.done)


def test_a_second_worker_with_other_topics_exits_before_it_writes(kafka, orders):
    other, rows = filled(kafka, "sensors", [{"x": 2, "broken": True}]), Rows(kafka)
    with intake(kafka, source_topic=orders.name, id="id", label="late"):
        rows.through("1")
        before = [outside.ends(kafka, kind) for kind in KINDS]
        command = [sys.executable, "-m", "driftline.cli", "worker", "--name", kafka.name]
        command += ["--bootstrap", kafka.bootstrap, "--source-topic", other.name, "--label=broken"]
        second = subprocess.run(command, capture_output=True, text=True, timeout=200)
        assert [outside.ends(kafka, kind) for kind in KINDS] == before
    assert second.returncode == 1
    for said in f"source_topic {orders.name}, not {other.name}", "label late, not broken", "--name":
        assert said in second.stderr


def test_of_two_new_workers_with_other_topics_only_the_first_to_take_a_row_goes_on(kafka):
    topics, rows = [filled(kafka, name, []) for name in ("a", "b")], Rows(kafka)
    first, second = (intake(kafka, source_topic=t.name, id="id", label="y") for t in topics)
    with first, pytest.raises(DriftlineError, match="source_topic"), second as running:
        wait_for(lambda: len(Output(kafka, "intake").at_least(1)) >= 6)
        for id, topic in enumerate(topics):
            topic.send({"id": id, "x": 1, "y": 1})
            topic.flush()
            rows.through("0")
        wait_for(running.done)
    assert len(outside.messages(kafka, "rows")) == 1


def test_another_label_is_refused_unless_it_is_said_to_be_the_same(kafka, orders):
    settings, rows = {"source_topic": orders.name, "id": "id"}, Rows(kafka)
    with intake(kafka, **settings, label="late"):
        rows.through("1")
    assert_refused(
        kafka, "label late, not returned.*formerly.label=late", **settings, label="returned"
    )
    chargebacks = {"labels_topic": filled(kafka, "more", []).name, "labels_value": "fraud"}
    assert_refused(
        kafka,
        "labels_topic none, not",
        **settings,
        label="late",
        labels_topic=chargebacks["labels_topic"],
    )
    assert_refused(kafka, "label late, not none", **settings, **chargebacks, default_label="ok")

    orders.send({"id": 2, "x": 2, "was_late": False})
    orders.flush()
    with intake(kafka, **settings, label="was_late", formerly={"label": "late"}):
        assert rows.through("2")[-1]["label"] == "false"
    assert_refused(kafka, "label was_late, not late", **settings, label="late")


@pytest.mark.parametrize("name", ["label", "labels_field"])
def test_a_field_that_only_gave_dead_letters_can_be_corrected_and_is_then_kept(kafka, orders, name):
    outcomes = filled(kafka, "outcomes", [{"id": 1, "refunded": True, "reason": "broken"}])
    settings = {"source_topic": orders.name, "labels_topic": outcomes.name, "id": "id"}
    rows = Rows(kafka)
    with intake(kafka, **settings, **{name: "outcome"}):
        rows.through("1")
        Output(kafka, DEAD_LETTERS).at_least(1)
    with intake(kafka, **settings, **{name: "refunded"}):
        resend(kafka)
        rows.at_least(2)
    assert [row["label"] for row in rows.through("1")] == [None, "true"]
    assert_refused(kafka, f"with {name} refunded, not reason", **settings, **{name: "reason"})


def test_a_pipeline_that_producers_fed_takes_a_topic_only_when_told_to(kafka, orders):
    settings, rows = {"source_topic": orders.name, "id": "id", "label": "late"}, Rows(kafka)
    outside.send(kafka, outside.make_rows(10, streams=1))
    work_off(kafka)
    assert_refused(kafka, "formerly.source_topic=none", **settings)
    with intake(kafka, **settings, formerly={"source_topic": "none"}):
        rows.through("1")


def test_a_pipeline_that_stored_only_its_positions_keeps_its_source(kafka, orders):
    rows = Rows(kafka)
    with intake(kafka, source_topic=orders.name, id="id", label="late"):
        rows.through("1")
    sender = outside.producer(kafka)
    sender.produce(f"{kafka.name}.intake", None, b"@identity")
    sender.flush()
    other = filled(kafka, "other", [])
    assert_refused(kafka, f"source_topic {orders.name}, not", source_topic=other.name, label="late")
    with intake(kafka, source_topic=orders.name, id="id", label="late"):  # With nothing to read.
        wait_for(lambda: read_stored(kafka, settled=False).settings is not None)
    assert_refused(kafka, "label late, not returned", source_topic=orders.name, label="returned")
    orders.send({"id": 2, "x": 2, "late": False})
    orders.flush()
    with intake(kafka, source_topic=orders.name, id="id", label="late"):
        assert len(rows.through("2")) == 2


def test_default_label_counts_before_any_label_has_come(kafka, orders):
    settings = {"source_topic": orders.name, "id": "id", "labels_value": "fraud"}
    settings["labels_topic"], rows = filled(kafka, "chargebacks", []).name, Rows(kafka)
    with intake(kafka, **settings, default_label="ok"):
        rows.through("1")
    assert_refused(kafka, "default_label ok, not legit", **settings, default_label="legit")
