"""Driftline's public Python API, which docs/python.md describes. Everything else is internal."""

from pkgutil import resolve_name as _resolve_name
from typing import TYPE_CHECKING

from pipeline.errors import DriftlineError
from pipeline.records import Alarm, Measures, Metrics, Prediction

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
    from pipeline.api.evaluation import Evaluation, evaluate
    from pipeline.api.model import Model, load
    from pipeline.api.sender import Sender
    from pipeline.conformance.checks import check_learner
    from pipeline.learners.interface import Batch, Learner, Setup, Shape, State
else:
    # Each is imported at its first use, so that a service that only sends rows loads no PyTorch.
    _HOMES = {
        "pipeline.api.evaluation": ("Evaluation", "evaluate"),
        "pipeline.api.model": ("Model", "load"),
        "pipeline.api.sender": ("Sender",),
        "pipeline.conformance.checks": ("check_learner",),
        "pipeline.learners.interface": ("Batch", "Learner", "Setup", "Shape", "State"),
    }

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return _resolve_name(f"{module}:{name}")
        raise AttributeError(f"module 'driftline' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
