from dataclasses import replace
from math import nan

import numpy as np
import pytest
import torch

from driftline.batch import in_batches, in_rows
from driftline.errors import DriftlineError
from driftline.execution.runner import Runner
from driftline.learners.interface import Batch, Shape
from driftline.learners.weights import unflatten
from driftline.local.evaluate import outputs
from driftline.producers.sources import open_source
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

SHAPE = Shape(columns=3, outputs=2, rows=0)
SMALL = {"units": (8, 6), "first_epochs": 2}
CELLS = pytest.mark.parametrize("cell", ["lstm", "gru"])


def build(preset="default", **options):
    steps = Runner(ModelSettings(model="ilstm", preset=preset, learner=options, device="cpu"))
    return steps, steps.learner.init(SHAPE)


def window(rows=100, seed=0, sign=1):
    values = torch.randn(1, rows, 1, 3, generator=torch.Generator().manual_seed(seed))
    labels = (sign * values[:, :, 0, 0] > 0).float()
    zeros, ones = torch.zeros(1, 1, 1, 3), torch.ones(1, 1, 1, 3)
    scales = zeros[..., 0], ones[..., 0]
    return Batch(values, zeros, ones, labels, *scales, torch.zeros(1, 1, 2), torch.zeros(1, 0))


def parts(steps, state):
    return unflatten(state["weights"][0], steps.learner.network.layout(3, 2))


def equation_1(weights, carried, rows):
    """The paper's cell, step by step: each row's probabilities, and the last h and c."""
    layers = [list(pair) for pair in carried.split(SMALL["units"], -1)]
    predicted = []
    for x in rows:
        for layer, (h, c) in enumerate(layers):
            w = torch.cat([weights[f"recurrent{layer}"], weights[f"kernel{layer}"]], 1)
            u, f, candidate, o = (w @ torch.cat([h, x]) + weights[f"bias{layer}"]).chunk(4)
            c = f.sigmoid() * c + u.sigmoid() * candidate.tanh()
            x = o.sigmoid() * c.tanh()
            layers[layer] = [x, c]
        predicted.append((weights["output"] @ x + weights["output_bias"]).softmax(0))
    return torch.stack(predicted), torch.cat([torch.stack(pair) for pair in layers], -1)


def predictions(rows, **settings):
    results = outputs(in_batches(rows), ModelSettings(model="ilstm", device="cpu", **settings))
    return [p.prediction for _, output in results for p in output.predictions]


@pytest.mark.parametrize(
    ("name", "limit", "least"),
    [("sine1", None, 97.34), ("sine2", None, 95.16), ("sea", 4_000, 84.68)],
)
def test_the_defaults_reach_the_published_accuracy(name, limit, least):
    rows = list(in_rows(open_source(name, SourceSettings(limit=limit), ModelSettings()).batches))
    predicted = predictions(rows)
    assert predicted[:300] == [None] * 300
    right = [
        float(p) == float(row.label)
        for p, (_, row) in zip(predicted[300:], rows[300:], strict=True)
    ]
    assert 100 * np.mean(right) >= least


@CELLS
def test_it_learns_a_number_that_only_earlier_rows_give_away(cell):
    x = np.random.default_rng(0).normal(size=1_500)
    y = 50 + 10 * np.roll(x, 2)
    rows = [("s", Row(features={"x": a}, label=b)) for a, b in np.c_[x, y].tolist()]
    predicted = predictions(rows, task="regression", learner={"cell": cell})
    assert np.mean((predicted[-300:] - y[-300:]) ** 2) < 0.2 * y.var()


def test_short_windows_do_not_chase_mislabelled_rows():
    rows = list(in_rows(open_source("sea", SourceSettings(limit=700), ModelSettings()).batches))
    predicted = predictions(rows, window=1, learner={"units": (32,)})[300:]
    right = [
        float(p) == float(row.label) for p, (_, row) in zip(predicted, rows[300:], strict=True)
    ]
    assert np.mean(right) > 0.83


def test_sub_batches_slide_as_in_figure_3():
    spans = build("paper", sub_batch=5, **SMALL)[0].learner.spans(10)
    assert spans == [slice(start, start + 5) for start in range(6)]
    assert len(build("paper", **SMALL)[0].learner.spans(100)) == 41


