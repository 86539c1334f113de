"""A stream's stages in order: values, features, predicting, the join, training, monitoring."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from driftline.batch import RowBatch
from driftline.cells import Cells
from driftline.decisions.effects import Evidence
from driftline.decisions.stage import Decider
from driftline.examples import BLOCK, NO_EXAMPLES, NO_LESSONS, Examples, Lessons, widen
from driftline.features.encoding import EncodedRows
from driftline.features.stage import FeatureStage
from driftline.labels.classes import LabelEncoder
from driftline.labels.join import LabelJoin
from driftline.labels.records import LabelSource
from driftline.monitoring.stage import Monitor
from driftline.output import Outcomes, Output, PredictionBatch, Predictions
from driftline.reading.kept import split_kept
from driftline.reading.kinds import CATEGORICAL
from driftline.reading.stage import REVIEW_ROWS, ValueStage
from driftline.records import (
    DATA_ALARM,
    MODEL_ALARM,
    Kept,
    Label,
    Row,
)
from driftline.series.forecasts import Forecasts
from driftline.series.reading import with_present_values, without_series
from driftline.series.stage import SeriesStage
from driftline.state.stream_state import (
    KeptKnowledge,
    StreamState,
)
from driftline.storage import snapshot
from driftline.training.stage import Issued, Trainer
from driftline.training.steps import Steps

MOST_LESSONS = 10_000
"""At a time, since millions of rows can expire at once. No window is larger."""
Source = tuple[Cells, list[int]]
"""Cells, and the indices of a step's arrivals in them."""


