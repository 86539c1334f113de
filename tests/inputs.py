"""Records as real systems write them, which can be learned only if their values are understood."""

from random import Random

ROWS = 3_000


def quoted_numbers():
    draw = Random(0)
    amounts = [draw.uniform(0, 200) for _ in range(ROWS)]
    return [{"amount": f"{a:.2f}", "label": "yes" if a > 100 else "no"} for a in amounts]


def label_spellings():
    draw = Random(1)
    ways = [str, str, str.upper, str.title, " {} ".format]
    return [
        {"amount": float(row["amount"]), "label": draw.choice(ways)(row["label"])}
        for row in quoted_numbers()
    ]


def postcodes():
    """In a column whose name says nothing."""
    draw = Random(2)
    areas = {f"{draw.randrange(30_000):05}": draw.choice(["late", "on time"]) for _ in range(30)}
    return [
        {"area": area, "amount": draw.random(), "label": areas[area]}
        for area in draw.choices(list(areas), k=ROWS)
    ]


def epoch_seconds():
    draw = Random(3)
    times = [draw.randrange(1_700_000_000, 1_740_000_000) for _ in range(ROWS)]
    return [
        {"created_at": t, "label": "day" if 8 <= t // 3600 % 24 < 20 else "night"} for t in times
    ]


INPUTS = {
    "quoted-numbers": (quoted_numbers, 0.97),
    "label-spellings": (label_spellings, 0.97),
    "postcodes": (postcodes, 0.9),
    "epoch-seconds": (epoch_seconds, 0.95),
}
"""How each is made, and the accuracy that it must pass."""
