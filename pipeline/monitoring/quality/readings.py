"""Reads a user's column back from labelled rows, as one number a row. It skips derived slots."""

from math import nan

import numpy as np

from driftline.examples import Examples
from driftline.features.columns import Columns
from driftline.features.derived import TIME_KEYS
from driftline.features.discovery import FEW
from driftline.features.keys import CATEGORY, FIRST_WORD, ID, KIND, KIND_BITS, UNPROVEN_ID

NUMBER, NAME, DATE, PRESENCE, WORDS = "number", "name", "date", "presence", "words"
"""The last three tell only whether the column is filled."""

Reading = tuple[str, str]
"""A column, and one of those ways to read it."""


def readings(columns: Columns, classes: int) -> list[Reading]:
    """In order of name. A column that has held several kinds of value is read in each way."""
    found = [(name, NUMBER) for name in columns.numbers] + [(name, DATE) for name in columns.dates]
    for name in columns.keyed():
        if name in columns.ids:  # A copy of a label with many classes looks like an id.
            found.append((name, NAME if classes > FEW else PRESENCE))
        elif name not in columns.texts:
            found.append((name, NAME))
        elif len(columns.texts) == 1:  # A word's key does not tell its column.
            found.append((name, WORDS))
    return sorted(found)


def read(rows: Examples, columns: Columns, name: str, way: str) -> np.ndarray:
    """NaN where the column is missing, or was not yet known when the row came."""
    if way == WORDS:
        return np.where(((rows.keys & KIND) >= FIRST_WORD).any(1), 0.0, nan)
    if way in (NUMBER, DATE):
        slot = (columns.numbers if way == NUMBER else columns.dates)[name]
        if slot < rows.values.shape[2]:
            return rows.values[:, 0, slot] * (way == NUMBER)
    elif (place := TIME_KEYS + columns.keyed().index(name)) < rows.keys.shape[1]:
        kinds = (keys := rows.keys[:, place]) & KIND
        is_filled = (kinds == CATEGORY) | (kinds == ID) | (kinds == UNPROVEN_ID)
        return np.where(is_filled, (keys >> KIND_BITS) * (way == NAME), nan)
    return np.full(len(rows), nan)
