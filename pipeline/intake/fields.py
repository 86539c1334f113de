"""What each field of a user's record is for, and so the row or the label that it makes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from driftline.errors import RejectedError
from driftline.reading.flatten import Leaves, feature, label_of, open_inside, paths, text
from driftline.reading.kept import copies
from driftline.reading.kinds import CATEGORICAL, TEXT, Told, told_kind
from driftline.reading.times import TimeField, milliseconds
from driftline.records import Row, Value, is_missing
from driftline.settings.source import DEFAULT_STREAM

LONGEST_ID = 1000


@dataclass(frozen=True, kw_only=True)
class Fields(ABC):
    """Dotted names. That of a nested record or a list stands for all that is inside it."""

    id: str | None = None
    stream: str | None = None
    time: str | None = None
    label: str | None = None
    date_order: str | None = None

    def names(self) -> list[str]:
        return [name for name in (self.id, self.stream, self.time, self.label) if name]

    def opened(self, leaves: Leaves) -> Leaves:
        """With any JSON opened that is written as text, if a setting names a field inside it."""
        return open_inside(leaves, self._outers)

    @cached_property
    def _outers(self) -> list[str]:
        names = [self.label or "", *self.names()]
        return sorted({outer for name in names for outer in paths(name) if outer != name})

    @abstractmethod
    def row(self, leaves: Leaves, place: str, timestamp: int | None) -> tuple[str, Row]:
        """The stream's name and its row. The place and the timestamp are the message's."""

    def _stream(self, leaves: Leaves) -> str:
        return _name(leaves, self.stream) if self.stream else DEFAULT_STREAM

    def _moment(self, leaves: Leaves) -> datetime | None:
        if not self.time:
            return None
        value = _required(leaves, self.time)
        if (time := TimeField(self.time, self.date_order).moment(value)) is None:
            raise RejectedError(
                f"The field {self.time!r} is not a time: {value!r:.50}. "
                "Use a timestamp, ISO 8601 text, or a count since 1970."
            )
        return time


@dataclass(frozen=True, kw_only=True)
class EventFields(Fields):
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    told: Told = ()
    late_labels: bool = False
    """Whether a record that has a label and no features is the label of an earlier row."""
    has_labels_topic: bool = False
    """Then an event may have its label, but need never have shown one."""

    def names(self) -> list[str]:
        names = [*super().names(), *self.ignore, *self.keep, *(name for _, name in self.told)]
        return [name for name in names if name != self.label or not self.has_labels_topic]

    def row(self, leaves: Leaves, place: str, timestamp: int | None) -> tuple[str, Row]:
        id = _name(leaves, self.id) if self.id else place
        stream, features = self._stream(leaves), self._features(leaves)
        label = label_of(_single(leaves, self.label)) if self.label else None
        if self.late_labels and label is not None and len(features) == (self.time in features):
            return stream, Row(id, None, label)
        if time := self._moment(leaves):
            timestamp = milliseconds(time)
            # As a count it would only grow. As a date it has phases.
            if self.time and self.time in features:
                features[self.time] = time.isoformat()
        if self.keep:
            features |= copies(leaves, self.keep)
        return stream, Row(id, features, label, timestamp)

    def _features(self, leaves: Leaves) -> dict[str, Value]:
        unused, exact = self._roles(tuple(leaves))
        features = {
            name: value if type(value) is float else feature(value)
            for name, value in leaves.items()
            if value is not None and name not in unused
        }
        for name in exact:
            if name in features:
                features[name] = feature(text(leaves[name]))
        return features

    @cached_property
    def _roles(self) -> Callable[[tuple[str, ...]], tuple[set[str], list[str]]]:
        """Gives, of a record's fields, those that are no features and those that go as text."""
        others = (self.id, self.stream, self.label, *self.ignore)
        is_unused = lru_cache(16_384)(lambda name: is_within(name, others))

        @lru_cache(16)
        def roles(names: tuple[str, ...]) -> tuple[set[str], list[str]]:
            exact = [name for name in names if told_kind(name, self.told) in (CATEGORICAL, TEXT)]
            return set(filter(is_unused, names)), exact

        return roles


@dataclass(frozen=True, kw_only=True)
class LabelFields(Fields):
    value: str | None = None
    """The label of every record, where there is no `label` field."""

    def row(self, leaves: Leaves, place: str, timestamp: int | None) -> tuple[str, Row]:
        assert self.id
        id, stream, time = _name(leaves, self.id), self._stream(leaves), self._moment(leaves)
        label = label_of(_required(leaves, self.label)) if self.label else self.value
        return stream, Row(id, None, label, milliseconds(time) if time else timestamp)


def is_within(name: str, outers: tuple[str | None, ...]) -> bool:
    return any(outer and f"{name}.".startswith(f"{outer}.") for outer in outers)


def listed(names: Iterable[str]) -> str:
    shown = [f"{name:.40}" for name in names]
    return ", ".join(shown[:20]) + (", …" if len(shown) > 20 else "") or "none"


def _single(leaves: Leaves, field: str) -> Any:
    if field not in leaves and (inner := _inside(leaves, f"{field}.")):
        raise RejectedError(f"The field {field!r} is not one value: it holds {listed(inner)}.")
    return leaves.get(field)


def _inside(leaves: Leaves, prefix: str) -> list[str]:
    return [name for name in leaves if name.startswith(prefix)]


def _required(leaves: Leaves, field: str) -> Any:
    if not is_missing(value := _single(leaves, field)):
        return value
    if field in leaves:
        raise RejectedError(f"The field {field!r} is empty.")
    raise RejectedError(f"The record has no field {field!r}. Its fields: {listed(leaves)}.")


def _name(leaves: Leaves, field: str) -> str:
    if len(name := text(_required(leaves, field))) > LONGEST_ID:
        raise RejectedError(f"The field {field!r} has more than {LONGEST_ID} characters.")
    return name
