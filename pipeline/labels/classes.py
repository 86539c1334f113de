"""Turns labels into numbers, discovering classes as they come."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from math import nan

from driftline.errors import DriftlineError, RejectedError
from driftline.features.columns import HUGE
from driftline.records import Label, is_missing
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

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
    indices: dict[str, int] = stored("indices", dict)

    def names(self) -> list[str]:
        return list(self.indices)

    def include(self, others: "Classes") -> None:
        for name in others.indices:
            self.indices.setdefault(name, len(self.indices))


class LabelEncoder:
    """Gives a label as its class's index or as a number, and NaN if it is missing."""

    def __init__(self, classes: Classes, settings: ModelSettings) -> None:
        self._classes, self._settings = classes, settings
        self._spellings: dict[Label | None, float] = {}
        """The indices of labels just as they came, to save working them out again."""

    def encode(self, label: Label | None) -> float | None:
        """None for a new class, which `add` would accept. It changes no class."""
        if (index := self._spellings.get(label)) is not None:
            return index
        if label is None or is_missing(label):
            return nan
        if self._settings.task == "regression":
            return number(label)
        indices, limit = self._classes.indices, self._settings.max_classes
        if (name := _checked(known_name(label, indices))) not in indices:
            if len(indices) < limit:
                return None
            raise RejectedError(
                f"The label {name!r} would pass max_classes, {limit}. "
                "To predict numbers, use --task regression."
            )
        if len(self._spellings) < limit and len(str(label)) <= LONGEST_CLASS:
            self._spellings[label] = float(indices[name])
        return float(indices[name])

    def add(self, label: Label) -> float:
        """The index of a class, which is added if it is new."""
        indices = self._classes.indices
        return float(indices.setdefault(_checked(known_name(label, indices)), len(indices)))

    def default(self) -> float | None:
        """The setting default_label. It gets a class even past max_classes."""
        if (label := self._settings.default_label) is None or is_missing(label):
            return None
        try:
            return number(label) if self._settings.task == "regression" else self.add(label)
        except RejectedError as reason:
            raise DriftlineError(f"default_label: {reason}") from None

    def adopt(self, classes: Classes) -> None:
        self._classes.indices, self._spellings = classes.indices, {}


def _checked(name: str) -> str:
    if len(name) > LONGEST_CLASS:
        raise RejectedError(f"A class's name can have at most {LONGEST_CLASS} characters.")
    return name
