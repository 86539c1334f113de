"""Sums up each series' forecasts, for series.jsonl. No record of the topics has what happened."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from driftline.output import Outcomes

Record = dict[str, Any]

LATEST = 64
"""How many of a series' outcomes are kept whole."""
COLUMNS = ("time", "row", "label", "forecast", "lower", "upper", "mean", "last", "seasonal")
ERRORS = ("mae", "mean_mae", "last_label_mae", "seasonal_mae")
AGES = 16 * 2 ** np.arange(24)
"""Errors are summed between these counts of a series' forecasts, to tell what they once were."""


class SeriesLog:
    """Of one stream. Rows are added in their order, so batching does not change the sums."""

    def __init__(self) -> None:
        self._entries: dict[str, int] = {}
        self._scored: np.ndarray = np.zeros(0, np.int64)
        self._sums: np.ndarray = np.zeros((0, len(ERRORS) + 1))
        self._by_age: np.ndarray = np.zeros((0, len(AGES) + 1))
        self._latest: np.ndarray = np.zeros((0, LATEST, len(COLUMNS)))

    def add(self, parts: list[Outcomes]) -> None:
        known = self._entries
        names = (name for part in parts for name in part.series)
        entries = np.array([known.setdefault(name, len(known)) for name in names])
        self._make_room()
        table = np.vstack([np.column_stack(part[1:]) for part in parts])
        order = entries.argsort(kind="stable")
        order = order[~np.isnan(table[order, COLUMNS.index("forecast")])]
        entries, table = entries[order], table[order]
        ages = self._scored[entries] + np.arange(len(entries)) - entries.searchsorted(entries)
        self._scored += np.bincount(entries, minlength=len(self._scored))
        errors = _errors_of(table)
        np.add.at(self._sums, entries, errors)
        np.add.at(self._by_age, (entries, AGES.searchsorted(ages, "right")), errors[:, 0])
        kept = ages >= self._scored[entries] - LATEST
        self._latest[entries[kept], ages[kept] % LATEST] = table[kept]

    def _make_room(self) -> None:
        if (lacking := len(self._entries) - len(self._scored)) > 0:
            more = max(lacking, len(self._scored) // 2)
            self._scored, self._sums, self._by_age, self._latest = (
                np.concatenate([kept, np.zeros((more, *kept.shape[1:]), kept.dtype)])
                for kept in (self._scored, self._sums, self._by_age, self._latest)
            )

    def records(self, stream: str) -> Iterator[Record]:
        for name, entry in sorted(self._entries.items()):
            if not (scored := int(self._scored[entry])):
                continue
            latest = self._latest[entry, np.arange(max(scored - LATEST, 0), scored) % LATEST]
            recent = _errors_of(latest[-(LATEST // 4) :])
            once = (self._by_age[entry, :-1].cumsum() / AGES)[scored >= AGES]
            yield {
                "stream": stream,
                "series": name,
                "so_far": _measures(self._sums[entry], scored),
                "recent": _measures(recent.sum(0), len(recent)),
                "lowest_mae": min(once.tolist(), default=None),
                "latest": dict(zip(COLUMNS, latest.T.tolist(), strict=True)),
            }


def _errors_of(table: np.ndarray) -> np.ndarray:
    """[rows, ERRORS and then the forecast's squared error], from [rows, COLUMNS]."""
    guessers = [COLUMNS.index(name) for name in ("forecast", "mean", "last", "seasonal")]
    errors = abs(table[:, guessers] - table[:, [COLUMNS.index("label")]])
    with np.errstate(over="ignore"):
        return np.column_stack([errors, errors[:, 0] ** 2])


def _measures(sums: np.ndarray, scored: int) -> Record:
    *errors, squared = (sums / scored).tolist()
    return {"scored": scored, "rmse": squared**0.5} | dict(zip(ERRORS, errors, strict=True))
