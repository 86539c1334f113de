"""Chooses between the GPU and the CPU."""

import logging
from functools import cache

import torch

from driftline.errors import DriftlineError

log = logging.getLogger(__name__)


def choose_device(choice: str) -> torch.device:
    """`choice` is the setting `device`."""
    if choice == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        if choice == "cuda":
            raise DriftlineError("--device cuda was given, but PyTorch finds no GPU.")
        return torch.device("cpu")
    if lack := _missing_kernels():
        if choice == "cuda":
            raise DriftlineError(f"--device cuda was given, but {lack}")
        _warn_once(f"Using the CPU, since {lack}")
        return torch.device("cpu")
    return torch.device("cuda")


def _missing_kernels() -> str | None:
    """PyTorch calls a card available even if the first operation on it would fail."""
    built = torch.cuda.get_arch_list()
    if torch.version.cuda is None or not built:  # ROCm names its cards in another way.
        return None
    major, minor = torch.cuda.get_device_capability()
    if any(_runs_on(architecture, major, minor) for architecture in built):
        return None
    return (
        f"this PyTorch has no kernels for the {torch.cuda.get_device_name()}, of compute "
        f"capability {major}.{minor}. It has them for {' '.join(built)}. "
        "To use the card, install a PyTorch that was built for it."
    )


def _runs_on(architecture: str, major: int, minor: int) -> bool:
    """Whether code for an architecture, such as sm_86 or compute_90a, suits this capability."""
    kind, version = architecture.split("_")
    lowest = divmod(int(version.rstrip("af")), 10)
    if version.endswith("a"):  # It uses features of that one capability.
        return (major, minor) == lowest
    if kind == "compute" and not version.endswith("f"):  # PTX: the driver compiles it for any card.
        return (major, minor) >= lowest
    return major == lowest[0] and minor >= lowest[1]


@cache
def _warn_once(message: str) -> None:
    log.warning(message)
