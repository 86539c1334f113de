"""These need PyTorch, numpy, safetensors, platformdirs and a GPU, and no Kafka."""

import numpy as np
import pytest

from driftline.conformance import checks, scripts
from driftline.execution import stacks
from driftline.learners.registry import LEARNERS, uses_pytorch
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps

MODELS = [*LEARNERS, "tests.learners.linear:Linear"]
pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("model", MODELS)]


def probabilities(stream, rows):
    predictions = stream.consume(rows).predictions
    return np.array([p.probabilities["0"] for p in predictions if p.model_version])


@pytest.mark.parametrize("check", checks.CHECKS)
def test_every_learner_conforms(model, check):
    check(ModelSettings(model=model, device="cuda"))


def test_auto_uses_the_gpu(model):
    runner = Steps(ModelSettings(model=model)).runner
    assert runner.learner.setup.device.type == "cuda" if uses_pytorch(model) else runner is None


def test_graphs_agree_with_eager_steps(model, monkeypatch):
    settings, rows = ModelSettings(model=model, device="cuda"), scripts.messy(700)
    graphed = probabilities(Stream("s", Steps(settings), {}), rows)
    monkeypatch.setattr(stacks, "capture", lambda run: run)
    eager = probabilities(Stream("s", Steps(settings), {}), rows)
    assert graphed == pytest.approx(eager, abs=1e-5)


def test_streams_that_share_a_graph_do_not_affect_each_other(model):
    settings, rows = ModelSettings(model=model, device="cuda"), scripts.growing(600)
    steps = Steps(settings)
    first, second, shared = Stream("a", steps, {}), Stream("b", steps, {}), []
    for start in range(0, 600, 50):
        shared.extend(probabilities(first, rows[start : start + 50]))
        second.consume(rows[start : start + 50][::-1])
    assert shared == list(probabilities(Stream("a", Steps(settings), {}), rows))


@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_snapshot_moves_between_devices(model, devices):
    rows = scripts.growing(900)
    here, there = (Steps(ModelSettings(model=model, device=device)) for device in devices)
    stream = Stream("s", here, {})
    stream.consume(rows[:700])
    stream.save()
    moved = Stream("s", there, dict(stream.store))
    assert probabilities(moved, rows[700:800]) == pytest.approx(
        probabilities(stream, rows[700:800]), abs=5e-3
    )
    trained_apart = probabilities(moved, rows[800:]) - probabilities(stream, rows[800:])
    assert np.abs(trained_apart).mean() < 0.02
