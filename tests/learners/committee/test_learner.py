import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from driftline.learners.committee import pace, replay
from driftline.learners.committee.pace import Pace
from driftline.learners.estimator import Shape
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps
from tests.learners.committee.windows import Trainee, noise


@pytest.fixture
def random():
    return np.random.default_rng(0)


def run(x, y, **settings):
    rows = [
        Row(None, {f"f{i}": value for i, value in enumerate(values)}, float(label))
        for values, label in zip(x.tolist(), y, strict=True)
    ]
    return Stream("test", Steps(ModelSettings(device="cpu", **settings)), {}).consume(rows)


def accuracy(x, y, start=300, **settings):
    predictions = run(x, y, **settings).predictions[start:]
    return np.mean([int(p.prediction) == y[p.row] for p in predictions])


@pytest.mark.parametrize(("model", "pinned"), [("committee", 0.9), ("committee-large", 0.904)])
def test_accuracy_on_a_curved_rule_that_changes_is_pinned(random, model, pinned):
    x = random.normal(size=(3_000, 6))
    y = np.where(np.arange(3_000) < 1_500, x[:, 0] * x[:, 1] > 0, np.hypot(x[:, 1], x[:, 2]) > 1.2)
    assert accuracy(x, y, model=model) == pytest.approx(pinned, abs=0.015)


def test_it_learns_a_rule_that_only_the_rows_before_reveal(random):
    x = random.normal(size=(2_000, 2)).cumsum(0)
    rising = np.diff(x[:, 0], prepend=0) > 0
    assert accuracy(x, rising) > 0.75


def test_it_finds_a_threshold_in_the_bulk_of_a_heavy_tailed_column(random):
    x = np.exp(2.5 * random.normal(size=(2_000, 3)))
    assert accuracy(x, x[:, 0] > x[:, 1]) > 0.92


@pytest.mark.parametrize("window", [5, 400])
def test_it_learns_in_short_and_long_windows(random, window):
    x = random.normal(size=(800, 2))
    assert accuracy(x, x[:, 0] * x[:, 1] > 0, start=400, window=window) > 0.9


def test_it_ranks_rare_positives_first_and_gives_them_their_true_rate(random):
    y = random.random(8_000) < 0.01
    x = random.normal(size=(8_000, 5)) + 2.0 * y[:, None] * [1, -1, 1, 0, 0]
    chances = np.array([p.probabilities["1"] for p in run(x, y).predictions[3_000:]])
    y = y[3_000:]
    assert y[np.argsort(-chances)[: y.sum()]].mean() > 0.6
    assert chances.mean() == pytest.approx(y.mean(), rel=0.3)


def test_its_probabilities_are_calibrated(random):
    x = random.normal(size=(4_000, 4))
    truth = 1 / (1 + np.exp(-x[:, 0] - x[:, 1]))
    predictions = run(x, random.random(4_000) < truth).predictions[2_000:]
    chances = np.array([p.probabilities["1"] for p in predictions])
    assert np.polyfit(chances, truth[2_000:], 1)[0] == pytest.approx(1, abs=0.1)


def test_it_forecasts_a_smooth_series_better_than_no_change(random):
    y = 100 + 20 * np.sin(np.arange(2_000) / 40) + random.normal(size=2_000).cumsum() / 20
    predictions = run(np.empty((2_000, 0)), y, task="regression", horizon=1).predictions[1_000:-1]
    errors = [abs(p.prediction - y[p.row + 1]) for p in predictions]
    assert np.mean(errors) < np.abs(np.diff(y[1_000:])).mean() / 2


def test_the_gauges_give_each_members_share(random):
    x = random.normal(size=(1_000, 2)).cumsum(0)
    shares = run(x, np.diff(x[:, 0], prepend=0) > 0).metrics[-1].learner
    assert sum(shares.values()) == pytest.approx(1)
    assert "context" in max(shares, key=shares.get)


@pytest.mark.parametrize("shape", [Shape(512, 2, 256), Shape(512, 1, 256), Shape(2, 1_024, 256)])
def test_wide_streams_stay_finite(shape):
    trainee = Trainee(shape, steps=2).trained(2)
    assert np.isfinite(trainee.predict(noise(shape, 9)[0])).all()
    assert trainee.learner.not_finite(trainee.state) is None


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("value", [np.nan, 0.0, 1e30])
def test_rows_that_say_nothing_get_their_one_label(outputs, value):
    trainee = Trainee(Shape(2, outputs, 256))
    values, labels = np.full((100, 3, 2), value, np.float32), np.ones(100, np.float32)
    for _ in range(10):
        trainee.learn(values, labels)
    assert trainee.predict(values)[0, :, -1] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("outputs", "blank"), [(1, 0.0), (2, 0.5)])
def test_rows_without_labels_teach_nothing(outputs, blank):
    trainee = Trainee(shape := Shape(2, outputs, 256))
    values, labels = noise(shape, 0)
    for _ in range(3):
        trainee.learn(values, labels * np.nan)
    assert trainee.predict(values)[0] == pytest.approx(blank, abs=1e-4)


