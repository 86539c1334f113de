"""What each field of a user's record is for, and so the row or the label that it makes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from driftline.errors import RejectedError
from driftline.intake.times import milliseconds, moment
from driftline.reading.flatten import Leaves, feature, label_of, text
from driftline.reading.kinds import NUMERIC, Told, told_kind
from driftline.records import Features, Label, Row, is_missing
from driftline.settings.source import DEFAULT_STREAM

LONGEST_ID = 1000

Reader = Callable[[Any], Label | None]


@dataclass(frozen=True, kw_only=True)
class Fields(ABC):
    """Dotted names. That of a nested record or a list stands for all that is inside it."""

    id: str | None = None
    stream: str | None = None
    time: str | None = None
    label: str | None = None

    def names(self) -> list[str]:
        return [name for name in (self.id, self.stream, self.time, self.label) if name]

    @abstractmethod
    def row(self, leaves: Leaves, place: str, timestamp: int | None) -> tuple[str, Row]:
        """The stream's name and its row. The place and the timestamp are the message's."""

    def _stream(self, leaves: Leaves) -> str:
        return _name(leaves, self.stream) if self.stream else DEFAULT_STREAM

    def _moment(self, leaves: Leaves) -> datetime | None:
        if not self.time:
            return None
        if (time := moment(value := _required(leaves, self.time))) is None:
            raise RejectedError(
                f"The field {self.time!r} is not a time: {value!r:.50}. "
                "Use a timestamp, ISO 8601 text, or a count since 1970."
            )
        return time


@dataclass(frozen=True, kw_only=True)
class EventFields(Fields):
    ignore: tuple[str, ...] = ()
    told: Told = ()
    late_labels: bool = False
    """Whether a record that has a label and no features is the label of an earlier row."""
    has_labels_topic: bool = False
    """Then an event may have its label, but need never have shown one."""

    def names(self) -> list[str]:
        names = [*super().names(), *self.ignore, *(name for _, name in self.told)]
        return [name for name in names if name != self.label or not self.has_labels_topic]

    def row(self, leaves: Leaves, place: str, timestamp: int | None) -> tuple[str, Row]:
        id = _name(leaves, self.id) if self.id else place
        stream, features = self._stream(leaves), self._features(leaves)
        label = label_of(_single(leaves, self.label)) if self.label else None
        if self.late_labels and label is not None and features.keys() <= {self.time}:
            return stream, Row(id, None, label)
        if time := self._moment(leaves):
            timestamp = milliseconds(time)
            # As a count it would only grow. As a date it has phases.
            if self.time and self.time in features:
                features = {**features, self.time: time.isoformat()}
        return stream, Row(id, features, label, timestamp)

    def _features(self, leaves: Leaves) -> Features:
        readers = self._readers(tuple(leaves))
        return {
            name: value if reader is feature and type(value) is float else reader(value)
            for (name, value), reader in zip(leaves.items(), readers, strict=True)
            if reader and value is not None
        }

    @cached_property
    def _readers(self) -> Callable[[tuple[str, ...]], list[Reader | None]]:
        """Gives, for a record's fields, what makes each value a feature: None if it is none."""

        @lru_cache(16_384)
        def reader(name: str) -> Reader | None:
            if is_within(name, (self.id, self.stream, self.label, *self.ignore)):
                return None
            return feature if told_kind(name, self.told) in ("", NUMERIC) else _category

        return lru_cache(16)(lambda names: list(map(reader, names)))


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


def _category(value: Any) -> Label | None:
    return feature(text(value))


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
