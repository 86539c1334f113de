"""A pipeline knows its settings, and its workers know each other."""

import logging
from dataclasses import replace
from threading import Event

import pytest

from driftline.batch import in_batches
from driftline.errors import DriftlineError
from driftline.kafka.topics import KINDS, ensure_topics
from driftline.local.evaluate import outputs
from driftline.service.main import serve
from driftline.settings.model import ModelSettings
from driftline.settings.worker import WorkerSettings
from driftline.training.steps import Steps
from driftline.worker.identity import Identity
from driftline.worker.loop import run_worker
from driftline.worker.transactions import Transactions
from tests.intake.topics import Topic, groups
from tests.operations.test_models import models, rows_of
from tests.worker.outside import (
    LINEAR,
    assert_exactly_once,
    ends,
    make_rows,
    send,
    wait_for,
    wait_until_processed,
    with_reports,
)
from tests.worker.workers import work_off, worker_thread


def small(**options):
    return ModelSettings(learner={"units": 8} | options)


def assert_refused_at_the_start(kafka, model, message):
    before = [ends(kafka, kind) for kind in KINDS]
    with pytest.raises(DriftlineError, match=message):
        run_worker(kafka, WorkerSettings(), model, Event(), checked=pytest.fail)
    assert [ends(kafka, kind) for kind in KINDS] == before


def test_options_that_shape_the_models_are_refused_and_others_may_change(kafka):
    ensure_topics(kafka)
    send(kafka, rows_of("a", 10) + rows_of("b", 110))
    work_off(kafka, small())
    assert_refused_at_the_start(kafka, small(units=16), "learner.units 8, not 16.*--name")
    assert_refused_at_the_start(kafka, small(memory=300), "learner.memory 10000, not 300")

    send(kafka, rows_of("b", 100))
    with worker_thread(kafka, small(rate=0.01), snapshot_seconds=1e6):  # It must write nothing.
        assert "'b': learning, 210 rows" in models(kafka, "list")
        assert_refused_at_the_start(kafka, small(units=16, rate=0.01), "units 8, not 16. Go")


def test_a_forecast_keeps_its_column_unless_that_is_said_to_be_renamed(kafka):
    ensure_topics(kafka)
    forecast = replace(LINEAR, task="regression", horizon=1, label="x")
    send(kafka, [(stream, replace(row, label=None)) for stream, row in rows_of("s", 10)])
    work_off(kafka, forecast)
    other = replace(forecast, label="y")
    assert_refused_at_the_start(kafka, other, "label x, not y.*--set formerly.label=x")
    with worker_thread(kafka, replace(other, formerly={"label": "x"})):
        assert "10 rows" in models(kafka, "list")
    assert_refused_at_the_start(kafka, replace(forecast, formerly={"label": "x"}), "y, not x")


def test_of_two_new_workers_that_differ_only_the_first_to_commit_goes_on(kafka, monkeypatch):
    ensure_topics(kafka)
    first, second = (Identity(kafka, Steps(small(units=units)), 1) for units in (8, 16))
    transactions = Transactions(kafka, "id", 10)
    write = transactions.write_plainly

    def overtaken(records):
        monkeypatch.undo()
        first.store(transactions)
        write(records)

    monkeypatch.setattr(transactions, "write_plainly", overtaken)
    with pytest.raises(DriftlineError, match="units 8, not 16"):
        second.store(transactions)
    transactions.close()
    assert len(Identity(kafka, Steps(small()), 1).check()) == 2


def test_a_changelog_that_stored_no_options_is_judged_by_its_trained_streams(kafka, monkeypatch):
    ensure_topics(kafka)
    with monkeypatch.context() as released:
        released.setattr(Identity, "store", lambda *_: None)
        send(kafka, rows_of("a", 10) + rows_of("b", 110))
        work_off(kafka, small())
    with pytest.raises(DriftlineError, match="does not fit the learner's options"):
        run_worker(kafka, WorkerSettings(), small(units=16), Event())

    with monkeypatch.context() as released:  # It let such a worker train a stream of its own.
        released.setattr(Identity, "store", lambda *_: None)
        released.setattr("driftline.worker.streams.Streams.check_fit", lambda *_: None)
        send(kafka, rows_of("c", 110))
        work_off(kafka, small(units=16))
    send(kafka, rows_of("b", 10) + rows_of("c", 10))
    with worker_thread(kafka, small()):
        said = models(kafka, "list")
        assert "'b': learning, 120 rows" in said and "'c': quarantined" in said
        assert "'c': learning" in models(kafka, "reset", "c")


def test_two_workers_with_one_id_are_told_so_and_finish_the_work(kafka, caplog):
    caplog.set_level(logging.INFO, "driftline")
    ensure_topics(replace(kafka, partitions=2))
    rows = make_rows(1_000, streams=6)
    with worker_thread(kafka, worker_id="twin") as first:
        send(kafka, rows[:300])
        wait_until_processed(kafka, first)
        with worker_thread(kafka, worker_id="twin") as second:
            unsent = iter(rows[300:])
            wait_for(lambda: send(kafka, [next(unsent)]) or "worker_id twin" in caplog.text)
            send(kafka, [*unsent, *with_reports(rows)[len(rows) :]])
            wait_until_processed(kafka, lambda: first() or second())
    assert_exactly_once(kafka, rows)


def test_an_unusable_default_label_is_refused_before_any_row(kafka):
    model = replace(LINEAR, task="regression", default_label="ok")
    with pytest.raises(DriftlineError, match="default_label"):
        run_worker(kafka, WorkerSettings(), model, Event(), checked=pytest.fail)


def test_a_learners_size_changes_with_formerly_and_its_streams_wait_for_a_reset(kafka):
    ensure_topics(kafka)
    send(kafka, rows_of("a", 110))
    work_off(kafka, small())
    with worker_thread(kafka, replace(small(units=16), formerly={"learner.units": 8})):
        assert "'a'" in models(kafka, "list")
    send(kafka, rows_of("a", 10))
    with worker_thread(kafka, small(units=16)):
        assert "'a': quarantined" in models(kafka, "list")
        assert "'a': learning" in models(kafka, "reset", "a")
    assert_refused_at_the_start(kafka, replace(small(), formerly={"lable": "x"}), "not 'lable'")


def test_a_template_alone_fixes_the_learners_size(kafka, tmp_path):
    list(outputs(in_batches(rows_of("s", 110)), small(), save=(file := tmp_path / "m.safetensors")))
    with worker_thread(kafka, small()):
        ensure_topics(kafka)
        models(kafka, "import", str(file), "--template", "warm")
    assert_refused_at_the_start(kafka, small(units=16), "learner.units 8, not 16")


def test_where_no_settings_are_stored_the_intake_waits_for_the_streams_to_be_judged(
    kafka, monkeypatch
):
    ensure_topics(kafka)
    with monkeypatch.context() as released:
        released.setattr(Identity, "store", lambda *_: None)
        send(kafka, rows_of("a", 10))
        work_off(kafka, small())
    (topic := Topic(kafka, f"{kafka.name}-events")).send({"x": 1, "y": 1})
    topic.flush()
    monkeypatch.setattr("driftline.service.main.stop_on_signals", Event)
    monkeypatch.setattr("driftline.service.main.start_logging", lambda *_: None)
    before, other = ends(kafka, "rows"), {"window": 50, "formerly": {"source_topic": "none"}}
    with pytest.raises(DriftlineError, match="--window 100, not 50"):
        serve(kafka, WorkerSettings(), *groups(source_topic=topic.name, label="y", **other))
    assert ends(kafka, "rows") == before and not any(ends(kafka, "intake").values())