@pytest.mark.parametrize("stride", [1, 40, 1_000])
def test_sub_batches_cover_every_row_of_any_window(stride):
    learner = build(stride=stride, **SMALL)[0].learner
    for rows in range(1, 310):
        spans = learner.spans(rows)
        assert {row for s in spans for row in range(s.start, s.stop)} == set(range(rows))
        assert {s.stop - s.start for s in spans} == {min(rows, 60)}
        assert spans[-1].stop == rows


def test_a_prediction_is_equation_1_from_the_carried_state_averaged_over_sub_batches():
    steps, state = build("paper", sub_batch=3, **SMALL)
    state["carried"].normal_(generator=torch.Generator().manual_seed(0))
    batch = window(4)
    first, second = (
        equation_1(parts(steps, state), state["carried"][0], batch.values[0, start:, 0][:3])[0]
        for start in (0, 1)
    )
    expected = torch.cat([first[:1], (first[1:] + second[:2]) / 2, second[2:]])
    np.testing.assert_allclose(steps.predict(state, batch)[0], expected, atol=1e-6)


def test_the_last_sub_batchs_state_is_carried_once_the_window_is_done():
    steps, state = build("paper", **SMALL)
    batch = window()
    assert steps.learner.learn(state, batch).item()
    assert not state["carried"].any()
    _, expected = equation_1(parts(steps, state), state["carried"][0], batch.values[0, 40:, 0])
    assert not steps.learner.learn(state, batch).item()
    torch.testing.assert_close(state["carried"][0], expected)


@CELLS
def test_a_prediction_depends_on_earlier_rows_and_never_on_later_ones(cell):
    steps, state = build(cell=cell, **SMALL)
    batch = window()
    steps.learn(state, batch)
    before = steps.predict(state, batch)
    batch.values[0, 50] += 3
    after = steps.predict(state, batch)
    assert (after[0, :50] == before[0, :50]).all()
    assert (after[0, 51] != before[0, 51]).all()


def test_a_row_without_a_label_is_context_but_no_target():
    def trained(changed_row):
        steps, state = build(**SMALL)
        batch = window(20)
        batch = batch._replace(labels=batch.labels.index_fill(1, torch.tensor([5, 19]), nan))
        batch.values[0, changed_row] += 3
        # In regression, an unmasked missing label would count as the mean.
        steps.learner.setup = replace(steps.learner.setup, regression=True)
        steps.learn(state, batch)
        return state["weights"]

    assert torch.equal(trained([19]), trained([]))
    assert not torch.equal(trained([5]), trained([]))


def test_the_paper_preset_is_the_published_network_and_schedule():
    steps, state = build("paper")
    weights = parts(steps, state)
    assert [weights[f"recurrent{layer}"].shape[1] for layer in range(3)] == [150, 100, 50]
    torch.testing.assert_close(weights["recurrent2"].T @ weights["recurrent2"], torch.eye(50))
    assert weights["bias2"].tolist() == [0] * 50 + [1] * 50 + [0] * 100

    steps, state = build("paper", units=(4,))
    for sign, epochs in (1, 300), (-1, 60):
        steps.learn(state, window(5, sign=sign))
        assert steps.learner.gauges(state)["epochs"] == epochs
    assert not state["average_offset"].any()


def test_extra_epochs_go_to_a_drift_and_stop_after_it():
    steps, state = build(units=(32,))
    epochs = []
    for seed, sign in enumerate([1] * 10 + [-1] * 10):
        steps.learn(state, window(seed=seed, sign=sign))
        epochs.append(steps.learner.gauges(state)["epochs"])
    assert epochs[9] == epochs[-1] == 4
    assert 10 < epochs[10] <= 60


@CELLS
def test_more_room_leaves_predictions_as_they_were(cell):
    steps, state = build(cell=cell, **SMALL)
    batch = window()
    steps.learn(state, batch)
    steps.learn(state, batch)
    wide = batch._replace(
        values=torch.nn.functional.pad(batch.values, (0, 1), value=nan),
        centre=torch.zeros(1, 1, 1, 4),
        spread=torch.ones(1, 1, 1, 4),
        padding=torch.tensor([[[0, 0, -1e9]]]),
    )
    grown = steps.learner.grow(state, SHAPE, Shape(4, 3, 0))
    np.testing.assert_allclose(
        steps.predict(grown, wide)[..., :2], steps.predict(state, batch), atol=1e-6
    )


@pytest.mark.parametrize("units", [(), (8, 0)])
def test_a_network_without_units_is_refused(units):
    with pytest.raises(DriftlineError, match=r"learner\.units"):
        build(units=units)
