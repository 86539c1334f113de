"""The records of Driftline's topics. schemas/*.avsc has the same fields in the same order."""

from collections.abc import Callable, ItemsView, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

Value = float | str | None
Features = Mapping[str, Value]
Label = float | str

REPORT = "report"
"""The command that asks a stream for the metrics of its unfinished window."""
RESET, ROLLBACK, FREEZE, RESUME = "reset", "rollback", "freeze", "resume"
LIST, EXPORT, UPLOAD, IMPORT, TEMPLATE = "list", "export", "upload", "import", "template"
DELETE, PRUNE, ROLLBACK_ONCE, ACKNOWLEDGE = "delete", "prune", "rollback-once", "acknowledge"
"""The last two lines' commands need a worker: see pipeline/worker/commands.py."""

MODEL_ALARM = "model"
"""The kind of an alarm about a model that healed, halted or cannot be loaded."""
DATA_ALARM = "data"
"""The kind of an alarm about records that were lost, or that do not fit the settings."""

CONFIDENCE_BINS = 15
"""The length of each list in `Metrics.calibration`."""


def is_missing(value: object) -> bool:
    return value is None or value == "" or value != value


class Numbers(Features):
    """Features that are all numbers, as the float64s in which they were read and will be used."""

    __slots__ = ("names", "packed")

    def __init__(self, names: tuple[str, ...], packed: bytes) -> None:
        self.names, self.packed = names, packed

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, name: str) -> float:
        if name not in self.names:
            raise KeyError(name)
        return memoryview(self.packed).cast("d")[self.names.index(name)]

    def items(self) -> ItemsView[str, float]:
        return dict(zip(self.names, memoryview(self.packed).cast("d"), strict=True)).items()

    def __repr__(self) -> str:
        return repr(dict(self.items()))


@dataclass
class Row:
    """A row to predict, a late label for `id` (no features), or a command."""

    id: str | None = None
    features: Features | None = None
    label: Label | None = None
    time: int | None = None
    """Event time, in milliseconds since 1970."""
    command: str | None = None
    """Its arguments are in `features`. With an `id`, a worker replies to it."""


@dataclass
class Prediction:
    stream: str
    row: int
    id: str | None
    prediction: Label | None
    probabilities: dict[str, float]
    model_version: int
    lower: float | None = None
    upper: float | None = None


class Predictions(NamedTuple):
    """One model's predictions of consecutive rows, by field. They are quicker to write so."""

    stream: str
    rows: range
    ids: list[str | None]
    values: list[Any]
    probabilities: dict[str, list[float]]
    model_version: int
    bounds: list[list[float]]
    """The lower ones and the upper, or neither."""

    def records(self, kind: Callable[..., Any] = Prediction) -> list[Any]:
        """`kind` takes the fields of a `Prediction`."""
        chances: Any = repeat(())
        if self.probabilities:
            chances = zip(*self.probabilities.values(), strict=True)
        by_class = map(dict, map(zip, repeat(tuple(self.probabilities)), chances))
        fields = self.rows, self.ids, self.values, by_class, repeat(self.model_version)
        return list(map(kind, repeat(self.stream), *fields, *self.bounds))


@dataclass(kw_only=True)
class Measures:
    """How some predictions did. A measure that does not apply is null."""

    scored: int = 0
    accuracy: float | None = None
    majority_accuracy: float | None = None
    last_label_accuracy: float | None = None
    balanced_accuracy: float | None = None
    log_loss: float | None = None
    calibration_error: float | None = None
    positive: str | None = None
    pr_auc: float | None = None
    precision: float | None = None
    recall: float | None = None
    mae: float | None = None
    rmse: float | None = None
    r2: float | None = None
    coverage: float | None = None
    mean_mae: float | None = None
    last_label_mae: float | None = None


@dataclass(kw_only=True)
class Metrics(Measures):
    """The measures of the labels that came since the stream's last record, and of all so far."""

    stream: str
    row: int
    model_version: int
    so_far: Measures
    waiting: int
    expired: int
    unmatched_labels: int
    learner: dict[str, float]
    confusion: dict[str, dict[str, int]]
    """The window's rows, by label and then by prediction."""
    calibration: dict[str, list[float]]
    """The window's `rows`, summed `confidence` and `right` ones, in 15 even bins of confidence."""
    error_quantiles: list[float]
    """Of the window's predictions less their labels, at 5, 25, 50, 75 and 95%."""


@dataclass
class Alarm:
    stream: str
    row: int
    kind: str
    features: list[str]
    message: str


@dataclass
class Output:
    """All that one stream made of some rows."""

    predictions: list[Prediction] = field(default_factory=list)
    blocks: list[Predictions] = field(default_factory=list)
    """In place of `predictions`, from a stream that gives them in blocks."""
    metrics: list[Metrics] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)
    rejected: list[tuple[int, str]] = field(default_factory=list)
    """The position among those rows of each one that was refused, and the reason."""
