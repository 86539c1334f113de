"""Decides which column is the label, the id and the stream's name, and which are features."""

import re
import shlex
from collections.abc import Iterable
from difflib import get_close_matches

from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.producers.table import LABEL_NAMES, Roles
from driftline.reading.forms import measure
from driftline.reading.kinds import CATEGORICAL, told_kind, told_names
from driftline.reading.words import MISSING_NUMBER, PADDING
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

CLASS_LIKE = re.compile(r"^0\d+$|^\d{16,}$|\d ?[a-df-zA-DF-Z]")
"""A code, or a number with a unit, as in 1.5 stars."""
MOST_NUMBERED_CLASSES = 100


def assign_roles(columns: list[str], reading: SourceSettings, model: ModelSettings) -> Roles:
    id_ = _find(reading.id, columns, "--id") if reading.id else None
    stream_by = _find(reading.stream_by, columns, "--stream-by") if reading.stream_by else None
    time = _find(reading.event_time, columns, "--event-time") if reading.event_time else None
    series = _series(model, columns, [id_, stream_by, *reading.ignore])
    unwanted = {
        column for name in reading.ignore for column in _with_nested(name, columns, "--ignore")
    }
    ignored = sorted(unwanted - {id_, stream_by, time})
    outermost_first = sorted(told_names(model), key=lambda told: len(told[1]))
    told = {c: kind for kind, name in outermost_first for c in _with_nested(name, columns, kind)}
    categorical = [column for column, kind in told.items() if kind == CATEGORICAL]
    free = [column for column in columns if column not in {id_, stream_by, series, *unwanted}]
    targets = [column for column in free if column != time]
    if reading.labels and not _matching(model.label or "", columns):
        label = ""
    else:
        label = _find(model.label, columns, "--label") if model.label else _default_label(targets)
    if label and label not in targets:
        raise DriftlineError(
            f"The label {label!r} cannot also be given to --id, --stream-by, --series, "
            "--event-time or --ignore."
        )
    features = [column for column in free if column != label]
    if not features and not model.horizon:
        raise DriftlineError(
            f"There is no column to learn from beside the label {label!r:.80}. "
            "To forecast it from its own past, use --horizon 1. "
            "If that is several columns, name their separator, as in --set 'separator=;'."
        )
    if len(features) > model.max_columns:
        raise DriftlineError(
            f"There are {len(features):,} features, and max_columns is {model.max_columns:,}. "
            f"Raise it, as in --set max_columns={len(features) + 1}."
        )
    classifying = model.task == "classification"
    kept = tuple(c for name in model.keep for c in _with_nested(name, columns, "--keep"))
    return Roles(
        label, classifying, id_, stream_by, ignored, categorical, features, told, time, kept
    )


def _series(model: ModelSettings, columns: list[str], taken: list[str | None]) -> str | None:
    """Streams look for this column themselves, so its letter case must be right."""
    if not model.series:
        return None
    if (found := _find(model.series, columns, "--series")) != model.series:
        raise DriftlineError(f"--series: there is no {model.series!r}. Did you mean {found!r}?")
    if found in taken:
        raise DriftlineError(
            f"--series {found} cannot also be given to --id, --stream-by or --ignore."
        )
    return found


def label_file_roles(columns: list[str], reading: SourceSettings, model: ModelSettings) -> Roles:
    """Of the file that `--labels` names. The settings name that file's columns here."""
    named = {
        "labels_id": reading.id,
        "labels_field": model.label,
        "labels_time": reading.event_time,
        "stream_by": reading.stream_by,
    }
    id_, label, time, stream_by = found = [
        name and _find(name, columns, f"--labels, for {setting}") for setting, name in named.items()
    ]
    ignored = [c for c in columns if not any(f"{name}.".startswith(f"{c}.") for name in found)]
    exact = [label] if label and told_kind(label, told_names(model)) == CATEGORICAL else []
    classifying = model.task == "classification"
    return Roles(label or "", classifying, id_, stream_by, ignored, exact, [], time=time)


def check_labels(sample: Cells, roles: Roles) -> None:
    """Refuse a label column that does not suit the task."""
    labels = [v.strip(PADDING) if isinstance(v, str) else v for v in sample.column(roles.label)]
    labels = [label for label in labels if str(label).lower() not in MISSING_NUMBER]
    numbers = [measure(label) if isinstance(label, str) else label for label in labels]
    words = [label for label, number in zip(labels, numbers, strict=True) if number is None]
    if len(words) > len(labels) / 2:
        if not roles.classifying:
            raise DriftlineError(
                f"--task regression needs numbers, but the label {roles.label!r} holds text such "
                f"as {words[0]!r:.50}. Leave out --task, or name another column with --label."
            )
    elif roles.classifying and roles.label not in roles.categorical:
        pairs = zip(labels, numbers, strict=True)
        amounts = [n for label, n in pairs if n is not None and not CLASS_LIKE.search(str(label))]
        _refuse_amounts(amounts, len(labels), roles.label)


def _refuse_amounts(numbers: list[float], rows: int, column: str) -> None:
    distinct = len(set(numbers))
    if fractions := [number for number in numbers if not number.is_integer()]:
        evidence = f"fractions such as {fractions[0]}"
    elif distinct > min(MOST_NUMBERED_CLASSES, max(20, rows / 2)):
        evidence = f"{distinct} different numbers in {rows:,} rows"
    else:
        return
    raise DriftlineError(
        f"The label {column!r} holds {evidence}. To predict numbers, use --task regression. "
        "To predict another column, use --label. If these numbers do name classes, add "
        f"--set {_as_names(column)}."
    )


def _as_names(column: str) -> str:
    return shlex.quote(f"categorical={column}")


def _matching(name: str, columns: list[str]) -> list[str]:
    """The column of this name, or else those that differ from it only in letter case."""
    if name in columns:
        return [name]
    return [column for column in columns if column.casefold() == name.strip().casefold()]


def _find(name: str, columns: list[str], option: str) -> str:
    if len(found := _matching(name, columns)) == 1:
        return found[0]
    close = found or get_close_matches(name, columns, 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {_listed(columns)}."
    raise DriftlineError(f"{option}: there is no column {name!r}. {hint}")


def _with_nested(name: str, columns: list[str], option: str) -> list[str]:
    nested = [column for column in columns if column.startswith(name + ".")]
    return [name, *nested] if nested else [_find(name, columns, option)]


def _default_label(columns: list[str]) -> str:
    named = [column for column in columns if column.casefold() in LABEL_NAMES]
    if len(named) > 1:
        raise DriftlineError(f"Any of {_listed(named)} could be the label. Choose with --label.")
    if not columns:
        raise DriftlineError("--id, --stream-by and --ignore leave no column to be the label.")
    return (named or columns)[-1]


def _listed(columns: Iterable[str], most: int = 30) -> str:
    names = [f"{column!r:.60}" for column in columns]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
