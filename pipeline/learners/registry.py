"""Learners by name."""

from dataclasses import fields
from pkgutil import resolve_name

from pipeline.errors import DriftlineError
from pipeline.learners.device import choose_device
from pipeline.learners.interface import Learner, Setup
from pipeline.settings.model import ModelSettings

LEARNERS = {
    "committee": "pipeline.learners.committee:Committee",
    "committee-large": "pipeline.learners.committee:LargeCommittee",
    "aoil": "pipeline.learners.aoil:Aoil",
    "aoil-dae": "pipeline.learners.aoil:DenoisingAoil",
    "aoil-no-memory": "pipeline.learners.aoil:AoilWithoutMemory",
    "oil-base": "pipeline.learners.aoil:OilBase",
    "ilstm": "pipeline.learners.ilstm:Ilstm",
}


def find_learner(name: str) -> type[Learner]:
    """A registered learner, or a user's own as `package.module:Class`."""
    if name not in LEARNERS and ":" not in name:
        raise DriftlineError(
            f"Unknown model {name!r}. Choose {', '.join(LEARNERS)}, or package.module:Class."
        )
    try:
        learner = resolve_name(LEARNERS.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise DriftlineError(f"Cannot load the model {name!r}: {error}.") from error
    if not (isinstance(learner, type) and issubclass(learner, Learner)):
        raise DriftlineError(f"The model {name!r} is not a subclass of driftline.Learner.")
    return learner


def build_learner(settings: ModelSettings) -> Learner:
    learner = find_learner(settings.model)
    if settings.preset != "default" and settings.preset not in learner.presets:
        raise DriftlineError(f"The model {settings.model} has no preset {settings.preset!r}.")
    known = [field.name for field in fields(learner.Options)]
    if unknown := sorted(settings.learner.keys() - known):
        raise DriftlineError(
            f"The model {settings.model} has no option {unknown[0]!r}. "
            f"It has: {', '.join(known) or 'none'}."
        )
    options = learner.Options(**learner.presets.get(settings.preset, {}) | settings.learner)
    regression, device = settings.task == "regression", choose_device(settings.device)
    return learner(options, Setup(regression, settings.window, settings.seed, device))
