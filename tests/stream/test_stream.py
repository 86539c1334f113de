from dataclasses import replace
from math import isnan, nan, sin

import pytest

from driftline.conformance import scripts
from driftline.records import REPORT, Row
from tests.learners.linear import Linear
from tests.streams import new_stream, restored


def test_rows_are_predicted_by_the_model_as_last_trained():
    output = new_stream().consume(scripts.flipping(250, flip=250))
    assert [p.model_version for p in output.predictions] == [0] * 100 + [1] * 100 + [2] * 50
    assert {p.prediction for p in output.predictions[:100]} == {None}
    assert [(m.row, m.scored) for m in output.metrics] == [(99, 0), (199, 100)]


def test_a_rows_label_never_reaches_its_own_prediction():
    rows = scripts.flipping(200, flip=200)
    for window in 1, 100:
        honest = new_stream(window=window).consume(rows)
        lying = new_stream(window=window).consume([*rows[:-1], replace(rows[-1], label="other")])
        assert honest.predictions == lying.predictions


def test_metrics_go_out_for_unlabelled_rows_too():
    output = new_stream().consume(Row(features={"a": 1.0}) for _ in range(200))
    assert [(m.row, m.scored, m.accuracy) for m in output.metrics] == [
        (99, 0, None),
        (199, 0, None),
    ]


def test_the_report_command_scores_the_unfinished_window_once():
    stream = new_stream()
    stream.consume(scripts.flipping(230, flip=230))
    (metrics,) = stream.consume([Row(command=REPORT), Row(command=REPORT)]).metrics
    assert (metrics.row, metrics.scored, metrics.so_far.scored) == (229, 30, 130)


def test_a_class_is_offered_only_once_it_was_trained_on():
    predictions = new_stream().consume(scripts.growing(601)).predictions
    assert set(predictions[599].probabilities) == {"0", "1"}
    assert set(predictions[600].probabilities) == {"0", "1", "2"}


def test_true_is_one_and_false_is_zero():
    rows = [Row(features={"a": 1.0}, label=label) for label in ("true", 1.0, 0.0, "FALSE", "2")]
    output = new_stream(window=5, positive="1").consume([*rows, rows[1], Row(command=REPORT)])
    assert set(output.predictions[-1].probabilities) == {"true", "0", "2"}
    assert (output.metrics[0].positive, output.metrics[0].pr_auc) == ("true", 1)


def test_whole_numbers_are_one_class_however_they_are_written():
    rows = [Row(features={"a": 1.0}, label=label) for label in (1, 1.0, "1", "1.0", 0.0, "01")]
    predictions = new_stream(window=6).consume([*rows, rows[0]]).predictions
    assert set(predictions[-1].probabilities) == {"1", "0", "01"}


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (Row(), "needs features"),
        (Row(id="x", label=nan), "needs features"),
        (Row(command="explode"), "Unknown command"),
        (Row(features={"z": 1.0}, label=0.37), "--task regression"),
        (Row(features={"z": 1.0}, label="third"), "max_classes"),
        (Row(features={"z": 1.0}, label="x" * 300), "at most 256"),
        (Row(features=dict.fromkeys("uvwxyz", 1.0), label="yes"), "max_columns"),
    ],
)
def test_a_refused_row_leaves_no_trace(row, reason):
    rows, limits = scripts.flipping(300, flip=300), {"max_classes": 2, "max_columns": 5}
    output = new_stream(**limits).consume([*rows[:150], row, *rows[150:]])
    ((position, message),) = output.rejected
    assert position == 150 and reason in message
    assert replace(output, rejected=[]) == new_stream(**limits).consume(rows)


@pytest.mark.parametrize("label", ["high", float("inf"), 1e300])
def test_regression_refuses_a_label_that_is_no_usable_number(label):
    output = new_stream(task="regression").consume([Row(features={"a": 1.0}, label=label)])
    assert "Regression needs a number" in output.rejected[0][1]


def test_intervals_cover_nine_rows_in_ten():
    output = new_stream(task="regression").consume(scripts.numeric(5_000))
    assert all(p.lower <= p.prediction <= p.upper for p in output.predictions[100:])
    assert output.metrics[-1].so_far.coverage == pytest.approx(0.9, abs=0.02)


def wave(count):
    return [Row(features={"level": sin(t / 5), "slope": sin(t / 5 + 1.5)}) for t in range(count)]


def test_a_horizon_predicts_a_columns_later_value_without_labels():
    rows = wave(1_500)
    output = new_stream(task="regression", horizon=3, label="level").consume(rows)
    errors = [
        abs(p.prediction - rows[p.row + 3].features["level"]) for p in output.predictions[-103:-3]
    ]
    changes = [
        abs(rows[t].features["level"] - rows[t + 3].features["level"]) for t in range(1397, 1497)
    ]
    assert output.metrics[-1].mae == pytest.approx(sum(errors) / 100)
    assert output.metrics[-1].last_label_mae == pytest.approx(sum(changes) / 100)
    assert output.metrics[-1].mae < 0.05


def test_a_forecast_continues_from_a_snapshot_at_any_row():
    settings = {"task": "regression", "horizon": 3, "label": "level", "window": 10}
    stream, predictions = new_stream(model="tests.streams:WithContext", **settings), []
    expected = restored(stream).consume(wave(130)).predictions
    for row in wave(130):
        predictions += stream.consume([row]).predictions
        stream = restored(stream)
    assert predictions == expected


class Recorder(Linear):
    sequential = True

    def learn(self, state, batch):
        self.labels = ["-" if isnan(label) else int(label) for label in batch.labels[0].tolist()]


def test_a_sequential_learner_gets_rows_in_arrival_order_with_gaps_masked():
    stream = new_stream(model=f"{__name__}:Recorder", window=3)
    stream.consume(Row(id=name, features={"a": 1.0}) for name in "vwxyz")
    stream.consume([Row(id="y", label="0"), Row(id="v", label="1"), Row(id="x", label="2")])
    assert stream.steps.runner.learner.labels == ["-", "-", 1, "-", 2, 0]
