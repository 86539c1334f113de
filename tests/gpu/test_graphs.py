"""CUDA graphs come and go without harm to each other."""

import gc

import pytest
import torch

from driftline.conformance import scripts
from driftline.execution import runner
from driftline.execution.stacks import capture
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps

pytestmark = pytest.mark.gpu


def test_a_graph_outlives_an_older_one_and_its_workspace():
    x = torch.randn(64, 65_536, device="cuda")  # cuBLAS splits so long a product in its workspace.
    torch._C._cuda_clearCublasWorkspaces()
    older, newer = capture(lambda: x @ x.T), capture(lambda: x @ x.T)
    expected = newer().clone()
    del older
    torch._C._cuda_clearCublasWorkspaces()  # Some versions do this when a graph is destroyed.
    torch.cuda.empty_cache()
    bystander = torch.zeros(2**23, device="cuda")
    assert torch.equal(newer(), expected)
    assert not bystander.any()


@pytest.mark.parametrize("model", ["aoil", "ilstm"])
def test_evicting_graphs_changes_no_result_and_frees_their_memory(model, monkeypatch):
    settings, rows = ModelSettings(model=model, device="cuda"), scripts.growing(1_000)
    expected = Stream("s", Steps(settings), {}).consume(rows)
    monkeypatch.setattr(runner, "MOST_STACKS", 1)
    steps, reserved = Steps(settings), []
    for _ in range(2):
        assert Stream("s", steps, {}).consume(rows) == expected
        gc.collect()
        torch.cuda.empty_cache()
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[1] - reserved[0] < 2**25


def test_garbage_that_holds_a_graph_does_not_spoil_a_capture():
    x = torch.ones(4, device="cuda")
    held = [capture(lambda: x + 1)]

    def run():
        if torch.cuda.is_current_stream_capturing():
            cycle = [held.pop()]
            cycle.append(cycle)
            del cycle
            _ = [[] for _ in range(100_000)]  # Enough new objects to set off a collection.
        return x + 2

    assert capture(run)().tolist() == [3] * 4
