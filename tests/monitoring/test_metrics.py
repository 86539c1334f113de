from collections import Counter
from random import Random

import numpy as np
import pytest

from driftline.conformance import scripts
from driftline.records import Row
from tests.streams import new_stream, restored


def rare_rows():
    random = Random(0)
    values = [random.gauss(0, 1) for _ in range(3_000)]
    return [
        Row(features={"a": a}, label="rare" if a + random.gauss(0, 0.7) > 1.5 else "usual")
        for a in values
    ]


def test_class_measures_equal_their_definitions():
    rows = rare_rows()
    output = new_stream(threshold=0.3).consume(rows)
    measures, scored = output.metrics[-1].so_far, output.predictions[100:]
    truth = np.array([row.label == "rare" for row in rows[100:]])
    score = np.array([p.probabilities["rare"] for p in scored])
    right = np.array([p.prediction == rows[p.row].label for p in scored])
    ranked = truth[np.argsort(-score)]
    confidence = np.maximum(score, 1 - score)
    gaps = [(confidence - right)[(confidence * 15).astype(int) == b].sum() for b in range(15)]
    last = [rows[p.row - 1].label == rows[p.row].label for p in scored]

    assert measures.positive == "rare"
    assert measures.accuracy == pytest.approx(right.mean())
    assert measures.majority_accuracy == pytest.approx(1 - truth.mean())
    assert measures.last_label_accuracy == pytest.approx(np.mean(last))
    assert measures.balanced_accuracy == pytest.approx(
        (right[truth].mean() + right[~truth].mean()) / 2
    )
    assert measures.log_loss == pytest.approx(
        -np.log(np.where(truth, score, 1 - score)).mean(), 1e-4
    )
    assert measures.calibration_error == pytest.approx(np.abs(gaps).sum() / len(scored), 1e-3)
    assert measures.precision == pytest.approx(truth[score >= 0.3].mean())
    assert measures.recall == pytest.approx((score >= 0.3)[truth].mean())
    precisions = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    assert measures.pr_auc == pytest.approx(precisions[ranked].mean(), abs=0.002)


def test_the_positive_class_can_be_chosen_among_many():
    rows = scripts.growing(2_000)
    assert new_stream().consume(rows).metrics[-1].pr_auc is None
    last = new_stream(positive="2").consume(rows).metrics[-1]
    assert last.positive == "2" and last.pr_auc > 0.9


def test_number_measures_equal_their_definitions():
    rows = scripts.numeric(1_000)
    output = new_stream(task="regression").consume(rows)
    measures, scored = output.metrics[-1].so_far, output.predictions[100:]
    labels = np.array([row.label for row in rows[100:]])
    errors = np.array([p.prediction for p in scored]) - labels
    assert measures.mae == pytest.approx(np.abs(errors).mean())
    assert measures.rmse == pytest.approx(np.sqrt(np.square(errors).mean()))
    assert measures.r2 == pytest.approx(1 - np.square(errors).mean() / labels.var())
    quantiles = np.sort(errors[-100:])[[5, 25, 50, 75, 95]]
    assert output.metrics[-1].error_quantiles == pytest.approx(quantiles)
    covered = [p.lower <= rows[p.row].label <= p.upper for p in scored]
    assert measures.coverage == pytest.approx(np.mean(covered))


def test_a_windows_confusion_and_calibration_count_its_rows():
    rows = scripts.growing(1_000)
    output = new_stream().consume(rows)
    last, scored = output.metrics[-1], output.predictions[-100:]
    pairs = Counter((str(int(rows[p.row].label)), p.prediction) for p in scored)
    assert {(y, p): n for y, row in last.confusion.items() for p, n in row.items()} == pairs
    confidences = [max(p.probabilities.values()) for p in scored]
    assert last.calibration["rows"] == np.histogram(confidences, 15, (0, 1))[0].tolist()
    assert sum(last.calibration["confidence"]) == pytest.approx(sum(confidences))
    assert sum(last.calibration["right"]) == round(100 * last.accuracy)


@pytest.mark.parametrize("stray", [Row(features={"a": 0.0}, label="Usual"), Row("x", label="junk")])
@pytest.mark.parametrize("at", [0, 1, 1_500])
def test_a_stray_label_does_not_end_the_measures_of_the_rarer_class(stray, at):
    rows = rare_rows()
    clean = new_stream().consume(rows).metrics[-1].so_far
    rows.insert(at, stray)
    stream, pieces = new_stream(), []
    for start in range(0, len(rows), 250):
        pieces += stream.consume(rows[start : start + 250]).metrics
        stream = restored(stream)
    assert pieces == new_stream().consume(rows).metrics
    found = pieces[-1].so_far
    assert (found.positive, pieces[-1].positive) == ("rare", "rare")
    for name in "pr_auc", "precision", "recall":
        assert getattr(found, name) == pytest.approx(getattr(clean, name), abs=0.06)


def test_choosing_the_positive_class_later_does_not_mix_it_with_the_other():
    rows, stream = rare_rows(), new_stream()
    stream.consume(rows[:2_000])
    later = new_stream(restored(stream).store, positive="rare").consume(rows[2_000:])
    assert later.metrics[-1] == stream.consume(rows[2_000:]).metrics[-1]


def test_a_positive_class_that_no_label_has_raises_one_alarm():
    (alarm,) = new_stream(positive="seldom").consume(rare_rows()).alarms
    assert (alarm.kind, alarm.row) == ("data", 99)
    assert "positive is 'seldom'" in alarm.message and "'rare'" in alarm.message
    assert not new_stream(positive="rare").consume(rare_rows()).alarms
