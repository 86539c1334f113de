"""PyTorch's answers about the card are made up here, so no GPU is needed or used."""

import pytest
import torch

from driftline.errors import DriftlineError
from driftline.learners.building import build_learner
from driftline.settings.model import ModelSettings

WHEEL = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"


@pytest.fixture
def card(monkeypatch, request):
    def install(capability, built, cuda="13.0"):
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: request.node.name)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)

    return install


def device(choice):
    settings = ModelSettings(model="tests.learners.linear:Linear", device=choice)
    return build_learner(settings).setup.device.type


@pytest.mark.parametrize(
    ("capability", "built", "expected"),
    [
        ((7, 0), WHEEL, "cpu"),
        ((7, 0), f"{WHEEL} compute_120", "cpu"),
        ((7, 5), WHEEL, "cuda"),
        ((8, 9), WHEEL, "cuda"),
        ((8, 0), "sm_86", "cpu"),
        ((13, 0), WHEEL, "cpu"),
        ((13, 0), f"{WHEEL} compute_120", "cuda"),
        ((9, 0), "sm_90a", "cuda"),
        ((10, 3), "sm_100a", "cpu"),
        ((10, 0), "compute_90a", "cpu"),
        ((10, 3), "sm_100f", "cuda"),
        ((12, 0), "compute_100f", "cpu"),
    ],
)
def test_auto_takes_only_a_card_that_pytorch_has_kernels_for(card, capability, built, expected):
    card(capability, built)
    assert device("auto") == expected


@pytest.mark.parametrize(("built", "cuda"), [("gfx90a gfx942", None), ("", "13.0")])
def test_a_build_that_lists_no_nvidia_cards_is_trusted(card, built, cuda):
    card((9, 4), built, cuda)
    assert device("auto") == "cuda"


def test_auto_says_once_why_it_uses_the_cpu(card, caplog):
    card((7, 0), WHEEL)
    assert device("auto") == device("auto") == "cpu"
    (message,) = caplog.messages
    assert "CPU" in message and "capability 7.0" in message and WHEEL in message


def test_cuda_is_refused_with_the_reason(card):
    card((7, 0), WHEEL)
    with pytest.raises(DriftlineError, match=r"--device cuda.*no kernels.*7\.0"):
        device("cuda")
