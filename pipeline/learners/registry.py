"""Learners by name."""

from pkgutil import resolve_name

from pipeline.errors import DriftlineError
from pipeline.learners.interface import Learner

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
