"""What spoiling 5% of the cells costs: `python -m benchmarks.dirty SOURCE [MODEL ...]`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from math import inf, nan
from random import Random

from benchmarks import markdown
from driftline.batch import in_batches, in_rows
from driftline.learners.registry import LEARNERS
from driftline.local.evaluate import outputs
from driftline.producers.sources import open_source
from driftline.records import MODEL_ALARM, Features, Row
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

SHARE = 0.05
WAYS: dict[str, Callable[[Random], float | str | None]] = {
    "null": lambda _: None,
    "NaN": lambda _: nan,
    "infinite": lambda random: random.choice([inf, -inf]),
    "1e300": lambda _: 1e300,
    "1e-40": lambda _: 1e-40,
    "a timestamp": lambda random: random.uniform(1.7e9, 1.8e9),
    "a word": lambda random: random.choice(["error", "high", "low"]),
    "an id": lambda random: f"id-{random.getrandbits(48):x}",
}


def spoiled(rows: list[tuple[str, Row]], way: str) -> list[tuple[str, Row]]:
    random = Random(0)

    def spoil(features: Features) -> Features:
        return {k: WAYS[way](random) if random.random() < SHARE else v for k, v in features.items()}

    return [(stream, replace(row, features=spoil(row.features or {}))) for stream, row in rows]


def accuracy(rows: list[tuple[str, Row]], model: str) -> str:
    """A model that had to be healed is a failure, though the core would hide its NaN."""
    made = [output for _, output in outputs(in_batches(rows), ModelSettings(model=model))]
    if any(alarm.kind == MODEL_ALARM for output in made for alarm in output.alarms):
        return "failed"
    last = [metrics for output in made for metrics in output.metrics][-1]
    return f"{100 * (last.so_far.accuracy or 0):.2f}"


def main(source: str, *models: str) -> None:
    models = models or tuple(LEARNERS)
    clean = list(in_rows(open_source(source, SourceSettings(), ModelSettings()).batches))
    cases = {"none": clean} | {way: spoiled(clean, way) for way in WAYS}
    lines = [[way, *(accuracy(rows, model) for model in models)] for way, rows in cases.items()]
    print(markdown.table(["spoiled with", *models], lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
