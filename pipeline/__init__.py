"""Driftline's public Python API, which docs/python.md describes. Everything else is internal."""

from pkgutil import resolve_name as _resolve_name
from typing import TYPE_CHECKING

from driftline.errors import DriftlineError
from driftline.records import Alarm, Measures, Metrics, Prediction

__all__ = [
    "Alarm",
    "Batch",
    "DriftlineError",
    "Evaluation",
    "Learner",
    "Measures",
    "Metrics",
    "Model",
    "Prediction",
    "Sender",
    "Setup",
    "Shape",
    "State",
    "check_learner",
    "evaluate",
    "load",
]

if TYPE_CHECKING:
    from driftline.api.evaluation import Evaluation, evaluate
    from driftline.api.model import Model, load
    from driftline.api.sender import Sender
    from driftline.conformance.checks import check_learner
    from driftline.learners.interface import Batch, Learner, Setup, Shape, State
else:
    # Each is imported at its first use, so that a service that only sends rows loads no PyTorch.
    _HOMES = {
        "driftline.api.evaluation": ("Evaluation", "evaluate"),
        "driftline.api.model": ("Model", "load"),
        "driftline.api.sender": ("Sender",),
        "driftline.conformance.checks": ("check_learner",),
        "driftline.learners.interface": ("Batch", "Learner", "Setup", "Shape", "State"),
    }

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return _resolve_name(f"{module}:{name}")
        raise AttributeError(f"module 'driftline' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
