from dataclasses import replace
from random import Random

import pytest

from driftline.conformance import scripts
from driftline.labels.clock import DAY
from driftline.records import REPORT, Row
from tests.streams import new_stream, restored

END = Row(command=REPORT)


def row(id, day=None):
    return Row(id=id, features={"a": 1.0}, time=None if day is None else day * DAY)


def learned(stream):
    """The numbers and labels of the rows that are ready for training."""
    rows, classes = stream.state.training.unlearned.whole(), stream.state.classes.names()
    return [(n, classes[int(label)]) for n, label in zip(rows.rows, rows.labels, strict=True)]


def test_labels_join_rows_whether_late_early_or_twice():
    stream = new_stream()
    output = stream.consume(
        [
            *(row("late"), row("never"), Row("early", label="a"), row("early")),
            *(Row("late", label=0.0), Row("late", label="again"), END),
        ]
    )
    assert learned(stream) == [(2, "a"), (0, "0")]
    (metrics,) = output.metrics
    assert (metrics.waiting, metrics.unmatched_labels, metrics.repeated) == (1, 0, 1)


def test_a_late_label_scores_the_prediction_that_was_issued():
    rows, stream = scripts.flipping(1_500, flip=200), new_stream()
    stream.consume(rows[:200])
    probe = Row("probe", {"a": 0.9, "b": 1045.0, "c": 0.0})
    assert stream.consume([probe]).predictions[0].prediction == "yes"
    assert (
        stream.consume([*rows[200:], replace(probe, id=None), END]).predictions[-1].prediction
        == "no"
    )
    assert stream.consume([Row("probe", label="yes"), END]).metrics[0].accuracy == 1


def test_the_oldest_rows_expire_past_the_size_limit():
    stream = new_stream(max_waiting=2)
    output = stream.consume(
        [row("x"), row("y"), row("z"), Row("x", label="a"), Row("y", label="a"), END]
    )
    assert learned(stream) == [(1, "a")]
    assert (output.metrics[0].expired, output.metrics[0].waiting) == (1, 1)


@pytest.mark.parametrize("day", [None, 9_999, -9_999])
def test_a_row_with_no_date_or_a_wrong_one_does_not_hold_up_the_rest(day):
    stream = new_stream(wait_days=10)
    stream.consume([row("w", None), row("x", 0), row("y", day), row("z", 1)])
    (early,) = stream.consume([*(row(f"u{n}", 7) for n in range(3)), END]).metrics
    (late,) = stream.consume([*(row(f"v{n}", 13) for n in range(6)), END]).metrics
    assert (early.expired, late.expired) == (0, 4)


def test_with_a_default_label_a_row_trains_at_once_and_again_when_it_is_reported():
    stream = new_stream(default_label="fine", wait_days=10)
    stream.consume([row("x", 0), row("y", 1), Row("x", label="fine"), Row("y", label="fraud")])
    stream.consume([replace(row(None, 2), label="fraud")])
    assert learned(stream) == [(0, "fine"), (1, "fine"), (1, "fraud"), (2, "fine"), (2, "fraud")]


def test_with_a_default_number_rows_train_in_order_as_they_mature():
    stream = new_stream(task="regression", default_label="0", wait_days=10)
    stream.consume([row("x", 0), row("y", 1), row(None, 2), Row("y", label=7.0)])
    assert not stream.state.training.unlearned
    stream.consume([row(f"u{n}", 13) for n in range(8)])
    assert stream.state.training.unlearned.whole().labels.tolist() == [0, 7, 0]


def test_a_repeated_row_is_predicted_again_but_learned_once():
    stream, fraud = new_stream(default_label="fine"), Row("x", label="fraud")
    output = stream.consume([row("x", 0), row("x", 0), fraud, row("x", 1), fraud, END])
    assert learned(stream) == [(0, "fine"), (0, "fraud")]
    assert (len(output.predictions), output.metrics[0].repeated) == (3, 3)


def test_a_repeated_row_counts_once_in_the_histories():
    random = Random(0)
    rows = [
        Row(str(n), {"customer": f"c{random.randrange(100)}"}, str(n % 2)) for n in range(1_200)
    ]
    once, twice = new_stream(), new_stream()
    once.consume(rows)
    twice.consume(rows[:1_000] + [copy for row in rows[1_000:] for copy in (row, row)])
    counts = [s.state.features.histories.table.to_tree()["values"][:, 0] for s in (once, twice)]
    assert counts[0].sum() > 500 and counts[0].tolist() == counts[1].tolist()


@pytest.mark.parametrize("between", [[Row("x", label="a")] * 2, [row("y"), Row("x", label="a")]])
def test_a_label_that_is_repeated_or_too_late_does_not_go_to_the_next_row_with_its_id(between):
    stream = new_stream(max_waiting=1)
    stream.consume([row("x"), *between])
    before = learned(stream)
    stream.consume([Row("x", {"a": 2.0}), Row("x", label="b")])
    assert learned(stream)[len(before) :] == [(stream.arrivals - 1, "b")]


def test_rows_that_are_sent_again_after_a_reset_are_learned():
    stream, rows = new_stream(), [Row(str(n), {"a": 1.0}, "a") for n in range(5)]
    stream.consume([*rows, Row(command="reset"), *rows])
    assert len(learned(stream)) == 5


def test_labels_that_come_with_no_further_rows_give_metrics():
    rows, stream = scripts.flipping(1_200, flip=2_000), new_stream()
    stream.consume(rows[:200])
    stream.consume(replace(row, id=str(n), label=None) for n, row in enumerate(rows[200:]))
    output = stream.consume(Row(str(n), label=row.label) for n, row in enumerate(rows[200:]))
    assert [metrics.scored for metrics in output.metrics] == [100] * 10
    assert not stream.state.monitoring.unscored


def test_waiting_rows_leave_memory_for_the_store_and_leave_that_when_labelled():
    stream = new_stream()
    stream.consume(row(str(n)) for n in range(1_024))
    assert stream.store and not stream._join.segments.in_memory()
    stream.consume(Row(str(n), label="a") for n in range(1_024))
    assert not stream.store


@pytest.mark.parametrize("default", [None, "no"])
def test_shuffled_repeated_and_missing_labels_give_the_same_output_through_restarts(default):
    random, events = Random(0), []
    for n, labelled in enumerate(scripts.flipping(2_000, flip=900)):
        id = str(n if random.random() < 0.95 else random.randrange(n + 1))
        events.append((n, replace(labelled, id=id, label=None, time=n * DAY // 100)))
        for _ in range(random.choice([0, 1, 1, 1, 2])):
            events.append((n + random.uniform(-20, 800), Row(id, label=labelled.label)))
    rows = [event for _, event in sorted(events, key=lambda timed: timed[0])]
    stream = new_stream(default_label=default, max_waiting=650, wait_days=6)
    expected, predictions, metrics = restored(stream).consume(rows), [], []
    for start in range(0, len(rows), 137):
        output = stream.consume(rows[start : start + 137])
        predictions, metrics = [*predictions, *output.predictions], metrics + output.metrics
        stream = restored(stream)
    assert (predictions, metrics) == (expected.predictions, expected.metrics)
    assert metrics[-1].expired and metrics[-1].so_far.scored > 500