@pytest.mark.parametrize("shape", [Shape(3, 2, 256), Shape(5, 1, 256), Shape(110, 19, 256)])
def test_a_row_gets_the_same_bits_alone_and_in_any_batch(shape, random):
    trainee = Trainee(shape).trained(3)
    values = noise(shape, 3, rows=150)[0]
    whole, before = trainee.predict(values), trainee.contents()
    for size in 1, 2, 3, 5, 8, 15, 16, 17, 33, 100:
        chosen = random.permutation(150)[:size]
        assert np.array_equal(trainee.predict(values[chosen]), whole[:, chosen])
    assert trainee.contents() == before


def test_a_window_rewrites_only_the_oldest_remembered_rows():
    trainee = Trainee(shape := Shape(3, 2, 256), memory=256).trained(2)
    before = trainee.state["replay.rows"].copy()
    trainee.learn(*noise(shape, 2, missing=0))
    kept = (before.view(np.int32) == trainee.state["replay.rows"].view(np.int32)).all(1)
    assert np.flatnonzero(kept).tolist() == list(range(44, 200))


def test_a_window_longer_than_the_memory_keeps_its_newest_rows():
    trainee = Trainee(shape := Shape(3, 2, 256), window=300, memory=256)
    values, labels = noise(shape, 0, rows=300)
    trainee.learn(values, labels)
    assert np.array_equal(trainee.state["replay.labels"], labels[-256:])


def test_more_room_changes_no_prediction():
    small, large = Shape(3, 2, 256), Shape(128, 3, 1_024)
    trainee, values = Trainee(small).trained(3), noise(small, 3)[0]
    grown, wide = Trainee(large), np.full((100, 3, 128), np.nan, np.float32)
    grown.state = trainee.learner.grow(trainee.state, small, large)
    grown.encoding, wide[..., :3] = replace(grown.encoding, classes=2), values
    assert grown.predict(wide) == pytest.approx(trainee.predict(values), abs=1e-4)


@pytest.mark.parametrize("option", ["neighbours", "units", "steps", "batch", "rate", "steady_rate"])
def test_each_option_takes_effect(option):
    shape, odd = Shape(3, 2, 256), 0.05 if "rate" in option else 9
    usual, changed = Trainee(shape).trained(2), Trainee(shape, **{option: odd}).trained(2)
    values = noise(shape, 2)[0]
    assert np.abs(changed.predict(values) - usual.predict(values)).max() > 0.01


def windows_at(wanted, monkeypatch, x, y, **settings):
    windows, note = set(), pace.note

    def noting(state, labels, classes, chosen):
        if chosen is wanted:
            windows.add(replay.seen(state) // 100 - 1)
        note(state, labels, classes, chosen)

    with monkeypatch.context() as patch:
        patch.setattr(pace, "note", noting)
        run(x, y, **settings)
    return windows


def test_it_skims_most_windows_but_not_its_first_or_those_after_a_drift(random, monkeypatch):
    x = random.normal(size=(6_000, 3))
    skimmed = windows_at(Pace.SKIM, monkeypatch, x, (x[:, 0] > 0) ^ (np.arange(6_000) >= 3_500))
    assert len(skimmed) > 40
    assert skimmed.isdisjoint([0, 1, 2, 3, 36, 37])
    assert not any(skimmed >= set(range(start, start + 10)) for start in range(60))


def test_it_skims_later_with_more_classes_and_never_for_numbers(random, monkeypatch):
    x, y = random.normal(size=(1_500, 3)), random.integers(6, size=1_500)
    assert min(windows_at(Pace.SKIM, monkeypatch, x, y)) == 12
    assert windows_at(Pace.REFIT, monkeypatch, x, y, task="regression") == set(range(15))


def test_refits_grow_rarer_until_they_are_400_labels_apart(random, monkeypatch):
    x, y = random.normal(size=(3_000, 3)), np.arange(3_000) % 16
    refits = sorted(windows_at(Pace.REFIT, monkeypatch, x, y))
    assert refits[:3] == [0, 1, 2]
    assert np.diff(refits).max() == 4 and set(np.diff(refits)[-4:]) == {4}


def test_the_window_after_a_new_column_is_a_refit():
    trainee = Trainee(small := Shape(3, 2, 1_024)).trained(5)
    assert trainee.state["pace.may_skim"]
    grown = Trainee(large := small._replace(columns=48))
    grown.state = trainee.learner.grow(trainee.state, small, large)
    grown.learn(*noise(large, 5))
    assert all(array.any() for name, array in grown.state.items() if ".preconditioner" in name)
    assert not grown.state["pace.skimmed"]


def test_it_says_that_it_runs_on_the_cpu_when_it_is_given_a_gpu(caplog):
    Steps(ModelSettings(device="auto"))
    assert not caplog.text
    Steps(ModelSettings(device="cuda"))
    assert "committee runs on the CPU" in caplog.text


def test_a_run_and_a_worker_load_no_pytorch(tmp_path):
    code = """import sys, driftline.worker.loop, driftline.intake.loop, driftline.cli.main
driftline.evaluate("sea", limit=300, save="m.safetensors")
driftline.load("m.safetensors").predict_one({})
assert "numba" in sys.modules and "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
