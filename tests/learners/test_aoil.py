from math import nan

import pytest
import torch

from driftline.execution.runner import Runner
from driftline.learners.interface import Batch, Shape
from driftline.learners.weights import unflatten
from driftline.local.evaluate import outputs
from driftline.producers.sources import open_source
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

SHAPE = Shape(3, 2, 0)
SHARED = {"Wm", "Vm", *(f"{part}{layer}" for part in "WbVc" for layer in (0, 1, 2))}
PRIVATE = {f"{part}{layer}" for part in "WbVc" for layer in (3, 4, 5)}


def start(model="aoil", window=1, preset="default", **options):
    settings = ModelSettings(
        model=model, window=window, preset=preset, learner=options, device="cpu"
    )
    steps = Runner(settings)
    return steps, steps.learner.init(SHAPE)


def rows(count=1, seed=0):
    values = torch.randn(1, count, 1, 3, generator=torch.Generator().manual_seed(seed))
    return Batch(
        values=values,
        centre=torch.zeros(1, 1, 1, 3),
        spread=torch.ones(1, 1, 1, 3),
        labels=(values[:, :, 0, 0] > 0).float(),
        label_centre=torch.zeros(1, 1, 1),
        label_spread=torch.ones(1, 1, 1),
        padding=torch.zeros(1, 1, 2),
        votes=torch.zeros(1, count, 0, 2),
    )


def train(steps, state, count):
    for seed in range(count):
        steps.learn(state, rows(seed=seed))


def copy(state):
    return {name: tensor.clone() for name, tensor in state.items()}


def parts(steps, state):
    return unflatten(state["weights"].clone(), steps.learner._layout(3, 2))


def after_losses(steps, state, losses):
    """Run Algorithm 1 on a full window of these losses."""
    state["window_labels"].zero_()
    state["window_losses"][0] = torch.tensor(losses)
    steps.learner._adapt(state)


@pytest.mark.parametrize(
    ("model", "accuracy"),
    [("aoil", 0.865), ("aoil-dae", 0.866), ("aoil-no-memory", 0.853), ("oil-base", 0.852)],
)
def test_accuracy_on_sea_is_pinned(model, accuracy):
    settings = ModelSettings(model=model, device="cpu")
    source = open_source("sea", SourceSettings(limit=8_000), settings)
    metrics = [
        record for _, output in outputs(source.batches, settings) for record in output.metrics
    ]
    assert metrics[-1].so_far.accuracy == pytest.approx(accuracy, abs=0.01)
    assert metrics[-1].learner["loss"] < metrics[1].learner["loss"] / 1.5


def test_drift_restores_the_shared_layers_and_redraws_the_private_ones():
    steps, state = start(preset="paper")
    stable = parts(steps, state)
    state["saved"].zero_()
    after_losses(steps, state, [0.1] * 10)
    state["weights"] += 1
    drifted = parts(steps, state)
    after_losses(steps, state, [0.11] * 10)

    assert steps.learner.gauges(state)["resets"] == 1
    for name, part in parts(steps, state).items():
        if name in SHARED:
            assert torch.equal(part, stable[name])
        elif name not in PRIVATE:
            assert torch.equal(part, drifted[name])
        elif name[0] in "bc":
            assert not part.any()
        else:
            limit = (6 / 60) ** 0.5
            assert part.abs().max() <= limit
            assert part.std() == pytest.approx(limit / 3**0.5, rel=0.1)
            assert not torch.equal(part, stable[name])


@pytest.mark.parametrize(
    ("options", "windows", "resets"),
    [
        ({}, [[0.1] * 10, [0.1] * 10], 0),
        ({}, [[0.1] * 10, [0.5] * 10], 1),
        ({}, [[0.3] * 10, [5.0] * 10], 0),
        ({}, [[0.0, 0.3] * 5, [5.0] * 10], 0),
        ({}, [[0.05, 0.15] * 5, [0.102] * 10], 0),
        ({}, [[0.05, 0.15] * 5, [0.103] * 10], 1),
        ({}, [[0.1] * 10, [0.5] * 10, [5.0] * 10], 1),
        ({}, [[0.1] * 10, [0.5] * 10] * 2, 2),
        ({"tolerance": 1.0}, [[0.1] * 10, [1.0] * 10], 0),
        ({"tolerance": 1.0}, [[0.1] * 10, [1.2] * 10], 1),
    ],
)
def test_drift_is_a_rise_of_the_loss_after_a_stable_state(options, windows, resets):
    steps, state = start(preset="paper", **options)
    for losses in windows:
        after_losses(steps, state, losses)
    assert state["resets"] == resets


