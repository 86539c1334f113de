"""Payments of which only the frauds are reported, days later. A new kind begins on the way."""

from typing import NamedTuple

import numpy as np

from benchmarks.reports import START
from driftline.labels.clock import DAY
from driftline.records import Row


class Payments(NamedTuple):
    records: list[Row]
    days: np.ndarray
    is_fraud: np.ndarray


def payments(seed, rows=96_000, days=120, new_from=70, median_delay=7, daily=False):
    """With `daily`, each day's reports come together at its end."""
    random = np.random.default_rng(seed)
    x, day = random.normal(size=(rows, 6)), np.arange(rows) * days / rows
    old, new = (x[:, 0] > 1.5) & (x[:, 1] > 1.2), (x[:, 2] > 1.2) & (x[:, 3] > 1.2)
    is_fraud = random.random(rows) < np.where(old | (new & (day >= new_from)), 0.7, 0.001)
    reported = day + median_delay * random.lognormal(0, 0.6, rows)
    reported = np.ceil(reported) if daily else reported
    records = [
        Row(str(n), dict(zip("abcdef", values, strict=True)), time=START + int(day[n] * DAY))
        for n, values in enumerate(x.tolist())
    ]
    for record in records:
        record.features["at"] = str(np.datetime64(record.time, "ms"))
    for n in is_fraud.nonzero()[0]:
        records.append(Row(str(n), None, "fraud", START + int(reported[n] * DAY)))
    return Payments(sorted(records, key=lambda record: record.time), day, is_fraud)


def spoiled(records, seed):
    """With 1% of the dates wrong, and 5% of the records delivered again a little later."""
    random, placed = np.random.default_rng(seed), []
    for at, record in enumerate(records):
        if random.random() < 0.01:
            wrong = random.choice([0, 4_070_908_800_000, record.time + 365 * DAY, START - 90 * DAY])
            record = Row(record.id, record.features, record.label, int(wrong))
        placed.append((at, record))
        if random.random() < 0.05:
            placed.append((at + random.uniform(0, 500), record))
    return [record for _, record in sorted(placed, key=lambda pair: pair[0])]


def chances(predictions, rows):
    """Of fraud, by each row's first prediction."""
    found = np.zeros(rows)
    for prediction in reversed(list(predictions)):
        found[int(prediction.id)] = prediction.probabilities.get("fraud", 0)
    return found


def pr_auc(scores, truth):
    ranked = truth[np.argsort(-scores, kind="stable")]
    return (ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked].mean()
