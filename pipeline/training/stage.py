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
from driftline.training.mixing import pack
from driftline.training.model import NO_DRAFT, Draft, TrainedModel, is_mixed
from driftline.training.recent_labels import RecentLabels
from driftline.training.steps import Steps
from driftline.training.versions import KeptVersions, Versions

log = logging.getLogger(__name__)


@dataclass
class TrainingState:
    model: TrainedModel = stored("model", TrainedModel)
    versions: Versions = stored("versions", Versions)
    unlearned: ExampleQueue = stored("unlearned", ExampleQueue)
    recent: RecentLabels = stored("recent", RecentLabels)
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
    votes: np.ndarray | None = None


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

    def score(self, values: np.ndarray, advice: np.ndarray, classes: int) -> Issued:
        """Each row as if it were the next. It changes nothing, and so raises if the model fails."""
        if not self._has_model() or not len(values):
            return Issued(0, np.empty((len(values), 0)))
        model, row, outputs = self.state.model, self._features.state.arrivals, []
        earlier = self.lead_up(row)
        size = 1 if self._steps.learner.looks_back else BLOCK
        for at in range(0, len(values), size):
            part, recent = values[at : at + size], None
            block = np.concatenate([widen(earlier, part.shape[2]), part]) if len(earlier) else part
            draft = model.predict(self._steps, range(0), block, advice[at : at + size], classes)
            if draft.terms is not None:
                recent = self.state.recent.look(
                    row, draft.outputs, draft.inputs, model.label_spread()
                )
            outputs.append(model.issue(draft, recent))
        return Issued(model.version, np.concatenate(outputs))

    def predict(
        self, new: Examples, advice: np.ndarray, classes: int, lessons: Lessons
    ) -> Iterator[Issued]:
        """For a step's arrivals, in parts if the model had to be healed or halted among them.

        `classes` is how many the stream knew before them. There may be lessons and no arrivals.
        """
        first, taught = self._features.state.arrivals - len(new), 0
        due, owners = first + lessons.after, lessons.pick(lessons.earlier.rows, new.rows)
        for count, draft in self._drafts(first, advice, classes):
            model, recent, votes = self.state.model, None, None
            now = slice(taught, taught := int(due.searchsorted(first + count, "right")))
            if self._has_model() and is_mixed(self._steps, classes):
                if self.state.frozen:
                    now = slice(0)
                labelled = due[now], owners[now], model.in_units(lessons.labels[now])
                outputs, _, inputs = draft or NO_DRAFT
                spread = model.label_spread()
                recent = self.state.recent.follow(first, outputs, inputs, spread, labelled)
            if draft is None:
                yield Issued(0, np.empty((count, 0)))
            else:
                if draft.terms is not None and recent is not None:
                    votes = pack(draft.terms, recent)
                yield Issued(model.version, model.issue(draft, recent), votes)
            first += count

    def collect(self, labelled: Examples, fake_label: float | None) -> None:
        """Take no more labelled rows than are `wanted`, and train if they are that many.

        `fake_label` is the class that every row first trains as, if there is one.
        """
        if (wanted := self.wanted()) == inf:
            return
        self.state.unlearned.append(labelled)
        if len(labelled) >= wanted:
            try:
                self._train(self.state.unlearned.take_all(), fake_label)
            except Exception as error:
                self._recover(error, self._features.state.arrivals - 1)

    def lead_up(self, row: int) -> np.ndarray:
        """The values of the rows that the learner must be given before this one."""
        return self._features.rows(row - self._earlier(row), row).values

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
        state.recent = RecentLabels()
        state.versions.trained = self._features.state.arrivals
        state.versions.lineage += not same_lineage

    def renumber(self, least: int) -> None:
        """Give the model a version that no other of this stream's has had."""
        self.state.model.version = self.state.versions.next(least)

    def _has_model(self) -> bool:
        return bool(self.state.model.version) and not self.state.halted

    def _drafts(
        self, first: int, advice: np.ndarray, classes: int
    ) -> Iterator[tuple[int, Draft | None]]:
        """With how many rows each is for. There is none without a model."""
        if not isinstance(draft := self._try(first, advice, classes), Exception):
            yield len(advice), draft
            return
        # Row by row, so that where it fails does not depend on which rows came together.
        for at in range(len(advice)):
            while isinstance(
                draft := self._try(first + at, advice[at : at + 1], classes), Exception
            ):
                self._recover(draft, first + at)
            yield 1, draft

    def _try(self, first: int, advice: np.ndarray, classes: int) -> Draft | Exception | None:
        if not self._has_model() or not len(advice):
            return None
        stop = first + len(advice)
        values = self._features.rows(first - self._earlier(first), stop).values
        try:
            rows = range(stop - len(values), stop)
            return self.state.model.predict(self._steps, rows, values, advice, classes)
        except Exception as error:
            if not is_the_streams(error):
                raise
            return error

    def _earlier(self, row: int) -> int:
        """How many of the rows before this one the learner must be given with it."""
        return row % self.block_size if self._steps.learner.looks_back else 0

    def _train(self, rows: Examples, fake_label: float | None) -> None:
        model, versions, count = self.state.model, self.state.versions, len(rows)
        if model.version and self.kept_versions.is_due():
            self._keep()
        if self._steps.learner.sequential:
            between = self._features.rows(rows.rows.min(), rows.rows.max())
            gaps = between[~np.isin(between.rows, rows.rows)]
            rows = Examples.join([rows, gaps.with_labels(np.full(len(gaps), nan))])
        if (rows.rows[1:] < rows.rows[:-1]).any():
            rows = rows[rows.rows.argsort(kind="stable")]
        if fake_label is not None:
            model.fake_negatives.hide(self._features.slow_slots())
        if model.learn(self._steps, rows, self._features.moments(), self._features.state.arrivals):
            self.state.recent = RecentLabels()  # Their errors were those of the old level.
        model.fake_negatives.note(fake_label, count, model.learned)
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
        state.recent = RecentLabels()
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
