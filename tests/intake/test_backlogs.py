"""Payments and chargebacks that were all in Kafka before the intake started."""

import csv
from dataclasses import asdict, replace
from datetime import UTC, datetime

import pytest

import driftline
from driftline.intake import head_start, session
from driftline.kafka.codec import Codec
from driftline.kafka.topics import ALARMS, PREDICTIONS
from driftline.labels.clock import DAY
from driftline.records import DATA_ALARM, Prediction, Row
from driftline.settings.model import ModelSettings
from tests.intake.topics import PATIENCE, Output, Rows, Topic, intake
from tests.labels.fraud import START, chances, payments, pr_auc, spoiled
from tests.worker.workers import worker_thread

YEAR_2099, HOUR = 4_070_908_800_000, DAY // 24
MODEL = {"default_label": "ok", "wait_days": 10}
SETTINGS = {"id": "id", "event_time": "at", "labels_value": "fraud", "labels_time": "known"} | MODEL


def fields(record):
    time = datetime.fromtimestamp(record.time / 1000, UTC).isoformat()
    if record.features is None:
        return {"id": record.id, "known": time}
    return {"id": record.id, **record.features, "at": time}


def loaded(kafka, records, timestamps=None, partitions=1, **settings):
    """An intake on two topics. Unless given, their timestamps are the time of loading."""
    rows, labels = (Topic(kafka, f"{kafka.name}-{n}", partitions) for n in ("rows", "labels"))
    for at, record in enumerate(records):
        stamp = {"timestamp": timestamps[at]} if timestamps else {}
        (labels if record.features is None else rows).send(fields(record), key=record.id, **stamp)
    rows.flush()
    labels.flush()
    topics = {"source_topic": rows.name, "labels_topic": labels.name, "merge_wait": PATIENCE}
    return intake(kafka, **SETTINGS | topics | settings)


def history(count=1_500):
    """A payment each hour. Every fifth is charged back after 48 more."""
    rows = [Row(str(n), {"x": 1.0}, time=START + n * HOUR) for n in range(count)]
    labels = [Row(row.id, time=row.time + 2 * DAY) for row in rows[:-50:5]]
    return sorted(rows + labels, key=lambda record: record.time)


def delays(kafka, count):
    """For each label: how many payments came between its own and it."""
    found, arrived, rows = {}, 0, Rows(kafka)
    for message in rows.at_least(count):
        if (row := rows.codec.decode(message.value()))["features"]:
            arrived += 1
        else:
            found[int(row["id"])] = arrived - 1 - int(row["id"])
    return found


def test_wrong_dates_neither_hold_the_others_back_nor_drag_them_ahead(kafka):
    labels = {0: YEAR_2099, 100: YEAR_2099, 300: 0, 1_200: START + 400 * DAY}
    labels |= dict.fromkeys(range(400, 500), YEAR_2099) | dict.fromkeys(range(600, 700), 0)
    rows = {202: YEAR_2099, 802: 0} | dict.fromkeys(range(1_001, 1_005), YEAR_2099)
    records = [
        replace(r, time=(rows if r.features else labels).get(int(r.id), r.time)) for r in history()
    ]
    with loaded(kafka, records):
        found = delays(kafka, len(records))
    right = [delay for id, delay in found.items() if id not in labels]
    assert len(right) > 200
    assert 48 <= min(right) <= max(right) <= 52


def test_labels_loaded_with_no_time_go_a_bounded_way_ahead_with_an_alarm(kafka, monkeypatch):
    monkeypatch.setattr(head_start, "LEAD", 150)
    monkeypatch.setattr(session, "COMMIT_RECORDS", 100)
    with loaded(kafka, records := history(3_000), labels_time=None):
        found = delays(kafka, len(records))
        (message,) = Output(kafka, ALARMS).at_least(1)
    assert -5 * 150 <= min(found.values()) <= max(found.values()) < 0
    alarm = Codec(kafka, ALARMS).decode(message.value())
    assert alarm["kind"] == DATA_ALARM
    assert "flatters" in alarm["message"]
    assert "Set labels_time" in alarm["message"]


@pytest.mark.parametrize("rows_in_bulk", [False, True])
def test_labels_with_true_timestamps_do_not_go_ahead(kafka, caplog, rows_in_bulk):
    records = history()
    timestamps = [START + 999 * DAY if rows_in_bulk and r.features else r.time for r in records]
    records[:3] = [replace(row, time=0) for row in records[:3]]
    with loaded(kafka, records, timestamps, labels_time=None):
        assert set(delays(kafka, len(records)).values()) == {48}
    assert "labels_time" not in caplog.text


def predicted(kafka, records, partitions=1, **model):
    count, codec = sum(r.features is not None for r in records), Codec(kafka, PREDICTIONS)
    settings = ModelSettings(**MODEL | model)
    with loaded(kafka, records, None, partitions, **model), worker_thread(kafka, settings):
        messages = Output(kafka, PREDICTIONS).at_least(count)
    return [Prediction(**codec.decode(message.value())) for message in messages]


def test_two_files_are_predicted_as_two_topics_are_and_spoiling_costs_little(kafka, tmp_path):
    clean, days, is_fraud = payments(0, rows=10_000, days=25, new_from=0, median_delay=2)
    records = spoiled(clean, 0)
    for name, is_label in ("payments.csv", False), ("chargebacks.csv", True):
        rows = [fields(record) for record in records if (record.features is None) == is_label]
        with (tmp_path / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    files = driftline.evaluate(
        tmp_path / "payments.csv", labels=tmp_path / "chargebacks.csv", **SETTINGS
    )
    topics = predicted(kafka, records)
    assert list(map(asdict, topics)) == list(map(asdict, files.predictions))

    unspoiled = predicted(replace(kafka, name=f"{kafka.name}-clean"), clean)
    scores = [
        pr_auc(chances(predictions, len(days))[days > 10], is_fraud[days > 10])
        for predictions in (topics, unspoiled)
    ]
    assert scores[1] > 0.4
    assert scores[0] == pytest.approx(scores[1], abs=0.03)
