"""The rows that the checks feed to a learner."""

from math import inf, nan
from random import Random

from driftline.records import Row, Value

NEW_COLUMN, NEW_CLASS = 430, 560
WILD_VALUES = (None, nan, inf, -inf, 1e300, -1e300, 1e-40, "n/a")


def flipping(count: int, flip: int) -> list[Row]:
    """A plain rule on three columns, which is reversed at row `flip`."""
    random, rows = Random(0), []
    for row in range(count):
        a, b, c = (random.uniform(-1, 1) for _ in range(3))
        label = "yes" if (a + b > 0) == (row < flip) else "no"
        rows.append(Row(features={"a": a, "b": 1000 + 50 * b, "c": c}, label=label))
    return rows


def growing(count: int) -> list[Row]:
    """Noise, until a column appears that gives the label away, and then a third class."""
    random, rows = Random(1), []
    for row in range(count):
        features: dict[str, Value] = {name: random.random() for name in "abcd"}
        label = random.randrange(2 if row < NEW_CLASS else 3)
        if row >= NEW_COLUMN:
            features["new"] = label + random.gauss(0, 0.1)
        rows.append(Row(features=features, label=float(label)))
    return rows


def messy(count: int) -> list[Row]:
    """`growing`, with text, wild values, and labels that come late or never."""
    random, rows, late = Random(2), [], []
    for number, row in enumerate(growing(count)):
        colour = random.choice(["red", "green"])
        row.features = {**(row.features or {}), "constant": 7.0, "colour": colour}
        if random.random() < 0.1:
            row.features[random.choice("ab")] = random.choice(WILD_VALUES)
        if (fate := random.random()) < 0.2:
            row.id, label, row.label = str(number), row.label, None
            if fate < 0.15:
                late.append(Row(row.id, label=label))
        rows.append(row)
        if late and random.random() < 0.14:
            rows.append(late.pop(random.randrange(len(late))))
    return rows


def numeric(count: int) -> list[Row]:
    """A number far from 0 that depends on two columns."""
    random, rows = Random(3), []
    for _ in range(count):
        a, b = random.uniform(-1, 1), random.uniform(-1, 1)
        label = 5000 + 300 * a - 200 * b + random.gauss(0, 20)
        rows.append(Row(features={"a": a, "b": b}, label=label))
    return rows
