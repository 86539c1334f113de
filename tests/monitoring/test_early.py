"""What is known before the labels are in, and the alarm for a surge of positives."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.reports import records, reports
from driftline.labels.clock import DAY
from driftline.local.early_totals import EarlyTotals
from driftline.records import REPORT, SCORE_BOUNDS, Row
from tests.labels.fraud import START, chances, spoiled
from tests.streams import new_stream, restored

END = Row(command=REPORT)


def run(rows, **settings):
    return new_stream(default_label="fine", **settings).consume([*rows, END])


def surges(rows):
    """The day of each."""
    days = [(row.time - START) / DAY for row in rows if row.features]
    return [days[alarm.row] for alarm in run(rows).alarms if "surged" in alarm.message]


def test_the_figures_are_those_of_the_predictions_and_reports():
    day, is_fraud, reported = reports(0, days=50, rate=0.1)
    rows = [row for row in records(day, is_fraud, reported) if row.time < START + 50 * DAY]
    output = run(rows, wait_days=30, threshold=0.15)
    early, scores = totals_of(output), chances(output.predictions, len(day))
    predicted = np.array([p.prediction is not None for p in output.predictions])
    flagged, is_reported = scores >= 0.15, is_fraud & (reported < 50)
    waits = np.arange(len(day)) >= len(day) - output.metrics[-1].waiting
    last = max(m.row for m in output.metrics if m.early.estimated_accuracy is None)
    estimated = np.arange(len(day)) > last
    assert day[last] < 10
    assert early["scores"] == np.histogram(scores[predicted], SCORE_BOUNDS)[0].tolist()
    assert early["labels"] == is_reported.sum()
    expected = {
        "mean_score": scores[predicted].mean(),
        "flagged_share": flagged[predicted].mean(),
        "estimated_accuracy": np.maximum(scores, 1 - scores)[predicted & estimated].mean(),
        "provisional_precision": is_reported[waits & flagged].mean(),
        "provisional_recall": flagged[waits & is_reported].mean(),
    }
    assert {name: early[name] for name in expected} == pytest.approx(expected)
    delays = np.quantile((reported - day)[is_reported], [0.5, 0.9])
    assert early["delay_days"] == pytest.approx(delays, rel=0.05)


def totals_of(output):
    totals = EarlyTotals()
    for metrics in output.metrics:
        totals.add("s", vars(metrics.early))
    return totals.combined()


def test_no_accuracy_is_estimated_before_a_positive_has_come():
    rows = [Row(str(n), {"a": n % 7}) for n in range(450)]
    early = totals_of(run([*rows, Row("3", None, "fraud")]))
    assert early["predicted"] == 350 and early["estimated_accuracy"] is None


def test_the_labels_that_come_at_a_files_end_do_not_shorten_its_delays():
    rows = []
    for n in range(2_000):
        rows += [Row(str(n), {"a": n % 7})] * (n < 1_200)
        rows += [Row(str(n - 800), None, str(n % 2))] * (n >= 800)
    early = totals_of(new_stream().consume([*rows, END]))
    assert early["labels"] == 1_200 and early["delay_rows"] == pytest.approx([800, 800], rel=0.05)


def test_wrong_dates_do_not_spoil_the_delays():
    rows = records(*reports(1, days=30, rate=0.1))
    clean = run(rows).metrics[-1].early.delay_days
    wrong = [
        replace(row, time=[0, 4_070_908_800_000][n % 2]) if row.label and n % 5 == 0 else row
        for n, row in enumerate(spoiled(rows, 0))
    ]
    assert run(wrong).metrics[-1].early.delay_days == pytest.approx(clean, rel=0.1)


def test_without_times_delays_are_in_rows_and_labels_alone_end_windows():
    stream = new_stream(default_label="fine")
    stream.consume([Row(str(n), {"a": n}) for n in range(300)])
    metrics = stream.consume([Row(str(n), None, "fraud") for n in range(300)]).metrics
    assert [m.early.labels for m in metrics] == [100] * 3
    assert metrics[-1].early.delay_rows == pytest.approx([150, 270], rel=0.05)
    assert metrics[-1].early.delay_days == []


@pytest.mark.parametrize(("batch", "within"), [(0, 9), (7, 14)])
def test_a_surge_raises_one_alarm_long_before_its_rows_mature(batch, within):
    [day] = surges(records(*reports(2, days=75, batch=batch, surge=(45, 75, 8))))
    assert 45 < day < 45 + within


@pytest.mark.parametrize("batch", [0, 1, 7, 30])
def test_first_reports_and_batches_are_no_surge(batch):
    rows = records(*reports(3, days=95, daily=100, rate=0.2, batch=batch))
    assert [a.message for a in run(rows).alarms if a.kind != "features"] == []


def test_a_surge_is_found_the_same_through_batches_and_restarts():
    rows = spoiled(records(*reports(4, days=50, daily=100, rate=0.05, surge=(35, 50, 8))), 1)
    expected, stream = run(rows), new_stream(default_label="fine")
    found = stream.consume([])
    for start in range(0, len(rows) + 1, 777):
        found.extend((stream := restored(stream)).consume([*rows, END][start : start + 777]))
    assert (found.metrics, found.alarms) == (expected.metrics, expected.alarms)
    assert any("surged" in alarm.message for alarm in found.alarms)
