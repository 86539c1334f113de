"""The choice of the real card, and the limit on its memory."""

import gc

import pytest
import torch

from driftline.conformance import scripts
from driftline.errors import DriftlineError
from driftline.execution import runner
from driftline.learners.device import choose_device
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps
from driftline.worker.store import Store

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("choice", ["auto", "cuda"])
def test_the_card_is_chosen_and_runs_a_kernel(choice):
    ones = torch.ones(3, device=choose_device(choice))
    assert ones.is_cuda and ones.sum().item() == 3


def test_the_card_is_refused_by_a_pytorch_that_was_built_for_another(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_35"])
    assert choose_device("auto").type == "cpu"
    with pytest.raises(DriftlineError, match=torch.cuda.get_device_name()):
        choose_device("cuda")


def test_streams_take_turns_on_disk_once_the_card_is_full(monkeypatch):
    worker = pytest.importorskip("driftline.worker.streams")  # It needs Kafka's client, and more.
    steps, rows = Steps(ModelSettings(model="ilstm", device="cuda")), scripts.flipping(600, 600)
    alone = Stream("s", steps, {})
    expected = [alone.consume(part).predictions for part in (rows[:400], rows[400:])]
    size = sum(tensor.nbytes for tensor in alone.state.training.model.state.values())
    gc.collect()
    assert not steps.is_device_full()
    limit = torch.cuda.memory_allocated() + 5 * size
    total = torch.cuda.get_device_properties().total_memory
    monkeypatch.setattr(runner, "GPU_SHARE", limit / total)

    streams = worker.Streams(steps, Store(), memory_mb=10**6)
    for part, predictions in zip((rows[:400], rows[400:]), expected, strict=True):
        for partition in range(12):
            with streams.changing((partition, "s")) as stream:
                assert stream.consume(part).predictions == predictions
            assert torch.cuda.memory_allocated() < limit + 2 * size
    assert 1 < len(streams) <= 6
