"""The stage that predicts with a stream's model, and trains it once a window of labels is in.

A model that stops being finite is healed from a kept version, and one that raises is halted.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import inf, nan
from typing import NamedTuple, Protocol

import numpy as np

from driftline.errors import StateError
from driftline.examples import BLOCK, ExampleQueue, Examples, Lessons, widen
from driftline.features.stage import FeatureStage
from driftline.storage.fields import Tree, stored
from driftline.storage.snapshot import ChunkStore
from driftline.training.faults import NotFiniteError, describe, is_the_streams
from driftline.training.model import TrainedModel
from driftline.training.steps import Steps
from driftline.training.versions import KeptVersions, Versions

log = logging.getLogger(__name__)


@dataclass
class TrainingState:
    model: TrainedModel = stored("model", TrainedModel)
    versions: Versions = stored("versions", Versions)
    unlearned: ExampleQueue = stored("unlearned", ExampleQueue)
    frozen: bool = stored("frozen", False)
    halted: str | None = stored("halted")
    """The exception that its learner raised."""


class KeptForm(Protocol):
    """A kept version also holds the columns and classes by which its model is to be read."""

    def write(self) -> Tree:
        """The stream's present model in that form."""

    def read_model(self, tree: Tree) -> TrainedModel: ...


class Issued(NamedTuple):
    """What one model gave for consecutive rows. Without a model, there are no outputs."""

    version: int
    outputs: np.ndarray


