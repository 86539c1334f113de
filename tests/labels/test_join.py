from dataclasses import replace
from random import Random

import pytest

from driftline.conformance import scripts
from driftline.labels.join import DAY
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
    assert (output.metrics[0].waiting, output.metrics[0].unmatched_labels) == (1, 1)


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


def test_rows_expire_by_event_time_but_not_by_one_wrong_date():
    stream = new_stream(wait_days=10)
    first = stream.consume([row("x", 0), row("wrong", 9_999), row("y", 5), END])
    second = stream.consume([row("u", 11), row("v", 11), END])
    assert [output.metrics[0].expired for output in (first, second)] == [0, 1]


@pytest.mark.parametrize("day", [None, 9_999])
def test_a_row_with_no_date_or_a_wrong_one_does_not_hold_up_the_rest(day):
    stream = new_stream(default_label="fine", wait_days=10)
    stream.consume([row("w", None), row("x", 0), row("y", day), row("z", 1)])
    stream.consume([row("u", 13), row("v", 13)])
    assert [number for number, _ in learned(stream)] == [0, 1, 2, 3]


def test_with_a_default_label_rows_train_in_order_as_they_mature():
    stream = new_stream(default_label="fine", wait_days=10)
    stream.consume([row("x", 0), row("y", 1), row(None, 2), Row("y", label="fraud")])
    assert learned(stream) == []
    stream.consume([row("u", 13), row("v", 13)])
    assert learned(stream) == [(0, "fine"), (1, "fraud"), (2, "fine")]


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
