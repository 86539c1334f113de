"""Payments whose frauds are reported late, in various rhythms."""

from collections.abc import Callable

import numpy as np

from driftline.labels.clock import DAY
from driftline.records import Row

START = 1_700_000_000_000


def reports(
    seed: int,
    days: int = 100,
    daily: int = 200,
    rate: float = 0.02,
    batch: int = 0,
    surge: tuple[int, int, float] = (0, 0, 1),
    delay: float = 7,
    spread: float = 0.6,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's day, whether it is a fraud, and the day of its report. Weekends are quiet.

    `surge` has the first and last day of a rise in the rate, and its factor. Reports are handed
    over every `batch` days.
    """
    random = np.random.default_rng(seed)
    counts = random.poisson(daily * np.where(np.arange(days) % 7 < 5, 1.15, 0.625))
    day = np.sort(np.repeat(np.arange(days), counts) + random.random(counts.sum()))
    rates = rate * np.where((surge[0] <= day) & (day < surge[1]), surge[2], 1)
    reported = day + delay * random.lognormal(0, spread, len(day))
    if batch:
        phase = random.uniform(0, batch)
        reported = np.ceil((reported - phase) / batch) * batch + phase
    return day, random.random(len(day)) < rates, reported


def records(
    day: np.ndarray,
    is_fraud: np.ndarray,
    reported: np.ndarray,
    label_id: Callable[[int], str] = str,
) -> list[Row]:
    made = [
        Row(str(n), {"a": n % 7 + 5.0 * fraud, "b": n * 0.37 % 1}, time=START + int(at * DAY))
        for n, (at, fraud) in enumerate(zip(day.tolist(), is_fraud.tolist(), strict=True))
    ]
    for n in is_fraud.nonzero()[0].tolist():
        made.append(Row(label_id(n), None, "fraud", START + int(reported[n] * DAY)))
    return sorted(made, key=lambda record: record.time or 0)
