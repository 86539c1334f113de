"""Turns what a caller holds, numpy's and pandas' values included, into features and names."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from driftline.errors import DriftlineError
from driftline.reading.flatten import DEEPEST, Leaves, feature, leaves, text
from driftline.reading.kept import copies
from driftline.reading.kinds import Told, marked, told_kind
from driftline.reading.times import TimeField, milliseconds
from driftline.records import Features, is_missing


@runtime_checkable
class Frame(Protocol):
    """A DataFrame of pandas or polars, or a table of pyarrow."""

    def __arrow_c_stream__(self) -> object: ...


def features_of(record: Mapping[str, Any], told: Told, keep: tuple[str, ...] = ()) -> Features:
    """As the same record would be read from a Parquet file."""
    found = leaves_of(record)
    features = {
        name: marked(value, kind) if told and (kind := told_kind(name, told)) else feature(value)
        for name, value in found.items()
    }
    return features | copies(found, keep) if keep else features


def leaves_of(record: Mapping[str, Any]) -> Leaves:
    if not hasattr(record, "items"):  # A row of pandas has them, and is no Mapping.
        raise DriftlineError(f"A row is a dict of features by name, not {record!r:.50}.")
    return leaves({name: plain(value) for name, value in record.items()})


def single(value: Any, what: str) -> Any:
    """One plain value, or None for a missing one."""
    if isinstance(value := plain(value), (dict, list)):
        raise DriftlineError(f"The {what} must be one value, not {value!r:.50}.")
    return value


def name_of(value: object, what: str) -> str | None:
    return None if (value := single(value, what)) is None else text(value)


def time_of(value: object) -> int | None:
    if (value := single(value, "time")) is None:
        return None
    if (time := TimeField("time").moment(value)) is None:
        raise DriftlineError(
            f"{value!r:.50} is not a time. Use a datetime, ISO 8601 text, or a count since 1970."
        )
    return milliseconds(time)


def plain(value: Any, depth: int = DEEPEST) -> Any:
    """In Python's own types, with None for every kind of missing value."""
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.kind in "mM":  # In nanoseconds, a time would come out as a number.
            value = value.astype(f"{value.dtype.kind}8[us]")
        value = value.tolist()
    if value is None or isinstance(value, (float, str, int)):
        return None if is_missing(value) else value
    if isinstance(value, Mapping):
        return {key: plain(inner, depth - 1) for key, inner in value.items() if depth}
    if isinstance(value, list | tuple):
        return [plain(inner, depth - 1) for inner in value if depth]
    if type(value).__name__ == "NAType":  # pandas.NA, which is neither equal nor unequal.
        return None
    if isinstance(value, Frame):
        raise DriftlineError(f"A {type(value).__name__} cannot be one value of a row.")
    return None if is_missing(value) else value
