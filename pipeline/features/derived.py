"""Fills the derived slots of rows, from their ids' histories and from the sparse models."""

from collections.abc import Iterable
from math import exp, log, nan

import numpy as np

from driftline.examples import Lessons
from driftline.features.columns import Columns
from driftline.features.encoding import EncodedRows
from driftline.features.histories import FACTS, MOST_IDS, Histories, IdRows
from driftline.features.keys import (
    AWAY,
    CATEGORY,
    DERIVED_NUMBER,
    FACT,
    HOME,
    KIND,
    KIND_BITS,
    NUMBER,
    Taught,
    salt,
)
from driftline.features.numbers import COLUMN, fill_number_keys
from driftline.features.relevance import MODELS
from driftline.features.scaling import Moments
from driftline.features.sparse import Advice, Sources, SparseModels
from driftline.features.terms import FAMILIES
from driftline.kernels import DoubleMatrix, IndexMatrix, Matrices, checked_kernel

MOST_ADVISED = 16
"""Further classes have no slots, and reach only the last stage of mixing."""
MOST_BINNED = 64
HOUR, DAY, MONTH = 3_600, 86_400, 2_629_746
GROUP_BITS = 32
"""From this bit on, each bit of a key puts it in one half of its column's values or the other."""
TIME_KEYS = 3
"""A row's stored keys start with these: its hour, its day of the week and its month."""


def advised(columns: Columns, outputs: int) -> Columns:
    """With a slot for each output of each family of sparse models that has something to learn."""
    names = (name for name in columns.keyed() if columns.is_name(name))
    owners = [next(iter(group), None) for group in (names, columns.texts, columns.partners)]
    wanted = [1] if outputs == 2 else range(min(outputs, MOST_ADVISED))
    missing = [
        (family, owner, str(output))
        for family, owner in zip(FAMILIES, owners, strict=True)
        for output in wanted
        if owner is not None and str(output) not in columns.advice.get(family, ())
    ]
    columns = columns.copy() if missing else columns
    for family, owner, output in missing:
        columns.advice.setdefault(family, {})[output] = columns.add_slots(owner, 1, nan)
    return columns


