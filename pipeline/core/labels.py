"""Turns labels into numbers, discovering classes as they come."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from math import nan

from pipeline.core.features import HUGE
from pipeline.errors import DriftlineError, RejectedError
from pipeline.records import Label, is_missing
from pipeline.settings.model import ModelSettings

WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")
LONGEST_CLASS = 256
TRUTHS = {"true": "1", "false": "0"}


def class_name(label: Label) -> str:
    """1, 1.0, "1" and "1.0" are all the class "1"."""
    if isinstance(label, str):
        return whole[1] if (whole := WHOLE_NUMBER.fullmatch(label)) else label
    if not float(label).is_integer():
        raise RejectedError(
            f"The label {label} is not a class. To predict numbers, use --task regression."
        )
    return str(int(label))


def known_name(label: Label, known: Collection[str]) -> str:
    """A class as its stream first spelled it: true, TRUE and 1 are one, as are false and 0."""
    if (name := class_name(label)) in known:
        return name
    meaning = TRUTHS.get(name.lower(), name)
    return next((other for other in known if TRUTHS.get(other.lower(), other) == meaning), name)


def number(label: Label) -> float:
    try:
        value = float(label)
    except ValueError:
        value = nan
    if not abs(value) <= HUGE:
        raise RejectedError(
            f"Regression needs a number within ±{HUGE} as its label, not {label!r:.50}."
        )
    return value


@dataclass
class Classes:
    indices: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.spellings: dict[Label | None, int] = {}
        """The indices of labels just as they came, to save working them out again."""

    def index(self, label: Label, limit: int) -> int:
        name = known_name(label, self.indices)
        if name not in self.indices:
            if len(name) > LONGEST_CLASS:
                raise RejectedError(f"A class's name can have at most {LONGEST_CLASS} characters.")
            if len(self.indices) >= limit:
                raise RejectedError(
                    f"The label {name!r} would pass max_classes, {limit}. "
                    "To predict numbers, use --task regression."
                )
            self.indices[name] = len(self.indices)
        if len(self.spellings) < limit and len(str(label)) <= LONGEST_CLASS:
            self.spellings[label] = self.indices[name]
        return self.indices[name]

    def names(self) -> list[str]:
        return list(self.indices)


def default_label(settings: ModelSettings, classes: Classes) -> float | None:
    """The setting as a number or a class's index. It gets a class even past max_classes."""
    if (label := settings.default_label) is None or is_missing(label):
        return None
    try:
        if settings.task == "regression":
            return number(label)
        return classes.index(label, max(settings.max_classes, len(classes.indices) + 1))
    except RejectedError as reason:
        raise DriftlineError(f"default_label: {reason}") from None