class Trainer:
    def __init__(
        self,
        state: TrainingState,
        steps: Steps,
        store: ChunkStore,
        features: FeatureStage,
        kept_form: KeptForm,
        alarm: Callable[[int, str], None],
    ) -> None:
        """It only reads `features`. `alarm` takes the row and the message of a failure."""
        self.state, self._steps, self._features = state, steps, features
        self._kept_form, self._alarm = kept_form, alarm
        self.kept_versions = KeptVersions(state.versions, store, steps.settings)
        self.block_size = min(steps.settings.window, BLOCK)
        """Rows that are predicted together must not span a multiple of this."""

    def wanted(self) -> float:
        """How many more labels the next training needs."""
        state, steps = self.state, self._steps
        if state.frozen or state.halted:
            return inf
        first = 0 if state.model.version else steps.learner.first_window
        return max(max(steps.settings.window, first) - len(state.unlearned), 1)

    def baselines(self, arrivals: int, lessons: Lessons) -> np.ndarray:
        """For each of a step's arrivals: the majority or the mean, and the latest label to come."""
        kept, baselines = self.state.model.baselines, np.empty((arrivals, 2))
        labels = np.concatenate([kept[1:], lessons.labels])
        baselines[:, 0] = kept[0]
        baselines[:, 1] = labels[lessons.after.searchsorted(np.arange(arrivals), "right")]
        kept[1] = float(labels[-1])
        return baselines

    def score(self, values: np.ndarray) -> Issued:
        """Each row as if it were the next. It changes nothing, and so raises if the model fails."""
        if not self._has_model() or not len(values):
            return Issued(0, np.empty((len(values), 0)))
        row, outputs = self._features.state.arrivals, []
        earlier = self._features.rows(row - self._earlier(row), row).values
        size = 1 if self._steps.learner.looks_back else BLOCK
        for part in np.split(values, range(size, len(values), size)):
            block = [widen(earlier, values.shape[2]), part] if len(earlier) else [part]
            outputs.append(self._run(np.concatenate(block), len(part), range(0)))
        return Issued(self.state.model.version, np.concatenate(outputs))

    def predict(self, new: Examples) -> Iterator[Issued]:
        """For the latest arrivals, in parts if the model had to be healed or halted among them."""
        first = int(new.rows[0])
        if not isinstance(issued := self._try(first, len(new)), Exception):
            yield issued
            return
        # Row by row, so that where it fails does not depend on which rows came together.
        for row in range(first, first + len(new)):
            while isinstance(issued := self._try(row, 1), Exception):
                self._recover(issued, row)
            yield issued

    def collect(self, labelled: Examples) -> None:
        """Take no more labelled rows than are `wanted`, and train if they are that many."""
        if (wanted := self.wanted()) == inf:
            return
        self.state.unlearned.append(labelled)
        if len(labelled) >= wanted:
            try:
                self._train(self.state.unlearned.take_all())
            except Exception as error:
                self._recover(error, self._features.state.arrivals - 1)

    def gauges(self) -> dict[str, float]:
        try:
            return self._steps.learner.gauges(self.state.model.state) if self._has_model() else {}
        except Exception as error:
            self._recover(error, self._features.state.arrivals - 1)
            return {}

    def freeze(self) -> None:
        self.state.frozen = True

    def resume(self) -> None:
        self.state.frozen, self.state.halted = False, None

    def replace(self, model: TrainedModel, same_lineage: bool) -> None:
        """The model that goes is kept, so that a rollback can undo this."""
        state = self.state
        if state.model.version:
            with suppress(NotFiniteError):
                self._keep()
        state.model, state.unlearned, state.halted = model, ExampleQueue(), None
        state.versions.trained = self._features.state.arrivals
        state.versions.lineage += not same_lineage

    def renumber(self, least: int) -> None:
        """Give the model a version that no other of this stream's has had."""
        self.state.model.version = self.state.versions.next(least)

    def _has_model(self) -> bool:
        return bool(self.state.model.version) and not self.state.halted

    def _try(self, first: int, count: int) -> Issued | Exception:
        if not self._has_model():
            return Issued(0, np.empty((count, 0)))
        stop = first + count
        values = self._features.rows(first - self._earlier(first), stop).values
        try:
            outputs = self._run(values, count, range(stop - len(values), stop))
            return Issued(self.state.model.version, outputs)
        except Exception as error:
            if not is_the_streams(error):
                raise
            return error

    def _earlier(self, row: int) -> int:
        """How many of the rows before this one the learner must be given with it."""
        return row % self.block_size if self._steps.learner.looks_back else 0

    def _run(self, values: np.ndarray, count: int, rows: range) -> np.ndarray:
        """The outputs for the last `count` of these rows."""
        outputs = self.state.model.predict(self._steps, rows, values)[-count:]
        if not np.isfinite(outputs).all():
            raise NotFiniteError("its outputs")
        return outputs

    def _train(self, rows: Examples) -> None:
        model, versions, count = self.state.model, self.state.versions, len(rows)
        if model.version and self.kept_versions.is_due():
            self._keep()
        if self._steps.learner.sequential:
            between = self._features.rows(rows.rows.min(), rows.rows.max())
            gaps = between[~np.isin(between.rows, rows.rows)]
            rows = Examples.join([rows, gaps.with_labels(np.full(len(gaps), nan))])
        if (rows.rows[1:] < rows.rows[:-1]).any():
            rows = rows[rows.rows.argsort()]
        model.learn(self._steps, rows, self._features.moments())
        versions.labels += count
        if versions.labels % BLOCK < count:  # Once per 100 labels at most.
            model.check_finite(self._steps)
        model.version, versions.trained = versions.next(), self._features.state.arrivals

    def _keep(self) -> None:
        self.state.model.check_finite(self._steps)
        if self._features.state.sparse.outputs:  # These have learned from every label so far.
            self.state.versions.trained = self._features.state.arrivals
        self.kept_versions.keep(self.state.model.version, self._kept_form.write())

    def _recover(self, error: Exception, row: int) -> None:
        """Heal or halt the model. Raises what is not the stream's fault."""
        state, version = self.state, self.state.model.version
        if isinstance(error, NotFiniteError):
            model = self._last_good()
            # Later rows of this batch have these baselines already.
            model.baselines, state.model = state.model.baselines, model
            remedy = f"went back to version {model.version}" if model.version else "starts anew"
            message = (
                f"The model stopped being finite in {error}, after version {version}. It {remedy}."
            )
        elif is_the_streams(error):
            log.error("A stream's learner failed.", exc_info=error)
            state.halted, state.unlearned = describe(error), ExampleQueue()
            message = (
                f"The learner raised {state.halted}. The stream keeps version {version}, but "
                "predicts null and learns nothing until `driftline models` resumes, rolls back or "
                "resets it."
            )
        else:
            raise error
        self._alarm(row, message)

    def _last_good(self) -> TrainedModel:
        """A version heals only once: one that is bound to diverge cannot cause a loop."""
        for kept in reversed(self.state.versions.kept):
            if kept["trusted"] and kept["lineage"] == self.state.versions.lineage:
                kept["trusted"] = False
                try:
                    return self._kept_form.read_model(self.kept_versions.read(kept))
                except StateError as error:
                    log.warning("Version %d cannot heal its stream: %s", kept["version"], error)
        return TrainedModel()
