"""Learners by name."""

import logging
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from driftline.errors import DriftlineError
from driftline.learners.estimator import Estimator, Traits
from driftline.settings.model import ModelSettings

log = logging.getLogger(__name__)

LEARNERS = {
    "committee": "driftline.learners.committee.learner:Committee",
    "committee-large": "driftline.learners.committee.learner:LargeCommittee",
    "aoil": "driftline.learners.aoil:Aoil",
    "aoil-dae": "driftline.learners.aoil:DenoisingAoil",
    "aoil-no-memory": "driftline.learners.aoil:AoilWithoutMemory",
    "oil-base": "driftline.learners.aoil:OilBase",
    "ilstm": "driftline.learners.ilstm:Ilstm",
}


def find_learner(name: str) -> Any:
    """The class of a registered learner, or of a user's own as `package.module:Class`."""
    if name not in LEARNERS and ":" not in name:
        raise DriftlineError(
            f"Unknown model {name!r}. Choose {', '.join(LEARNERS)}, or package.module:Class."
        )
    try:
        learner = resolve_name(LEARNERS.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise DriftlineError(f"Cannot load the model {name!r}: {error}.") from error
    if not (isinstance(learner, type) and issubclass(learner, Traits)):
        raise DriftlineError(f"The model {name!r} is not a subclass of driftline.Learner.")
    return learner


def uses_pytorch(name: str) -> bool:
    return not issubclass(find_learner(name), Estimator)


def build_estimator(settings: ModelSettings) -> Estimator:
    """For a learner that does not use PyTorch."""
    if settings.device == "cuda":
        log.warning("The model %s runs on the CPU, also with --device cuda.", settings.model)
    return find_learner(settings.model)(options_of(settings), settings)


def options_of(settings: ModelSettings) -> Any:
    """The learner's `Options`, from its preset and from what the user has set."""
    learner = find_learner(settings.model)
    if settings.preset != "default" and settings.preset not in learner.presets:
        raise DriftlineError(f"The model {settings.model} has no preset {settings.preset!r}.")
    known = [field.name for field in fields(learner.Options)]
    if unknown := sorted(settings.learner.keys() - known):
        raise DriftlineError(
            f"The model {settings.model} has no option {unknown[0]!r}. "
            f"It has: {', '.join(known) or 'none'}."
        )
    return learner.Options(**learner.presets.get(settings.preset, {}) | settings.learner)
