"""What each slot of a stream's vectors means, and how each of its columns is used."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from driftline.features.histories import AMOUNT_FACTS, FACTS, MOST_IDS
from driftline.features.terms import FAMILIES
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

DATE_SLOTS, YEAR_SLOTS = 4, 2
"""For a date's place in its day and its week, and for its place in its year."""
SHARED_SLOTS = 16
HUGE = 1e100
"""Larger values are shrunk, so that they can be squared."""
MOST_KEYED = 128
"""The first columns of text, up to this many, reach the histories and the sparse models."""

Meaning = tuple[str, str, str | int]
"""A slot's kind, its column, and its category or its place among that column's slots."""


@dataclass
class Columns:
    """Whatever gets a slot keeps it for life.

    A stream's columns are never changed in place: it goes on with a larger copy.
    """

    owners: list[str] = stored("owners", list)
    """The column that each slot belongs to."""
    blank: list[float] = stored("blank", list)
    """A row with no features: 0 for a category, and otherwise NaN."""
    numbers: dict[str, int] = stored("numbers", dict)
    dates: dict[str, int] = stored("dates", dict)
    years: dict[str, int] = stored("years", dict)
    """For the dates whose seasons have come round."""
    categories: dict[str, dict[str, int]] = stored("categories", dict)
    """Every column of text, and the one-hot slots that it got while it had few values."""
    shared: dict[str, int] = stored("shared", dict)
    """In a state of format 1, the slots that a column's other categories are hashed onto."""
    category_slots: int = stored("category_slots", 0)
    ids: list[str] = stored("ids", list)
    """The columns of text that have many short values."""
    texts: list[str] = stored("texts", list)
    """Those that are read word by word. A column of short phrases is in both lists."""
    histories: dict[str, dict[str, int]] = stored("histories", dict)
    """Derived slots: for each id whose values recur, those of the facts that its history tells."""
    advice: dict[str, dict[str, int]] = stored("advice", dict)
    """Derived slots: for each family of sparse models, that of each output."""
    partners: dict[str, str] = stored("partners", dict)
    """Pairs of ids that share their values, both ways round."""
    amounts: list[str] = stored("amounts", list)
    """The numbers whose usual sizes the histories keep."""
    clock: str | None = stored("clock")
    """The date by which histories tell the time. Without one, they count rows."""
    lags: list[str] = stored("lags", list)
    """In a forecast of numbers, the first slots are derived from the past of the row's series.
    Without them, as in a state of format 1, the model predicts the label and not its change."""

    def __len__(self) -> int:
        return len(self.owners)

    def __contains__(self, name: str) -> bool:
        return name in self.numbers or name in self.dates or name in self.categories

    def copy(self) -> "Columns":
        return Columns(**{name: _copy(part) for name, part in vars(self).items()})

    def add_slots(self, name: str, count: int, blank: float) -> int:
        """Gives the first."""
        self.owners += [name] * count
        self.blank += [blank] * count
        return len(self) - count

    def keyed(self) -> list[str]:
        """The columns whose values' keys start a row's keys, in that order."""
        return list(self.categories)[:MOST_KEYED]

    def is_one_hot(self, name: str) -> bool:
        """Whether a column of text still gets slots for new categories."""
        return name not in self.ids and name not in self.texts

    def is_name(self, name: str) -> bool:
        """Whether the sparse models learn a keyed column's whole values."""
        return bool(self.categories[name]) or name in self.histories or name in self.ids[MOST_IDS:]

    def derived(self) -> list[int]:
        """The slots that are worked out from earlier rows and labels. `owners` says whose."""
        groups = *self.histories.values(), *self.advice.values()
        return [*range(len(self.lags)), *(slot for slots in groups for slot in slots.values())]

    def origins(self) -> list[str | None]:
        """The column that each slot tells of, or None for advice, which comes from many.

        How an amount compares with an id's usual one tells of the amount.
        """
        origins: list[str | None] = [*self.owners]
        amounts = {facts[0]: name for facts, name in zip(AMOUNT_FACTS, self.amounts, strict=False)}
        for name, slots in self.histories.items():
            for fact, slot in slots.items():
                origins[slot] = amounts.get(fact, name)
        for slots in self.advice.values():
            for slot in slots.values():
                origins[slot] = None
        return origins

    def uses(self, name: str) -> list[str]:
        """How a column reaches the learner. Nothing, for text whose values have not recurred."""
        used = {
            "number": name in self.numbers,
            "date parts": name in self.dates,
            "one-hot": bool(self.categories.get(name)),
            "history": name in self.histories,
            "hashed": name in self.ids[MOST_IDS:],
            "words": name in self.texts,
        }
        return [use for use, applies in used.items() if applies]

    def meanings(self) -> Iterator[tuple[Meaning, int]]:
        """What each slot means, and its number."""
        yield from ((("lag", "", name), slot) for slot, name in enumerate(self.lags))
        blocks = {
            "number": (self.numbers, 1),
            "date": (self.dates, DATE_SLOTS),
            "year": (self.years, YEAR_SLOTS),
            "shared": (self.shared, SHARED_SLOTS),
        }
        for kind, (firsts, size) in blocks.items():
            for name, first in firsts.items():
                yield from (((kind, name, part), first + part) for part in range(size))
        named = {"category": self.categories, "history": self.histories, "advice": self.advice}
        for kind, groups in named.items():
            for name, slots in groups.items():
                yield from (((kind, name, text), slot) for text, slot in slots.items())

    def check(self) -> None:
        """Refuse loaded columns that refer to slots or columns that they do not have."""
        slots, keyed = sorted(slot for _, slot in self.meanings()), set(self.keyed())
        if not (
            slots == list(range(len(self.blank))) == list(range(len(self)))
            and keyed >= {*self.ids, *self.texts}
            and {*self.histories} <= {*self.ids[:MOST_IDS]}
            and {*self.partners} == {*self.partners.values()} <= {*self.histories}
            and {*chain(*self.histories.values())} <= {*FACTS}
            and {*self.advice} <= {*FAMILIES}
            and all(output.isdecimal() for output in chain(*self.advice.values()))
            and len(self.amounts) <= len(AMOUNT_FACTS)
            and {*self.amounts} <= {*self.numbers}
            and {self.clock, *self.years} <= {None, *self.dates}
        ):
            raise MisfitError("has columns that contradict each other")


def _copy(part: Any) -> Any:
    if isinstance(part, dict) and isinstance(next(iter(part.values()), None), dict):
        return {name: slots.copy() for name, slots in part.items()}
    return part.copy() if isinstance(part, list | dict) else part
