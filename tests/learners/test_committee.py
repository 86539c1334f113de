import numpy as np
import pytest
import torch

from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
from pipeline.learners.committee import Committee
from pipeline.learners.interface import Batch, Setup, Shape
from pipeline.records import Row
from pipeline.settings.model import ModelSettings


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


def learner_and_state(shape, regression=False, window=100, **options):
    setup = Setup(regression, window, 0, torch.device("cpu"))
    learner = Committee(Committee.Options(**options), setup)
    return learner, learner.init(shape)


def noise(shape, seed, rows=100):
    random = torch.Generator().manual_seed(seed)
    return Batch(
        values=torch.randn(1, rows, 3, shape.columns, generator=random),
        centre=torch.zeros(1, 1, 3, shape.columns),
        spread=torch.ones(1, 1, 3, shape.columns),
        labels=torch.randint(max(shape.outputs, 2), (1, rows), generator=random).float(),
        label_centre=torch.zeros(1, 1, 1),
        label_spread=torch.ones(1, 1, 1),
        padding=torch.zeros(1, 1, shape.outputs),
        votes=torch.zeros(1, 0),
    )


def predict(learner, state, batch):
    return learner.predict(state, batch)[..., : batch.padding.shape[-1]]


def learn(learner, state, batch):
    votes = learner.predict(state, batch).unflatten(2, (1 + learner.members, -1))[:, :, 1:]
    learner.learn(state, batch._replace(votes=votes))


@pytest.mark.parametrize(("model", "pinned"), [("committee", 0.847), ("committee-large", 0.883)])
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


@pytest.mark.parametrize(
    ("shape", "regression"),
    [(Shape(512, 2, 256), False), (Shape(512, 1, 256), True), (Shape(2, 1_024, 256), False)],
)
def test_wide_streams_stay_finite_and_apart_in_a_stack(shape, regression):
    learner, first = learner_and_state(shape, regression, steps=2)
    stack = {name: torch.cat([tensor, tensor]) for name, tensor in first.items()}
    for seed in range(2):
        batch = noise(shape, seed)
        both = Batch(*map(torch.cat, zip(noise(shape, 9 - seed), batch, strict=True)))
        learn(learner, first, batch)
        learn(learner, stack, both)
    alone = predict(learner, first, batch)
    assert alone.isfinite().all()
    assert torch.allclose(predict(learner, stack, both)[1:], alone, atol=1e-3)


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("value", [torch.nan, 0.0, 1e30])
def test_rows_that_say_nothing_get_their_one_label(regression, value):
    shape = Shape(2, 1 if regression else 2, 256)
    learner, state = learner_and_state(shape, regression)
    batch = noise(shape, 0)
    batch.values.fill_(value)
    batch.labels.fill_(1)
    for _ in range(10):
        learn(learner, state, batch)
    assert predict(learner, state, batch)[..., -1].numpy() == pytest.approx(1, abs=0.05)


def test_rows_without_labels_teach_nothing():
    shape = Shape(2, 2, 256)
    learner, state = learner_and_state(shape)
    batch = noise(shape, 0)
    batch.labels.fill_(torch.nan)
    for _ in range(3):
        learn(learner, state, batch)
    assert predict(learner, state, batch).numpy() == pytest.approx(0.5, abs=1e-4)


def test_a_rows_prediction_ignores_the_rest_of_its_block():
    shape = Shape(3, 2, 256)
    learner, state = learner_and_state(shape)
    for seed in range(3):
        learn(learner, state, noise(shape, seed))
    block, other = noise(shape, 3), noise(shape, 4)
    other.values[:, 50] = block.values[:, 50]
    assert torch.equal(predict(learner, state, block)[:, 50], predict(learner, state, other)[:, 50])


def test_a_window_rewrites_only_the_oldest_remembered_rows():
    shape = Shape(3, 2, 256)
    learner, state = learner_and_state(shape, memory=256)
    for seed in range(3):
        before = state["rows"].clone()
        learn(learner, state, noise(shape, seed))
    changed = (state["rows"] != before).any(2)[0].nonzero().flatten().tolist()
    assert changed == [*range(44), *range(200, 256)]


def test_a_window_longer_than_the_memory_keeps_its_newest_rows():
    shape = Shape(3, 2, 256)
    learner, state = learner_and_state(shape, window=300, memory=256)
    batch = noise(shape, 0, rows=300)
    learn(learner, state, batch)
    assert torch.equal(state["labels"], batch.labels[:, -256:])


def test_more_room_changes_no_prediction():
    small, large = Shape(3, 2, 256), Shape(128, 3, 1_024)
    learner, state = learner_and_state(small)
    for seed in range(2):
        learn(learner, state, noise(small, seed))
    block, wide = noise(small, 2), noise(large, 2)
    wide.values.fill_(torch.nan)[..., :3] = block.values
    wide.padding[..., 2] = -1e9
    grown = predict(learner, learner.grow(state, small, large), wide)
    assert torch.allclose(grown[..., :2], predict(learner, state, block), atol=0.01)


def skimmed_windows(monkeypatch, x, y, **settings):
    skimmed, skim = [], Committee.skim

    def noting(self, state, batch):
        skimmed.append(state["seen"].item() // 100)
        skim(self, state, batch)

    monkeypatch.setattr(Committee, "skim", noting)
    run(x, y, compile="off", **settings)
    return set(skimmed)


def test_it_skims_most_windows_but_not_its_first_or_those_after_a_drift(random, monkeypatch):
    x = random.normal(size=(6_000, 3))
    skimmed = skimmed_windows(monkeypatch, x, (x[:, 0] > 0) ^ (np.arange(6_000) >= 3_500))
    assert len(skimmed) > 40
    assert skimmed.isdisjoint([0, 1, 2, 3, 36, 37])
    assert not any(skimmed >= set(range(start, start + 10)) for start in range(60))


def test_it_skims_later_with_more_classes_and_never_for_numbers(random, monkeypatch):
    x, y = random.normal(size=(1_500, 3)), random.integers(6, size=1_500)
    assert min(skimmed_windows(monkeypatch, x, y)) == 12
    assert not skimmed_windows(monkeypatch, x, y, task="regression")


def test_the_window_after_a_new_column_is_learned_in_full():
    small = Shape(3, 2, 1_024)
    learner, state = learner_and_state(small)
    for seed in range(4):
        learn(learner, state, noise(small, seed))
    assert learner.may_skim(state)
    assert not learner.may_skim(learner.grow(state, small, small._replace(columns=48)))
