"""Generated events with ids and text, and how well a stream predicts them."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from driftline.records import Row
from tests.streams import new_stream


def committee(**settings):
    return new_stream(model="committee", **settings)


def delayed(rows, delay):
    """Each label comes in a record of its own, after this many more rows."""
    sent = []
    for n, row in enumerate(rows):
        sent.append(replace(row, id=str(n), label=None))
        if n >= delay:
            sent.append(Row(str(n - delay), None, rows[n - delay].label))
    return sent


def skill(rows, delay=0, **settings):
    """The percentage of the best constant's loss that is removed, over the rows' second half."""
    output = committee(**settings).consume(delayed(rows, delay) if delay else rows)
    pairs = list(zip(output.predictions, rows, strict=True))[len(rows) // 2 :]
    labels = np.array([row.label for _, row in pairs])
    if settings.get("task") == "regression":
        return 100 * (
            1 - np.mean([(p.prediction - row.label) ** 2 for p, row in pairs]) / labels.var()
        )
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    chances = [max(p.probabilities.get(row.label, 0), 1e-6) for p, row in pairs]
    return 100 * (1 - np.log(chances).mean() / (shares @ np.log(shares)))


def payments(count, seed=0):
    """A fifth of the terminals are bad, and so is a note with the word "gift"."""
    rng, rows = np.random.default_rng(seed), []
    for n in range(count):
        terminal, word = rng.integers(60), rng.choice(["gift", "rent", "food", "fuel", "fees"])
        features = {
            "time": str(datetime(2024, 3, 1) + timedelta(minutes=7 * n)),
            "payer": f"p{rng.integers(200)}",
            "payee": f"p{rng.integers(200)}",
            "terminal": f"t{terminal}",
            "channel": str(rng.choice(["web", "shop", "phone"])),
            "note": f"for the {word} of week {rng.integers(50)}",
            "amount": float(rng.lognormal(3)),
        }
        rows.append(Row(None, features, str(terminal < 12 or word == "gift").lower()))
    return rows
