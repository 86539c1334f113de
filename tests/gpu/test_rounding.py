"""A stream's output depends on its rows alone: not on its lane, and not on the process."""

import pickle
import subprocess
import sys
from functools import partial

import pytest
import torch

from driftline.conformance import scripts
from driftline.execution.runner import Runner
from driftline.execution.stacks import capture, repeatable
from driftline.learners.interface import Shape
from driftline.learners.samples import sample_batch
from driftline.learners.weights import gradient
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps

pytestmark = pytest.mark.gpu

SUMS = {
    "sum": lambda x: x.sum(-1),
    "sum of two axes": lambda x: x.sum((1, 2)),
    "sum of a transpose": lambda x: x.mT.sum(1),
    "sum of a slice": lambda x: x[..., 1:].sum(-1),
    "sum in float64": lambda x: x.double().div(3).sum(-1),
    "mean": lambda x: x.mean(-1, keepdim=True),
    "norm": lambda x: x.norm(dim=-1),
    "var_mean": lambda x: torch.cat(torch.var_mean(x, -1), 1),
    "logsumexp": lambda x: x.logsumexp(-1),
    "softmax": lambda x: x.softmax(-1),
    "cumsum": lambda x: x.cumsum(-1),
    "layer_norm": lambda x: torch.layer_norm(x, x.shape[-1:]),
    "matrix product": lambda x: x @ x.mT,
    "matrix by vector": lambda x: x @ x[:, :1].mT,
    "vector by matrix": lambda x: x[:, :1, :7] @ x,
    "dot product": lambda x: x[:, :1] @ x[:, 1:2].mT,
    "a bias's gradient": lambda x: gradient(lambda b: (x + b).sin(), x[..., :1])[0],
    "softmax's gradient": lambda x: gradient(lambda y: y.log_softmax(-1) * x, x)[0],
}


@pytest.mark.parametrize("length", [127, 131, 250, 4_099])
@pytest.mark.parametrize("name", SUMS)
def test_a_sum_is_the_same_in_every_lane(name, length):
    x = torch.randn(1, 7, length, generator=torch.Generator().manual_seed(0)).repeat(16, 1, 1)
    on_gpu = x.cuda()
    lanes = capture(repeatable()(lambda: SUMS[name](on_gpu)))().cpu()
    assert all(torch.equal(lane, lanes[0]) for lane in lanes)
    torch.testing.assert_close(lanes, SUMS[name](x), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(
    "case",
    [
        {"model": "aoil"},
        {"model": "aoil", "learner": {"memory_units": 131, "units": 129}},
        {"model": "aoil-dae", "window": 131, "learner": {"step_rows": 131, "hard_rows": 4}},
        {"model": "tests.learners.linear:Linear", "window": 131, "task": "regression"},
    ],
    ids=["aoil", "wide layers", "long steps", "a user's regression"],
)
def test_a_stream_gets_the_same_in_every_lane(case):
    steps = Steps(ModelSettings(device="cuda", **case))
    rows = scripts.numeric(600) if "task" in case else scripts.growing(600)
    streams = [Stream("s", steps, {}) for _ in range(steps.lanes)]
    outputs = steps.together([partial(stream.consume, rows) for stream in streams])
    assert outputs[0].predictions[-1].model_version
    assert all(output == outputs[0] for output in outputs)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_ilstm_has_the_precision_of_float32(cell, preset):
    """After one epoch, Adam's momentum is a multiple of the gradient."""
    results = []
    for device in "cpu", "cuda":
        options = {"cell": cell, "first_epochs": 1}
        runner = Runner(ModelSettings(model="ilstm", preset=preset, learner=options, device=device))
        shape = Shape(8, 2, 0)
        state = {name: tensor.to(device) for name, tensor in runner.learner.init(shape).items()}
        state["carried"].copy_(torch.linspace(-1, 1, 600).view(1, 2, 300))
        runner.learn(state, sample_batch(runner.learner, shape, 100, 0, "learn"))
        results.append([state[name].cpu() for name in ("momentum", "carried")])
    for expected, found in zip(*results, strict=True):
        assert (found - expected).norm() / expected.norm() < 1e-5


RESTART = """import pickle, sys
from driftline.training.steps import Steps
from driftline.stream import Stream
settings, chunk_store, rows = pickle.load(sys.stdin.buffer)
pickle.dump(Stream("s", Steps(settings), chunk_store).consume(rows), sys.stdout.buffer)"""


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
    order = pickle.dumps((settings, dict(stream.store), rows[450:]))
    child = subprocess.check_output([sys.executable, "-c", RESTART], input=order)
    expected = stream.consume(rows[450:])
    assert expected.predictions[-1].model_version > 3
    assert pickle.loads(child) == expected
