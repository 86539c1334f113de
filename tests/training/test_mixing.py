"""A label counts from the moment it comes, and late ones make nobody overconfident."""

from math import log
from random import Random

import numpy as np
import pytest

from driftline.records import Row
from tests.streams import new_stream


def committee(**settings):
    return new_stream(model="committee", **settings)


def runs(count, random):
    """A label that changes once in 20 rows, and a column that says a little about it."""
    rows, label = [], 0
    for _ in range(count):
        label ^= random.random() < 0.05
        rows.append(Row(features={"x": random.gauss(label, 1.5)}, label=str(label)))
    return rows


def late(rows, delay):
    records = []
    for n, row in enumerate(rows):
        records.append(Row(str(n), row.features))
        if n >= delay:
            records.append(Row(str(n - delay), None, rows[n - delay].label))
    return records


def loss(predictions, rows):
    chances = (p.probabilities[row.label] for p, row in zip(predictions, rows, strict=True))
    return -sum(map(log, chances)) / len(rows)


@pytest.mark.parametrize("apart", [False, True])
def test_the_previous_rows_label_counts_at_once(apart):
    rows = runs(3_000, Random(0))
    windows = committee().consume(late(rows, 0) if apart else rows).metrics[3:]
    last_label = np.mean([window.last_label_accuracy for window in windows])
    assert np.mean([window.accuracy for window in windows]) > last_label - 0.005 > 0.93


def test_a_new_class_is_predicted_before_any_training_on_it_but_not_for_its_own_row():
    rows = [Row(features={"x": n * 0.618 % 1}, label=f"c{n // 30}") for n in range(1_500)]
    predictions = list(committee().consume(rows).predictions)
    assert "c41" not in predictions[1_230].probabilities
    assert {p.prediction for p in predictions[1_233:1_260]} == {"c41"}


@pytest.mark.parametrize("command", [[], [Row(command="freeze")]])
def test_a_model_that_had_prompt_labels_is_not_sure_of_itself_without_them(command):
    rows, stream = runs(5_000, Random(1)), committee()
    stream.consume([*rows[:3_000], *command])
    later = rows[3_000:] if command else [Row(features=row.features) for row in rows[3_000:]]
    assert 0.4 < loss(stream.consume(later).predictions, rows[3_000:]) < log(2)


def test_a_number_that_jumps_is_followed_within_the_window():
    random, level, rows = Random(2), 0.0, []
    for n in range(3_000):
        level = random.gauss(0, 10) if n % 150 == 20 else level
        rows.append(Row(features={"x": random.random()}, label=level + random.gauss(0, 1)))
    predictions = committee(task="regression").consume(rows).predictions
    errors = [abs(p.prediction - rows[p.row].label) for p in predictions[1_000:]]
    assert np.median(errors) < 1.5


def test_one_absurd_label_does_not_throw_the_next_predictions():
    random, level, rows = Random(3), 0.0, []
    for n in range(2_000):
        level = 0.95 * level + random.gauss(0, 1)
        rows.append(Row(features={"x": random.random()}, label=1e9 if n == 1_550 else level))
    predictions = committee(task="regression").consume(rows).predictions
    assert max(abs(p.prediction) for p in predictions[100:]) < 100


def test_late_labels_do_not_reward_members_for_knowing_last_week():
    """The share of a class wanders, and has moved on by the time that the labels say so."""
    random, rows = Random(4), []
    for n in range(20_000):
        if n % 500 == 0:
            share = random.choice([0.1, 0.9])
        rows.append(Row(features={"x": random.random()}, label=str(int(random.random() < share))))
    predictions = committee().consume(late(rows, 2_000)).predictions
    assert loss(predictions[8_000:], rows[8_000:]) < 1.35 * log(2)  # The committee alone: 1.55.


def test_it_lets_go_of_a_base_rate_that_has_fallen():
    random = Random(5)
    rows = [
        Row(features={"x": random.random()}, label=str(int(random.random() < share)))
        for share in [0.6] * 10_000 + [0.23] * 5_000
    ]
    predictions = committee().consume(late(rows, 1_000)).predictions
    chance = np.mean([p.probabilities["1"] for p in predictions[13_000:]])
    assert chance == pytest.approx(0.23, abs=0.05)
