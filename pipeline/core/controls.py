"""What an operator can do to a stream's model, between two of its rows."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from pipeline.core import portable, snapshot
from pipeline.core.adoption import adopt, restart_measures
from pipeline.core.examples import BLOCK, Examples
from pipeline.core.faults import NotFiniteError, describe
from pipeline.core.memory import KNOWLEDGE, Memory
from pipeline.core.steps import Steps
from pipeline.core.versions import Kept
from pipeline.errors import RejectedError, StateError
from pipeline.records import FREEZE, RESET, RESUME, ROLLBACK, Features, Output

if TYPE_CHECKING:
    from pipeline.core.stream import Stream


def obey(stream: "Stream", command: str, arguments: Features) -> None:
    memory = stream.memory
    if command == FREEZE:
        memory.frozen = True
    elif command == RESUME:
        memory.frozen, memory.halted = False, None
    elif command == RESET:
        _replace_model(stream, Memory.new(stream.settings))
    elif command == ROLLBACK:
        _roll_back(stream, _choose(memory, arguments))
    else:
        raise RejectedError(f"Unknown command {command!r:.50}.")


def export(stream: "Stream") -> bytes:
    """All of the stream but its kept versions."""
    memory = stream.memory
    versions = replace(memory.versions, kept=[])
    segments = memory.queue.segments
    return portable.write(
        {
            "stream": stream.name,
            "options": {"preset": stream.settings.preset, "learner": stream.settings.learner},
            "memory": replace(memory, versions=versions).pack(),
            "waiting": {n: snapshot.get(stream.shelf, names) for n, names in segments.items()},
        }
    )


def import_model(stream: "Stream", file: bytes) -> Output:
    """Replace the model with a file's. The stream's own rows go on counting, and waiting."""
    donor = read_model(stream.steps, file)
    with stream.working() as output:
        _replace_model(stream, donor)
        donor.model.version = stream.memory.versions.next(least=donor.model.version)
    return output


def import_stream(stream: "Stream", file: bytes) -> None:
    """Make a new stream continue from just where the file's was."""
    with _refusing():
        tree = portable.read(file)
        memory = Memory.unpack(tree["memory"], stream.steps)
        memory.queue.segments = {
            number: snapshot.put(stream.shelf, f"waiting{number}", rows)
            for number, rows in tree["waiting"].items()
        }
        stream.attach(memory)


def read_model(steps: Steps, file: bytes) -> Memory:
    with _refusing():
        tree = portable.read(file)
        donor = Memory.unpack({name: tree["memory"][name] for name in KNOWLEDGE}, steps)
        if not donor.model.version:
            raise RejectedError("The file's stream has not been trained yet.")
        donor.model.check_finite(steps)
    return donor


def skip_to(stream: "Stream", row: int) -> None:
    """Pass over row numbers that may have been issued by a state that is lost."""
    memory = stream.memory
    if row > memory.arrivals:
        memory.arrivals = memory.reported = -(-row // BLOCK) * BLOCK
        restart_measures(memory)


@contextmanager
def _refusing() -> Iterator[None]:
    """A file states its own sizes, so even a lack of memory is a reason to refuse it."""
    try:
        yield
    except RejectedError:
        raise
    except snapshot.MisfitError as misfit:
        raise RejectedError(f"The file's model {misfit.how}.") from None
    except (OSError, sqlite3.Error):
        raise
    except Exception as error:
        raise RejectedError(f"The file's model cannot be used: {describe(error)}.") from None


def _choose(memory: Memory, arguments: Features) -> Kept:
    kept, current = memory.versions.kept, memory.model.version
    match arguments:
        case {"version": float(version)}:
            found = [k for k in kept if k["version"] == version]
        case {"before_row": float(row)}:
            found = [k for k in kept if k["row"] <= row]
        case _ if arguments:
            raise RejectedError("A rollback takes a number as its version or its before_row.")
        case _:
            found = [k for k in kept if k["version"] < current or not current]
    if not found:
        listed = ", ".join(f"{k['version']} (row {k['row']})" for k in kept) or "none"
        raise RejectedError(f"No such version is kept. The kept ones are: {listed}.")
    return found[-1]


def _roll_back(stream: "Stream", kept: Kept) -> None:
    memory = stream.memory
    try:
        donor = Memory.unpack(stream.archive.knowledge(kept), stream.steps)
    except StateError as error:
        raise RejectedError(f"Version {kept['version']} cannot be used. {error}") from None
    if kept["lineage"] == memory.versions.lineage:
        _retire(stream)
        memory.model = donor.model
    else:
        _replace_model(stream, donor)
    for other in memory.versions.kept:
        other["trusted"] &= other["version"] <= kept["version"]


def _replace_model(stream: "Stream", donor: Memory) -> None:
    stream.report()
    _retire(stream)
    adopt(stream.memory, stream.room, donor, stream.steps.learner.views)
    stream.renew()


def _retire(stream: "Stream") -> None:
    """Keep the model that is about to go, so that a rollback can undo the command."""
    memory = stream.memory
    if memory.model.version:
        with suppress(NotFiniteError):
            memory.model.check_finite(stream.steps)
            stream.archive.keep(memory.model.version, memory.knowledge())
    memory.unlearned, memory.halted = Examples(), None
    memory.versions.trained = memory.arrivals