def test_a_window_that_is_not_yet_full_is_not_stable():
    steps, state = start(stable_mean=100.0, stable_variance=100.0)
    train(steps, state, 9)
    assert not state["stable"]
    train(steps, state, 1)
    assert state["stable"]


@pytest.mark.parametrize(("model", "resets"), [("aoil", 1), ("aoil-no-memory", 1), ("oil-base", 0)])
def test_a_reversed_rule_resets_all_but_oil_base(model, resets):
    steps, state = start(model, window=1_000, stable_mean=0.5, stable_variance=0.1)
    batch = rows(1_000)
    for _ in range(2):
        steps.learn(state, batch)
    assert state["resets"] == 0
    steps.learn(state, batch._replace(labels=1 - batch.labels))
    assert state["resets"] == resets


@pytest.mark.parametrize(("model", "count"), [("aoil", 5), ("oil-base", 0)])
def test_the_hardest_rows_of_the_loss_window_are_trained_again(model, count):
    steps, state = start(model)
    train(steps, state, 15)
    plain = copy(state)
    steps.learn(plain, rows())
    replayed = set()
    for place in range(10):
        altered = copy(state)
        altered["window_labels"][0, place] = 1 - state["window_labels"][0, place]
        steps.learn(altered, rows())
        if not torch.equal(altered["weights"], plain["weights"]):
            replayed.add(place)
    assert replayed == set(state["window_losses"][0].argsort(descending=True)[:count].tolist())


def test_even_the_hardest_row_leaves_with_the_window():
    steps, state = start()
    train(steps, state, 10)
    state["window_losses"][0, -1] = 1e6
    train(steps, state, 9)
    assert state["window_losses"][0, 0] == 1e6
    train(steps, state, 1)
    assert state["window_losses"].max() < 100


@pytest.mark.parametrize("window", [1, 25, 26, 53, 100])
def test_each_row_of_a_window_is_new_once_and_in_order(window):
    steps, state = start(window=window, loss_window=120)
    batch = rows(window)
    steps.learn(state, batch)
    labelled = ~state["window_labels"].isnan()
    assert torch.equal(state["window_values"][labelled], batch.values[0, :, 0])


def test_a_missing_value_is_not_reconstructed():
    steps, state = start()
    batch = rows()
    batch.values[..., 2] = nan
    before = parts(steps, state)["V0"]
    steps.learn(state, batch)
    moved = (parts(steps, state)["V0"] - before)[0].abs().amax(0) > 1e-6
    assert moved.tolist() == [True, True, False]


def test_the_denoiser_trains_on_fresh_gaussian_noise():
    steps, state = start("aoil-dae", window=25, corruption=0.5)
    x = torch.zeros(1, 30, 3)
    noise = torch.cat([steps.learner._corrupt(state, x, torch.ones(3)) for _ in range(200)])
    assert noise.mean() == pytest.approx(0, abs=0.02)
    assert noise.std(0).mean() == pytest.approx(0.5, rel=0.03)
    assert (noise.abs() < 0.5).float().mean() == pytest.approx(0.683, abs=0.02)


def test_growing_keeps_the_predictions_and_the_stable_state():
    steps, state = start(stable_mean=100.0, stable_variance=100.0)
    train(steps, state, 12)
    grown = steps.learner.grow(copy(state), SHAPE, Shape(4, 3, 0))
    batch = rows(5)
    wider = batch._replace(
        values=torch.cat([batch.values, torch.full((1, 5, 1, 1), nan)], -1),
        centre=torch.zeros(1, 1, 1, 4),
        spread=torch.ones(1, 1, 1, 4),
        padding=torch.tensor([[[0, 0, -1e9]]]),
    )
    expected = steps.predict(state, batch)
    assert steps.predict(grown, wider)[..., :2] == pytest.approx(expected, abs=1e-6)
    saved = unflatten(state["saved"], steps.learner._shared(3))
    assert torch.equal(unflatten(grown["saved"], steps.learner._shared(4))["W2"], saved["W2"])
