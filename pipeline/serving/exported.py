"""An exported file as a stream outside any pipeline."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from driftline.errors import DriftlineError, RejectedError
from driftline.learners.registry import LEARNERS
from driftline.reading.flatten import paths
from driftline.records import RESUME, Row
from driftline.settings.model import ModelSettings
from driftline.state import exports
from driftline.storage import model_files, portable
from driftline.stream import Stream
from driftline.training.recent_labels import RecentLabels
from driftline.training.steps import Steps

DECIDING = {"threshold", "flag_rate"}
"""Either overrules both."""

Resolver = Callable[[dict[str, Any]], ModelSettings]
"""Checks the settings that are stored with a model, and completes them with the user's own."""


def open_exported(path: Path, resolve: Resolver) -> Stream:
    """The stream goes on from just where it was exported, and is not frozen."""
    file = model_files.read(path)
    try:
        tree = portable.read(file)
        steps = Steps(resolve(tree["memory"]["settings"] | tree["options"]))
        exports.read_model(file, steps)  # It refuses one that is untrained or not finite.
        stream = Stream(tree["stream"], steps, {})
        stream.import_stream(file)
        stream.consume([Row(command=RESUME)])
        stream.state.decisions.flagging.capacity.settle()
        # The file knows of no rows since. As it aged, every id would seem to have long been away.
        features = stream.state.features
        features.histories.until = features.calendar.soon(features.columns)
    except RejectedError as reason:
        raise DriftlineError(f"{path}: {reason}") from None
    return stream


def with_own_settings(stored: dict[str, Any], own: dict[str, Any], how: str) -> dict[str, Any]:
    """`how` says how the user names a learner."""
    if stored["model"] not in LEARNERS and "model" not in own:
        raise DriftlineError(
            f"The model needs the learner {stored['model']!r:.100}. A stored model may not choose "
            f"the code to import: if you trust that learner, name it {how}."
        )
    overruled = DECIDING if own.keys() & DECIDING else set()
    # The cache holds code too.
    return {name: stored[name] for name in stored.keys() - overruled - {"compile_cache"}} | own


def set_recent_labels_aside(stream: Stream) -> RecentLabels:
    """Gives them. A stream leans on its latest labels, which say nothing of events long after."""
    training = stream.state.training
    recent = training.recent
    training.recent = RecentLabels().with_room(recent.errors.shape[1], len(recent.inputs))
    return recent


def columns_of(stream: Stream) -> list[str]:
    return list(dict.fromkeys(_sources(stream)))


def fields_of(stream: Stream) -> Iterator[str]:
    """The fields that its columns can come from. One that holds JSON gives several."""
    for name in chain(_sources(stream), stream.state.values.full_names):
        yield from paths(name)


def _sources(stream: Stream) -> Iterator[str]:
    columns, series = stream.state.features.columns, stream.settings.series
    return chain(columns.owners, columns.texts, [series] if series else [])
