"""What becomes of a stream whose model stops being finite, or whose learner raises."""

import logging

from pipeline.core.examples import Examples
from pipeline.core.faults import NotFiniteError, describe, is_the_streams
from pipeline.core.memory import Memory
from pipeline.core.model import Model
from pipeline.core.steps import Steps
from pipeline.core.versions import Archive
from pipeline.errors import StateError

log = logging.getLogger(__name__)


def recover(error: Exception, memory: Memory, archive: Archive, steps: Steps) -> str:
    """Heal or halt the stream, and return its alarm's message. Raises what is not its fault."""
    version = memory.model.version
    if isinstance(error, NotFiniteError):
        model = _last_good(memory, archive, steps)
        model.baselines = memory.model.baselines  # Rows that are not yet predicted have these.
        memory.model = model
        remedy = f"went back to version {model.version}" if model.version else "starts anew"
        return f"The model stopped being finite in {error}, after version {version}. It {remedy}."
    if not is_the_streams(error):
        raise error
    log.error("A stream's learner failed.", exc_info=error)
    memory.halted, memory.unlearned = describe(error), Examples()
    return (
        f"The learner raised {memory.halted}. The stream keeps version {version}, but predicts "
        "null and learns nothing until `driftline models` resumes, rolls back or resets it."
    )


def _last_good(memory: Memory, archive: Archive, steps: Steps) -> Model:
    """A version heals once only: one that is bound to diverge cannot hold the stream in a loop."""
    for kept in reversed(memory.versions.kept):
        if kept["trusted"] and kept["lineage"] == memory.versions.lineage:
            kept["trusted"] = False
            try:
                return Memory.unpack(archive.knowledge(kept), steps).model
            except StateError as error:
                log.warning("Version %d cannot heal its stream: %s", kept["version"], error)
    return Model()
