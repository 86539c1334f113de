"""A stream's output depends on its rows alone: not on its lane, and not on the process."""

import pickle
import subprocess
import sys

import pytest
import torch

from pipeline.conformance import scripts
from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
from pipeline.learners.interface import Shape
from pipeline.learners.samples import sample_batch
from pipeline.settings.model import ModelSettings

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_ilstm_has_the_precision_of_float32(cell, preset):
    """After one epoch, Adam's momentum is a multiple of the gradient."""
    results = []
    for device in "cpu", "cuda":
        options = {"cell": cell, "first_epochs": 1}
        steps = Steps(ModelSettings(model="ilstm", preset=preset, learner=options, device=device))
        shape = Shape(8, 2, 0)
        state = {name: tensor.to(device) for name, tensor in steps.learner.init(shape).items()}
        state["carried"].copy_(torch.linspace(-1, 1, 600).view(1, 2, 300))
        steps.learn(state, sample_batch(steps.learner, shape, 100, 0, "learn"))
        results.append([state[name].cpu() for name in ("momentum", "carried")])
    for expected, found in zip(*results, strict=True):
        assert (found - expected).norm() / expected.norm() < 1e-5


RESTART = """import pickle, sys
from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
settings, shelf, rows = pickle.load(sys.stdin.buffer)
pickle.dump(Stream("s", Steps(settings), shelf).consume(rows), sys.stdout.buffer)"""


@pytest.mark.parametrize(
    "case",
    [
        {"model": "aoil-dae"},
        {"model": "ilstm"},
        {"model": "ilstm", "preset": "paper"},
        {"model": "ilstm", "learner": {"cell": "gru"}},
    ],
    ids=["aoil-dae", "ilstm", "paper", "gru"],
)
def test_another_process_goes_on_from_a_snapshot_with_the_same_bits(case):
    settings, rows = ModelSettings(device="cuda", **case), scripts.messy(900)
    stream = Stream("s", Steps(settings), {})
    stream.consume(rows[:450])
    stream.save()
    order = pickle.dumps((settings, dict(stream.shelf), rows[450:]))
    child = subprocess.check_output([sys.executable, "-c", RESTART], input=order)
    expected = stream.consume(rows[450:])
    assert expected.predictions[-1].model_version > 3
    assert pickle.loads(child) == expected
