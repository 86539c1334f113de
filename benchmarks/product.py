"""Runs one of Driftline's learners, as `driftline evaluate` does."""

from collections.abc import Iterable
from math import nan
from typing import Any

import numpy as np

from benchmarks.data import Table, read
from benchmarks.jobs import Job, Result
from benchmarks.scoring import curve, score
from benchmarks.stopwatch import Stopwatch
from driftline.batch import in_batches
from driftline.learners.registry import LEARNERS
from driftline.local.evaluate import outputs
from driftline.records import Prediction, Row
from driftline.settings.model import ModelSettings
from driftline.settings.source import DEFAULT_STREAM

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {"ilstm-gru": ("ilstm", {"cell": "gru"})}


def is_ours(learner: str) -> bool:
    return learner in LEARNERS or learner in VARIANTS


def run(job: Job, table: Table) -> Result:
    protocol = job.protocol
    model, options = VARIANTS.get(job.learner, (job.learner, {}))
    settings = ModelSettings(
        model=model,
        learner=options,
        task="classification" if table.classes else "regression",
        window=protocol.window,
        horizon=protocol.horizon,
        seed=job.seed,
        device="cpu",
        compile="on" if protocol.compiled else "off",
    )
    rows = read(job.data, protocol.delay) if protocol.delay else in_batches(_rows(table))
    issued = np.full((len(table.labels), len(table.classes) or 3), nan)
    losses, watch = [], Stopwatch()
    for _, output in outputs(watch.untimed(rows, at_once=1), settings):
        if output.rejected:
            raise ValueError(f"A row was refused: {output.rejected[0][1]}")
        with watch.paused():
            for prediction in output.predictions:
                if prediction.prediction is not None:
                    issued[prediction.row] = _numbers(prediction, table.classes)
            losses += [(m.row, m.learner["loss"]) for m in output.metrics if "loss" in m.learner]
    speed = len(issued) / watch.seconds()
    if protocol.horizon:
        table = table.forecasting(protocol.horizon)
    result = score(table, issued[: len(table.labels)], protocol)
    result.scores["speed"] = speed
    if losses:
        result.curves["loss"] = curve(*np.array(losses).T)
    return result


def _rows(table: Table) -> Iterable[tuple[str, Row]]:
    for features, label in zip(table.features(), table.labels.tolist(), strict=True):
        yield DEFAULT_STREAM, Row(None, features, table.classes[label] if table.classes else label)


def _numbers(prediction: Prediction, classes: list[str]) -> list[Any]:
    if classes:
        return [prediction.probabilities.get(name, 0.0) for name in classes]
    return [prediction.prediction, prediction.lower, prediction.upper]