class Deriver:
    """For one version of a stream's columns. Its methods write to the rows' values."""

    def __init__(self, columns: Columns, regression: bool) -> None:
        self.columns, self._regression = columns, regression
        ids, keyed, partners = columns.ids[:MOST_IDS], columns.keyed(), columns.partners
        self._plan = _table(
            (
                keyed.index(name),
                salt(name) ^ salt(partners.get(name, name)),
                name in columns.histories,
            )
            for name in ids
        )
        self._told = _table(
            (ids.index(name), FACTS.index(fact), slot)
            for name, slots in columns.histories.items()
            for fact, slot in slots.items()
        )
        self._amounts = [columns.numbers[name] for name in columns.amounts]
        self._clock = None if columns.clock is None else list(columns.dates).index(columns.clock)
        numbers = list(columns.numbers.items())[:MOST_BINNED]
        self._binned = _table(
            [(slot, salt(name), NUMBER) for name, slot in numbers]
            + [
                (slot, salt(f"{ids[at]}\0{FACTS[fact]}"), DERIVED_NUMBER)
                for at, fact, slot in self._told.tolist()
            ]
        )
        self._class_keys = np.array([salt(f"{name}\0class") | FACT for name in ids], np.int64)
        self._rated = _table(
            (keyed.index(name), salt(name) ^ salt(f"{min(name, partner)}\0"), side)
            for name, partner in partners.items()
            for side in [HOME if name < partner else AWAY]
        )
        self._advice = _table(
            (FAMILIES.index(family), int(output), slot)
            for family, slots in columns.advice.items()
            for output, slot in slots.items()
        )
        owners = self._key_owners(ids, keyed)
        self.sources = list(dict.fromkeys(filter(None, owners)))
        """The columns that get the sparse models' credits, apart from those of texts."""
        places = np.array([self.sources.index(name) if name else -1 for name in owners], np.int64)
        self._sources = Sources(places, len(self.sources), len(columns.texts))

    def derive(
        self,
        histories: Histories,
        sparse: SparseModels,
        moments: Moments,
        rows: EncodedRows,
        of_histories: Lessons | None,
        of_models: Lessons,
    ) -> tuple[np.ndarray, Advice]:
        """Gives the rows' keys, as they are kept, and the advice.

        With no lessons `of_histories`, the rows are only looked at.
        """
        keys, advice = rows.keys[:, :0].copy(), self._sources.blank(len(rows), 0)
        if len(self._plan) or len(self._advice):
            keys = self._keys(rows, self._recall(histories, rows, of_histories), moments)
        if len(self._advice):
            advice = sparse.follow(keys, _taught(of_models, keys), self._regression, self._sources)
            self.fill_advice(advice.votes, rows.values)
        return keys, advice

    def fill_advice(self, votes: np.ndarray, values: np.ndarray) -> None:
        _fill_advice(votes, self._advice, self._regression, values)

    def with_id_groups(self, values: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Each of a history's slots stands for a random half of its column's values.

        So a change in the mix of ids moves them, and a history that fills up does not.
        """
        if not self.columns.histories:
            return values
        (ids, told, slots), values = self._told.T, values.copy()
        values[:, slots] = keys[:, TIME_KEYS + self._plan[ids, 0]] >> GROUP_BITS + told & 1
        return values

    def _recall(
        self, histories: Histories, rows: EncodedRows, lessons: Lessons | None
    ) -> np.ndarray:
        """Fill the histories' slots, and give keys for the ids' last classes."""
        if not len(self._plan):
            return rows.keys[:, :0]
        times = (
            np.full(len(rows), nan) if self._clock is None else rows.times[:, self._clock].copy()
        )
        amounts = rows.values.take(self._amounts, 1)
        id_rows = IdRows(rows.keys, times, amounts, rows.is_repeat, self._clock is None)
        if lessons is None:
            facts = histories.look(self._plan, id_rows)
        else:
            facts = histories.record(
                self._plan, id_rows, _taught(lessons, rows.keys), self._regression
            )
        ids, told, slots = self._told.T
        rows.values[:, slots] = facts[:, ids, told]
        classes = np.fmin(np.fmax(facts[..., -1], 0), 2**32).astype(np.int64)
        return (classes << KIND_BITS ^ self._class_keys) * (classes > 0)

    def _keys(self, rows: EncodedRows, classes: np.ndarray, moments: Moments) -> np.ndarray:
        keyed, times = len(self.columns.keyed()), np.zeros((len(rows), TIME_KEYS), np.int64)
        words = rows.keys[:, keyed:]
        parts = [times, rows.keys[:, :keyed], classes]
        if "names" in self.columns.advice:
            if rows.times.size:
                self._fill_times(rows.times[:, self._clock or 0], times)
            parts.append(bins := np.zeros((len(rows), len(self._binned)), np.int64))
            fill_number_keys(rows.values, self._binned, *moments.of_values(len(self.columns)), bins)
        if len(self._rated):
            places, swaps, sides = self._rated.T
            own = rows.keys[:, places]
            parts.append(rated := ((own ^ swaps) & ~KIND | sides) * (own != 0))
            # Partners are listed side by side. This key is the same whichever way round they come.
            both = (rated[:, ::2] & ~KIND) + (rated[:, 1::2] & ~KIND)
            parts.append(both & ~COLUMN | FACT)
        return np.concatenate([*parts, words[:, : words.any(0).sum()]], 1)

    def _key_owners(self, ids: list[str], keyed: list[str]) -> list[str | None]:
        """The column of each of the keys that `_keys` puts before the words."""
        columns, origins = self.columns, self.columns.origins()
        clock = list(columns.dates)[self._clock or 0] if columns.dates else None
        binned = self._binned[:, 0].tolist() if "names" in columns.advice else []
        rated = list(columns.partners)
        return [
            *[clock] * TIME_KEYS,
            *keyed,
            *ids,
            *(origins[s] for s in binned),
            *rated,
            *rated[::2],
        ]

    def _fill_times(self, times: np.ndarray, keys: np.ndarray) -> None:
        """A date with no time has no hour, and a month counts once a year has passed."""
        seconds = np.where(np.isnan(times), 0, times).astype(np.int64)
        parts = seconds // HOUR % 24, seconds // DAY % 7, seconds // MONTH % 12
        has = seconds % DAY != 0, True, bool(self.columns.years)
        for at in range(TIME_KEYS):
            key = parts[at] << KIND_BITS ^ salt(f"\0time{at}") | CATEGORY
            keys[:, at] = key * (has[at] & ~np.isnan(times))


def _table(triples: Iterable[tuple[int, int, int]]) -> np.ndarray:
    return np.array(list(triples), np.int64).reshape(-1, 3)


def _taught(lessons: Lessons, keys: np.ndarray) -> Taught:
    taught = np.ascontiguousarray(lessons.pick(lessons.earlier.keys, keys))
    return taught, lessons.labels, lessons.after


@checked_kernel
def _fill_advice(
    advice: Matrices, wanted: IndexMatrix, regression: bool, values: DoubleMatrix
) -> None:
    """The mean over a family's models, of a number or of a class's log-odds."""
    for at in range(len(wanted)):
        family, output, slot = wanted[at, 0], wanted[at, 1], wanted[at, 2]
        for row in range(len(values) if output < advice.shape[2] else 0):
            total = 0.0
            for model in range(MODELS):
                vote = advice[row, MODELS * family + model, output] * 1.0
                total += vote
                if not regression:
                    total -= log(1 + 1e-7 - exp(vote))
            values[row, slot] = total / MODELS
