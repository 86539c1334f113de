"""Turns labels into numbers, discovering classes as they come."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from math import nan

from driftline.errors import DriftlineError, RejectedError
from driftline.features.columns import HUGE
from driftline.reading.forms import measure
from driftline.reading.kinds import CATEGORICAL, MARKS, told_kind, told_names
from driftline.reading.words import MISSING, MISSING_NUMBER, PADDING, spelling_key
from driftline.records import Label, is_missing
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

WHOLE_NUMBER = re.compile(r"\+(\d+)(?:\.0*)?|(-?\d+)\.0*")
TWO_CAPITALS = re.compile("[A-Z]{2}")
LONGEST_CLASS = 256
MOST_RESPELT = 50
TRUTHS = {"true": "1", "false": "0"}
EXACT = MARKS[CATEGORICAL]
"""A label that starts with this is spelt just as its class is."""


def class_name(label: Label) -> str:
    """1, 1.0, "1" and " 1.0" are all the class "1"."""
    if isinstance(label, str):
        name = label.removeprefix(EXACT).strip(PADDING)
        return whole[1] or whole[2] if (whole := WHOLE_NUMBER.fullmatch(name)) else name
    if not float(label).is_integer():
        raise RejectedError(
            f"The label {label} is not a class. To predict numbers, use --task regression."
        )
    return str(int(label))


def known_name(label: Label, known: Collection[str], is_exact: bool = False) -> str:
    """A class as its stream first spelled it: Yes and yes are one, as are true and 1."""
    if isinstance(label, str):
        if label in known:
            return label
        is_exact = is_exact or label.startswith(EXACT)
    if (name := class_name(label)) in known:
        return name

    def meaning(spelling: str) -> str:
        return TRUTHS.get(key := spelling_key(spelling), spelling if is_exact else key)

    sought = meaning(name)
    return next((other for other in known if meaning(other) == sought), name)


def number(label: Label) -> float:
    """NaN for a missing one, such as "N/A"."""
    if isinstance(label, str):
        if (text := label.removeprefix(EXACT).strip(PADDING)).lower() in MISSING_NUMBER:
            return nan
        value = measure(text)
    else:
        value = float(label)
    if value is None or not abs(value) <= HUGE:
        raise RejectedError(
            f"Regression needs a number within ±{HUGE} as its label, not {label!r:.50}."
        )
    return value


def means_no_class(label: Label, known: Collection[str]) -> bool:
    """Whether it is a missing value, such as "N/A". Among two-letter codes, NA is a class."""
    if not isinstance(label, str) or label in known:
        return False
    if label == "NA" and len(known) > 1 and all(map(TWO_CAPITALS.fullmatch, known)):
        return False
    return label.strip(PADDING).lower() in MISSING


@dataclass
class Classes:
    indices: dict[str, int] = stored("indices", dict)
    respelt: dict[str, str] = stored("respelt", dict)
    """The first labels that differed from their class in case or padding, each with that class."""
    is_exact: bool = stored("is_exact", False)
    """Whether a source has said that its labels are spelt exactly."""

    def names(self) -> list[str]:
        return list(self.indices)

    def include(self, others: "Classes") -> None:
        for name in others.indices:
            self.indices.setdefault(name, len(self.indices))


class LabelEncoder:
    """Gives a label as its class's index or as a number, and NaN if it is missing."""

    def __init__(self, classes: Classes, settings: ModelSettings) -> None:
        self._classes, self._settings = classes, settings
        self._is_exact = told_kind(settings.label or "label", told_names(settings)) == CATEGORICAL
        self._spellings: dict[Label | None, float] = {}
        """The indices of labels just as they came, to save working them out again."""

    def encode(self, label: Label | None) -> float | None:
        """None for a new class or spelling, which `add` would accept. It changes no class."""
        if (index := self._spellings.get(label)) is not None:
            return index
        if label is None or is_missing(label):
            return nan
        if self._settings.task == "regression":
            return number(label)
        indices, limit = self._classes.indices, self._settings.max_classes
        if not self._is_exact and means_no_class(label, indices):
            return nan
        if (name := _checked(known_name(label, indices, self._is_exact))) not in indices:
            if len(indices) < limit:
                return None
            raise RejectedError(
                f"The label {name!r} would pass max_classes, {limit}. "
                "To predict numbers, use --task regression."
            )
        if self._is_new_spelling(label, name):
            return None
        if len(self._spellings) < limit and len(str(label)) <= LONGEST_CLASS:
            self._spellings[label] = float(indices[name])
        return float(indices[name])

    def add(self, label: Label) -> float:
        """The index of a class, which is added if it is new."""
        indices = self._classes.indices
        name = _checked(known_name(label, indices, self._is_exact))
        self._classes.is_exact |= str(label).startswith(EXACT)
        if self._is_new_spelling(label, name):
            self._classes.respelt[str(label)] = name
        return float(indices.setdefault(name, len(indices)))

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
        self._classes.respelt, self._classes.is_exact = classes.respelt, classes.is_exact

    def _is_new_spelling(self, label: Label, name: str) -> bool:
        respelt = self._classes.respelt
        if not isinstance(label, str) or label == name or label in respelt:
            return False
        has_room = len(respelt) < MOST_RESPELT and len(label) <= LONGEST_CLASS
        return has_room and spelling_key(label) == spelling_key(name)


def _checked(name: str) -> str:
    if len(name) > LONGEST_CLASS:
        raise RejectedError(f"A class's name can have at most {LONGEST_CLASS} characters.")
    return name