class Stages:
    def __init__(
        self, name: str, steps: Steps, store: snapshot.ChunkStore, state: StreamState
    ) -> None:
        self.name, self.steps, self.settings, self.store = name, steps, steps.settings, store
        self._predictions = Predictions()
        self._outcomes: list[Outcomes] = []
        self._unseen = 0
        """1 while a row is taken whose own label has brought the newest class."""
        self._attach(state)

    @property
    def arrivals(self) -> int:
        return self.state.features.arrivals

    def score(self, rows: Iterable[Row]) -> Predictions:
        """Predict each row as if it were the next. It changes nothing, and raises if it fails."""
        (batch, kept), predictions = self._read(rows), Predictions()
        cells = self._values.look(without_series(batch.features, self.settings), self.arrivals)
        encoded, forecasts = self._features.encode_known(cells), None
        if self._series:
            forecasts = self._series.look(batch, encoded)
        values, advice = self._features.look(encoded)
        votes, classes = self._advice(advice.votes, forecasts), self._known_classes()
        issued = self._trainer.score(values, votes, classes)
        made = self._batch(self.arrivals, batch.ids.tolist(), issued, forecasts)
        times = self.state.screening.clock.look(batch.times, self.settings.wait_days)
        evidence = Evidence(
            cells, [*range(len(cells))], values, votes, advice.credits, forecasts, classes
        )
        predictions.batches.append(self._decider.decide(made, evidence, record=False))
        predictions.add_times(0, times)
        if kept:
            predictions.add_kept(kept)
        return predictions

    def _read(self, rows: Iterable[Row]) -> tuple[RowBatch, list[Kept] | None]:
        """The rows as the stages may see them, and what each keeps for its prediction."""
        batch = RowBatch.of(rows)
        features, kept = split_kept(batch.features, self.settings.keep)
        batch = batch if features is batch.features else replace(batch, features=features)
        return with_present_values(batch, self.settings) if self._series else batch, kept

    def _attach(self, state: StreamState) -> None:
        settings, steps, store, learner = self.settings, self.steps, self.store, self.steps.learner
        self.state = state
        self._values = ValueStage(state.values, settings)
        self._features = FeatureStage(state.features, learner, settings, self._told)
        self._encoder = LabelEncoder(state.classes, settings)
        self._join = LabelJoin(state.join, store, settings, learner.views)
        self._join.set_default(self._encoder.default())
        self._series = None
        if settings.horizon:
            self._series = SeriesStage(state.series, state.features, learner.views, settings)
        self._labels: LabelSource = self._series or self._join
        self._monitor = Monitor(
            state.monitoring,
            self.name,
            state.features,
            self._join,
            lambda: state.values.understood(),
            settings,
        )
        alarm = partial(self._monitor.alarm, kind=MODEL_ALARM)
        self._trainer = Trainer(
            state.training, steps, store, self._features, KeptKnowledge(state, steps), alarm
        )
        self._decider = Decider(state.decisions, steps, self._features, self._trainer)

    def _take_with_new_class(self, batch: RowBatch, label: Label) -> None:
        """One row or late label. A row's prediction must not give away that its class exists."""
        encoded, self._unseen = self._encoder.add(label), 1
        self._take(batch, [encoded])
        self._unseen = 0

    def _told(self, column: str) -> str:
        return self._values.told(column)

    def _take(self, batch: RowBatch, labels: list[float]) -> None:
        """Rows and late labels that are all accepted, and bring no new class."""
        places = batch.has_features.nonzero()[0]
        ends = places[-(self.arrivals + 1) % REVIEW_ROWS :: REVIEW_ROWS] + 1
        start = 0
        for end in ends.tolist():
            self._take_part(batch[start:end], labels[start:end])
            self._review()
            start = end
        if start < len(batch):
            self._take_part(batch[start:] if start else batch, labels[start:])

    def _review(self) -> None:
        """At each multiple of REVIEW_ROWS, where every stage has seen the same rows."""
        self._values.review()
        if self._series and (trouble := self._series.review()):
            self._monitor.alarm(self.arrivals, trouble, DATA_ALARM)
        if self.arrivals == REVIEW_ROWS:
            for setting, name in self._values.unmatched():
                if setting != CATEGORICAL or not self.state.classes.is_exact:  # It is the label.
                    message = (
                        f"The setting {setting} lists {name!r:.100}, but no feature of that name "
                        f"has had a value in the stream's first {REVIEW_ROWS:,} rows."
                    )
                    self._monitor.alarm(self.arrivals, message, DATA_ALARM)

    def _take_part(self, batch: RowBatch, labels: list[float]) -> None:
        cells = self._values.read(without_series(batch.features, self.settings), self.arrivals)
        is_arrival, encoded = batch.has_features, np.array(labels)
        screened = self.state.screening.screen(batch, labels, self.settings)
        made = len(self._predictions.batches)
        outputs = (
            1 if self.settings.task == "regression" else max(len(self.state.classes.indices), 2)
        )
        if self._series:
            self._series.read(batch, encoded)
        for start, values, left_out in self._features.encode(cells, is_arrival, outputs):
            if left_out is not None:
                self._say_left_out(left_out)
            end, done = start + len(values), 0
            values.is_repeat[:] = screened.is_repeat[start:end]
            indices = is_arrival[start:end].nonzero()[0]
            places, values = (indices + start).tolist(), values[indices]
            known, ids = encoded[start:end][indices], batch.ids[start:end][indices].tolist()
            if self._series:
                self._series.offer(start, values)
            while start < end:
                # A step ends with the row that closes a block, or the label that fills a window.
                size = self._trainer.block_size
                last = done + min(BLOCK - self.arrivals % BLOCK, size - self.arrivals % size) - 1
                stop = places[last] + 1 if last < len(places) else end
                wants = self._wanted(), min(self._monitor.room(), self._monitor.room_for_labels())
                first, start = start, self._labels.scan(screened.records, start, stop, *wants)
                self._monitor.note_wrong_times(int(screened.wrong[start - 1]))
                now = slice(done, done := bisect_left(places, start))
                if done > now.start:
                    self._monitor.note_time(screened.times[places[done - 1]])
                self._monitor.quality.count(cells, first, start, done - now.start)
                # Copies, since the few rows that are kept must not keep the whole batch alive.
                self._step(values[now], known[now].copy(), ids[now], (cells, places[now]))
        self._predictions.add_times(made, screened.times[is_arrival])

    def _step(
        self, values: EncodedRows, labels: np.ndarray, ids: list[str | None], source: Source
    ) -> None:
        """The stages in order, for the arrivals and the labels that were just scanned."""
        lessons = self._labels.lessons(self._wanted())
        arrivals = self._predict(values, labels, ids, lessons, source)
        if self._series and ids:
            self._monitor.follow_series(self.state.series.store, self._series.forecasts, labels)
        self._labels.keep(arrivals)
        ends_block = bool(ids) and self.arrivals % BLOCK == 0
        block = self._features.close_block() if ends_block else None
        if ends_block and self._series:
            self._series.close_block()
        while len(lessons.labels):
            taught = labelled = lessons.rows(arrivals)
            if self._series:
                taught, labelled = self._series.in_both_terms(labelled)
                self._outcomes += self._series.outcomes(labelled)
            self._trainer.collect(taught, self._join.fake_label())
            self._monitor.early.add_lessons(labelled)
            if not self._matures():
                self._score(labelled)
            if len((lessons := self._labels.lessons(self._wanted())).labels):
                arrivals = self._predict(values[:0], labels[:0], [], lessons, source)
        while len((matured := self._join.matured(max(self._monitor.room(), 1))).labels):
            self._monitor.early.add_lessons(labelled := matured.rows(NO_EXAMPLES), has_matured=True)
            self._score(labelled)
        if ends_block or self._monitor.room_for_labels() <= 0:
            self._report(block)

    def _matures(self) -> bool:
        """Whether rows are scored when they expire, and not as they are learned."""
        return self._join.default is not None and not self.settings.horizon

    def _score(self, labelled: Examples) -> None:
        self._monitor.collect(labelled)
        if self._monitor.room() <= 0:
            self._report(None)

    def _wanted(self) -> int:
        """How many more labels can be taken before something must be done with them."""
        room = MOST_LESSONS if self._matures() else self._monitor.room()
        return int(max(min(self._trainer.wanted(), room), 1))

    def _predict(
        self,
        values: EncodedRows,
        labels: np.ndarray,
        ids: list[str | None],
        lessons: Lessons,
        source: Source,
    ) -> Examples:
        """Predict each row by the labels that came before it. There may be labels and no rows."""
        baselines = self._trainer.baselines(len(ids), lessons)
        if forecasts := self._series.forecasts if self._series and ids else None:
            baselines = forecasts.baselines(baselines)
        training, standard = self.state.training, lessons
        if self.settings.task == "regression":
            standard = lessons._replace(
                labels=training.model.label_scale.standardise(lessons.labels)
            )
        arrivals, advice = self._features.record(
            values, labels, baselines, standard, training.frozen
        )
        if self._join.fake_label() is not None:  # Fake labels say nothing of the next row.
            lessons = NO_LESSONS
        parts, first = [], self.arrivals - len(ids)
        votes, classes = self._advice(advice.votes, forecasts), self._known_classes()
        evidence = Evidence(*source, arrivals.values, votes, advice.credits, forecasts, classes)
        for issued in self._trainer.predict(arrivals, votes, classes, lessons):
            part, arrivals = arrivals.split(count := len(issued.outputs))
            own, evidence = evidence.split(count)
            made = self._batch(first, ids[:count], issued, own.forecasts)
            made = self._decider.decide(made, own, record=True)
            if count:
                self._predictions.batches.append(made)
                self._monitor.early.add_predictions(made)
            parts.append(part.with_issued(made.issued, issued.votes, made.flags()))
            first, ids = first + count, ids[count:]
        return Examples.join(parts)

    def _known_classes(self) -> int:
        return len(self.state.classes.indices) - self._unseen

    def _advice(self, advice: np.ndarray, forecasts: Forecasts | None) -> np.ndarray:
        """In a forecast of numbers, the naive forecasts advise the last stack too."""
        if forecasts is None or self.settings.task != "regression":
            return advice
        opinions = self.state.training.model.label_scale.standardise(forecasts.opinions())
        return np.concatenate([widen(advice, 1), opinions[..., None]], 1, dtype=np.float32)

    def _batch(
        self, first: int, ids: list[str | None], issued: Issued, forecasts: Forecasts | None
    ) -> PredictionBatch:
        classes = self.state.classes.names()[: issued.outputs.shape[1]]
        batch = PredictionBatch(self.name, first, ids, issued.outputs, classes, issued.version)
        return forecasts.issue(batch, bool(self.state.training.halted)) if forecasts else batch

    def _report(self, block: np.ndarray | None, is_asked: bool = False) -> None:
        gauges, state = self._trainer.gauges(), self.state
        facts = state.join.counts() | {"model_version": state.training.model.version}
        facts, positive = facts | self._decider.facts(), state.decisions.flagging.positive
        learns = not (state.training.frozen or state.training.halted)
        self._monitor.end_window(block, state.classes, positive, gauges, is_asked, learns, **facts)

    def _report_unfinished(self) -> None:
        if self._monitor.has_news():
            self._report(None, is_asked=True)

    def _output(self, rejected: list[tuple[int, str]]) -> Output:
        predictions, self._predictions = self._predictions, Predictions()
        outcomes, self._outcomes = self._outcomes, []
        return Output(predictions, *self._monitor.take(), rejected, outcomes)

    def _say_left_out(self, column: str) -> None:
        message = (
            f"The stream has no room for the column {column!r:.100}, and goes on without it and "
            f"any further ones. Raise max_columns ({self.settings.max_columns}), or ignore "
            "the fields that filled it and reset its model."
        )
        self._monitor.quality.note_full()
        self._monitor.alarm(self.arrivals, message, DATA_ALARM)
