"""What a stream gives for a batch of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from driftline.batch import NO_TIME
from driftline.records import Alarm, Kept, Metrics, Prediction, Reason


class PredictionBatch(NamedTuple):
    """One model's predictions of consecutive rows, as columns."""

    stream: str
    first_row: int
    ids: list[str | None]
    issued: np.ndarray
    """[rows, each class's probability], or [rows, a number and its two bounds], or [rows, 0] if
    there is no model."""
    classes: list[str]
    """Empty unless `issued` holds probabilities."""
    model_version: int
    times: np.ndarray | None = None
    """int64, with NO_TIME for none."""
    flagged: np.ndarray | None = None
    reasons: dict[int, list[Reason]] | None = None
    """Of the rows that were explained, by their places in the batch."""
    kept: list[Kept] | None = None
    series: list[str] | None = None
    forecast_times: np.ndarray | None = None
    """Like `times`. A row of `issued` is NaN if its series has had no value."""
    positive: int = -1
    """The index of the class that rows are flagged for, if there is one."""

    def flags(self) -> np.ndarray | None:
        """As `Examples.flags`."""
        if self.flagged is None:
            return None
        return np.where(self.flagged, self.positive, -1).astype(np.float32)[:, None]

    def records(self, kind: Callable[..., Any] = Prediction) -> Iterator[Any]:
        """`kind` takes the fields of a `Prediction`."""
        count, classes = len(self.ids), self.classes
        values: Any = repeat(None)
        chances: Any = repeat(())
        bounds: Any = repeat(None), repeat(None)
        if classes:
            values = map(classes.__getitem__, self.issued.argmax(1).tolist())
            chances = self.issued.tolist()
        elif self.issued.size:
            values, *bounds = _or_none(self.issued.T, np.isnan(self.issued.T))
        by_class = map(dict, map(zip, repeat(classes), chances))
        rows = range(self.first_row, self.first_row + count)
        fields = rows, self.ids, values, by_class, repeat(self.model_version), *bounds
        times, later = (
            repeat(None) if times is None else _or_none(times, times == NO_TIME)
            for times in (self.times, self.forecast_times)
        )
        flagged = repeat(None) if self.flagged is None else self.flagged.tolist()
        reasons = map((self.reasons or {}).get, range(count), map(list, repeat(())))
        kept: Any = self.kept or map(dict, repeat(()))
        added = times, flagged, reasons, kept, self.series or repeat(None), later
        return map(kind, repeat(self.stream), *fields, *added)


def _or_none(values: np.ndarray, is_absent: np.ndarray) -> Any:
    return (np.where(is_absent, np.array(None), values) if is_absent.any() else values).tolist()


class Predictions(Sequence[Prediction]):
    """Holds batches, and reads as a list of their records, which it makes only when asked."""

    def __init__(self) -> None:
        self.batches: list[PredictionBatch] = []

    def add_times(self, start: int, times: np.ndarray) -> None:
        """Of all the rows in the batches from `start` on: floats, with NaN for none."""
        if not np.isnan(times).all():
            self._add(start, "times", np.where(np.isnan(times), NO_TIME, times).astype(np.int64))

    def add_kept(self, kept: list[Kept]) -> None:
        self._add(0, "kept", kept)

    def _add(self, start: int, name: str, column: Any) -> None:
        done = 0
        for at, batch in enumerate(self.batches[start:], start):
            rows = slice(done, done := done + len(batch.ids))
            self.batches[at] = batch._replace(**{name: column[rows]})

    def __len__(self) -> int:
        return sum(len(batch.ids) for batch in self.batches)

    def __iter__(self) -> Iterator[Prediction]:
        return chain.from_iterable(batch.records() for batch in self.batches)

    def __getitem__(self, at: Any) -> Any:
        return list(self)[at]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


class Outcomes(NamedTuple):
    """Forecasts of numbers, with the values that came. They go to no topic."""

    series: list[str]
    times: np.ndarray
    """When each value came, in seconds since 1970, or NaN."""
    rows: np.ndarray
    """The row at which each forecast was made."""
    labels: np.ndarray
    issued: np.ndarray
    baselines: np.ndarray


@dataclass
class Output:
    predictions: Predictions = field(default_factory=Predictions)
    metrics: list[Metrics] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)
    rejected: list[tuple[int, str]] = field(default_factory=list)
    """The position in the batch of each row that was refused, and the reason."""
    outcomes: list[Outcomes] = field(default_factory=list, compare=False)

    def extend(self, later: "Output") -> None:
        """Add the records of a later batch. Refusals, whose positions would not hold, stay out."""
        self.predictions.batches += later.predictions.batches
        self.metrics += later.metrics
        self.alarms += later.alarms
        self.outcomes += later.outcomes
