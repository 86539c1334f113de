"""A stream's output depends on its rows alone: not on batches, restarts, or rows that it scored."""

from dataclasses import replace
from math import inf, nan
from random import Random

import pytest

from driftline.records import Row
from tests.streams import new_stream, restored

CONTEXT = "tests.streams:WithContext"
CASES = [
    {"model": CONTEXT},
    {"window": 7, "max_columns": 8, "positive": "none"},
    {"model": CONTEXT, "window": 250},
    {"model": CONTEXT, "default_label": "False", "wait_days": 3, "max_waiting": 400},
    {"model": CONTEXT, "task": "regression", "horizon": 3, "label": "a"},
    {"horizon": 150, "window": 20},
    {"model": "committee", "flag_rate": 0.05},
    {"model": "committee", "task": "regression", "window": 30, "wait_days": 2},
    {"model": "ilstm", "task": "regression", "learner": {"units": [8], "first_window": 150}},
    {"model": "committee", "task": "regression", "horizon": 10, "label": "a", "series": "shop"},
]
COMMANDS = ["report", "freeze", "resume", "resume", "resume", "rollback", "reset", "unknown"]


def events(random, task, delay):
    """Columns and classes that come late, odd values, reused ids, late labels and commands."""
    timed = []
    for n in range(1_500):
        a = random.random()
        features = {"a": a, "shop": f"s{int(random.expovariate(0.05))}", "day": f"2024-01-1{n % 9}"}
        if n > 500:
            features["c"] = random.choice([1.0, 2.0, "3", "n/a", None])
        if random.random() < 0.02:
            features[random.choice("az")] = random.choice([None, nan, inf, 1e300, "x" * 99, ""])
        label = 3 * a + random.random() if task == "regression" else str(a > 0.5)
        if random.random() < 0.02:
            label = random.choice([None, 0.5, "rare", 1.0, ""])
        id = str(n if random.random() < 0.97 else random.randrange(n + 1))
        row = Row(id, features, label, n * 864_000 if random.random() < 0.95 else None)
        if delay and random.random() < 0.9:
            copies = range(random.choice([0, 1, 1, 1, 2]))
            timed += [(n + random.uniform(-5, delay), Row(id, None, label)) for _ in copies]
            row = replace(row, label=None)
        timed.append((n, row))
        if random.random() < 0.005:
            timed.append((n + 0.5, Row(command=random.choice(COMMANDS))))
    return [row for _, row in sorted(timed, key=lambda pair: pair[0])]


@pytest.mark.parametrize("delay", [0, 400])
@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_the_output_is_the_same_through_any_batches_restarts_and_scoring(seed, case, delay):
    random, stream = Random(seed), new_stream(keep_every=200, compile="off", **case)
    rows = events(random, stream.settings.task, delay)
    expected, found, start = restored(stream).consume(rows), ([], [], [], []), 0
    while part := rows[start : start + random.choice([1, 2, 17, 100, 333])]:
        output = stream.consume(part)
        refused = [(start + at, reason) for at, reason in output.rejected]
        parts = output.predictions, output.metrics, output.alarms, refused
        for records, more in zip(found, parts, strict=True):
            records += more
        stream.score(random.sample(rows, 5))
        stream, start = restored(stream) if random.random() < 0.5 else stream, start + len(part)
    assert found == (expected.predictions, expected.metrics, expected.alarms, expected.rejected)
    assert any(prediction.model_version for prediction in expected.predictions)
    assert "model" not in {alarm.kind for alarm in expected.alarms}


@pytest.mark.parametrize("model", ["committee", "ilstm", CONTEXT])
def test_a_score_is_the_prediction_that_the_row_would_get_next(model):
    rows = [row for row in events(Random(0), "classification", 0) if row.features]
    stream = new_stream(model=model, learner={"units": [8]} if model == "ilstm" else {})
    stream.consume(rows[:1_250])
    probes = [replace(row, label=None) for row in rows[700:720]]
    expected = [restored(stream).consume([row]).predictions[0].probabilities for row in probes]
    before = dict(stream.store)
    assert expected[0] and [p.probabilities for p in stream.score(probes)] == expected
    assert restored(stream).store == before
