"""All that a stream knows: the state of each of its stages, and its form in snapshots and files."""

from dataclasses import dataclass, replace
from typing import Any

from driftline.decisions.stage import DecisionState
from driftline.features.columns import Columns
from driftline.features.histories import Histories
from driftline.features.scaling import Moments
from driftline.features.sparse import SparseModels
from driftline.features.stage import FeatureState
from driftline.labels.classes import Classes
from driftline.labels.join import JoinState
from driftline.labels.screening import Screening
from driftline.monitoring.stage import MonitorState
from driftline.reading.stage import ValueState
from driftline.series.stage import SeriesState, first_columns
from driftline.settings.model import ModelSettings
from driftline.state import migration
from driftline.storage.fields import Tree, dump, load, stored
from driftline.storage.snapshot import FORMAT, MisfitError
from driftline.training.model import TrainedModel
from driftline.training.stage import TrainingState
from driftline.training.steps import Steps

FIXED_SETTINGS = ("model", "task", "window", "horizon", "series", "estimate")


@dataclass
class Knowledge:
    """A model with all that gives it meaning, so that it can be kept or given to another stream."""

    format: int = stored("format", FORMAT)
    settings: dict[str, Any] = stored("settings", dict)
    columns: Columns = stored("columns", Columns)
    classes: Classes = stored("classes", Classes)
    moments: Moments = stored("moments", Moments)
    model: TrainedModel = stored("model", TrainedModel)
    sparse: SparseModels = stored("sparse", SparseModels)
    histories: Histories = stored("histories", Histories)
    """They go with a file, but are too large for each kept version."""

    def resume(self, steps: Steps) -> None:
        """Check what was just loaded, and have the learner take it over."""
        self.columns.check()
        if self.columns.lags not in ([], first_columns(steps.settings).lags):
            raise MisfitError("has columns that contradict each other")
        self.histories.check()
        self.sparse.check()
        self.model.resume(steps)


@dataclass
class StreamState:
    format: int = stored("format", FORMAT)
    settings: dict[str, Any] = stored("settings", dict)
    values: ValueState = stored("values", ValueState)
    features: FeatureState = stored("features", FeatureState)
    classes: Classes = stored("classes", Classes)
    screening: Screening = stored("screening", Screening)
    join: JoinState = stored("join", JoinState)
    series: SeriesState = stored("series", SeriesState)
    training: TrainingState = stored("training", TrainingState)
    decisions: DecisionState = stored("decisions", DecisionState)
    monitoring: MonitorState = stored("monitoring", MonitorState)

    def knowledge(self) -> Knowledge:
        features, model = self.features, self.training.model
        meaning = features.columns, self.classes, features.moments
        return Knowledge(
            FORMAT, self.settings, *meaning, model, features.sparse, features.histories
        )

    def summary(self) -> dict[str, Any]:
        """What `models list` shows."""
        training = self.training
        stalled = None if training.frozen else self.monitoring.stalls.reason
        learning = "stalled" if stalled else "learning"
        return {
            "rows": self.features.arrivals,
            "version": training.model.version,
            "state": "halted" if training.halted else "frozen" if training.frozen else learning,
            "reason": training.halted or stalled,
            "waiting": self.join.index.size,
            "kept": [[kept["version"], kept["row"]] for kept in training.versions.kept],
        }


def new_state(settings: ModelSettings) -> StreamState:
    fixed = {name: getattr(settings, name) for name in FIXED_SETTINGS}
    return StreamState(settings=fixed, features=FeatureState(columns=first_columns(settings)))


def write_state(state: StreamState) -> Tree:
    """A row's values are stored once: the other lists leave out those that `recent` has."""
    tree = dump(state)
    recent = set(tree["features"]["recent"]["rows"].tolist())
    for rows in _overlapping(tree):
        if recent.issuperset(rows["rows"].tolist()):
            rows["values"] = None
    return tree


def read_state(tree: Tree, steps: Steps) -> StreamState:
    """From any format. Refuses what does not fit the settings."""
    _check_settings(tree["settings"], steps.settings)
    tree = migration.upgrade_state(tree, steps.learner.views, steps.settings.positive is not None)
    recent = tree["features"]["recent"]
    for rows in _overlapping(tree):
        if rows["values"] is None:
            rows["values"] = recent["values"][recent["rows"].searchsorted(rows["rows"])]
    state = load(StreamState, tree)
    state.knowledge().resume(steps)
    state.training.recent.check()
    state.series.store.check(steps.settings.horizon)
    state.screening.clock.check()
    state.join.traffic.cohorts.check()
    state.monitoring.fleet.check()
    state.decisions.flagging.capacity.check()
    return state


def read_knowledge(tree: Tree, steps: Steps) -> Knowledge:
    """The same for a kept version."""
    _check_settings(tree["settings"], steps.settings)
    knowledge = load(Knowledge, migration.upgrade_knowledge(tree))
    knowledge.resume(steps)
    return knowledge


class KeptKnowledge:
    """The `KeptForm` of a stream's versions."""

    def __init__(self, state: StreamState, steps: Steps) -> None:
        self._state, self._steps = state, steps

    def write(self) -> Tree:
        return dump(replace(self._state.knowledge(), histories=Histories()))

    def read_model(self, tree: Tree) -> TrainedModel:
        return read_knowledge(tree, self._steps).model


def _overlapping(tree: Tree) -> tuple[Tree, ...]:
    return tree["training"]["unlearned"], tree["monitoring"]["unscored"]


def _check_settings(found: dict[str, Any], settings: ModelSettings) -> None:
    for name in FIXED_SETTINGS:
        if found.get(name) != (value := getattr(settings, name)):
            raise MisfitError(f"was trained with --{name} {found.get(name)}, not {value}")
