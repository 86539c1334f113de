"""The records of Driftline's topics. schemas/*.avsc has the same fields in the same order."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Value = float | str | None
Features = Mapping[str, Value]
Label = float | str
Kept = dict[str, Value]
"""Whole numbers are ints."""

REPORT = "report"
"""The command that asks a stream for the metrics of its unfinished window."""
RESET, ROLLBACK, FREEZE, RESUME = "reset", "rollback", "freeze", "resume"
LIST, EXPORT, UPLOAD, IMPORT, TEMPLATE = "list", "export", "upload", "import", "template"
DELETE, PRUNE, ROLLBACK_ONCE, ACKNOWLEDGE = "delete", "prune", "rollback-once", "acknowledge"
"""The last two lines' commands need a worker: see pipeline/worker/commands.py."""

CONCEPT_ALARM = "concept"
"""The kind of an alarm about labels that no longer follow the rule that was learned."""
MODEL_ALARM = "model"
"""The kind of an alarm about a model that healed, halted or cannot be loaded."""
DATA_ALARM = "data"
"""The kind of an alarm about records that were lost, or that do not fit the settings."""
SILENT_ALARM, STUCK_ALARM = "silent", "stuck"
"""The kinds of an alarm about series that send no values, or the same one."""

SETTLED_ROWS = 500
"""A stream describes its columns after this many rows, even if nothing has changed."""

CONFIDENCE_BINS = 15
"""The length of each list in `Metrics.calibration`."""

SCORE_BOUNDS = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99, 1)


def is_missing(value: object) -> bool:
    return value is None or value == "" or value != value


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
class Reason:
    """One of the user's columns, and how it moved a prediction."""

    column: str
    value: Value
    effect: float
    text: str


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
    time: int | None = None
    flagged: bool | None = None
    reasons: list[Reason] = field(default_factory=list)
    kept: Kept = field(default_factory=dict)
    series: str | None = None
    forecast_time: int | None = None
    """The time that a forecast is for, in milliseconds since 1970."""


@dataclass(kw_only=True)
class _FirstMeasures:
    """Those with which both `Measures` and `Metrics` begin."""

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
class Measures(_FirstMeasures):
    """How some predictions did. A measure that does not apply is null."""

    seasonal_mae: float | None = None


@dataclass
class Column:
    """What a stream makes of one of its columns."""

    name: str
    kind: str
    use: str
    read_as: str | None = None
    trouble: str | None = None
    remark: str | None = None


@dataclass(kw_only=True)
class Early:
    """What is known before the labels are in. The first six are of the window's own records."""

    predicted: int = 0
    scores: list[int] = field(default_factory=list)
    """How many of those rows had a score between each two of SCORE_BOUNDS."""
    mean_score: float | None = None
    flagged_share: float | None = None
    estimated_accuracy: float | None = None
    labels: int = 0
    delay_days: list[float] = field(default_factory=list)
    delay_rows: list[float] = field(default_factory=list)
    """These two are the median and the 90th percentile."""
    provisional_precision: float | None = None
    provisional_recall: float | None = None


@dataclass(kw_only=True)
class Metrics(_FirstMeasures):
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
    columns: list[Column] = field(default_factory=list)
    """All of the stream's columns, whenever what is known of them has changed. Else empty."""
    respelt_labels: dict[str, str] = field(default_factory=dict)
    """With `columns`: labels that differed from a class in case or padding, with that class."""
    repeated: int = 0
    wrong_times: int = 0
    seasonal_mae: float | None = None
    flagged: int = 0
    """Rows so far, with or without labels."""
    curve: dict[str, list[float]] = field(default_factory=dict)
    """Precision and recall so far, over all thresholds. See monitoring/curve.py."""
    importance: dict[str, float] = field(default_factory=dict)
    """Each column's mean absolute effect, largest first, whenever it is measured. Else empty."""
    early: Early = field(default_factory=Early)
    stalled: str | None = None
    """Why the stream does not learn, for as long as it should and does not."""
    time: int | None = None
    """The event time of the stream's latest row, in milliseconds since 1970."""


@dataclass
class Alarm:
    stream: str
    row: int
    kind: str
    features: list[str]
    message: str
    series: list[str] = field(default_factory=list)
