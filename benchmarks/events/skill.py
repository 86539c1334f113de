"""Runs a learner on an event table, and scores it."""

from functools import cache
from importlib import import_module
from math import nan

import numpy as np

import driftline
from benchmarks.events import vowpal
from benchmarks.events.tables import Events, source
from benchmarks.jobs import Result
from driftline.labels.classes import known_name

OURS = "committee"
PEERS = ("lightgbm", "vowpal-wabbit")
LEAST_CHANCE = 1e-6


def run(events: Events, learner: str, seed: int) -> Result:
    if learner == OURS:
        attempts = [_evaluate(events, seed)]
    elif learner == "vowpal-wabbit":
        attempts = [vowpal.predict(events, rate) for rate in vowpal.RATES]
    else:
        boosting = import_module("benchmarks.events.boosting")  # LightGBM is in the group `peers`.
        attempts = [boosting.predict(events, events.features.select_dtypes(exclude="str"), seed)]
    scored = slice(events.first_scored, None)
    best = max(skill(events.labels[scored], issued[scored]) for issued in attempts)
    return Result(len(events.labels), {"skill": best}, {})


def skill(labels: np.ndarray, issued: np.ndarray) -> float:
    """The share of the best constant's loss that the predictions remove.

    `issued` has each row's chances, for log loss, or one number, for squared error. A row with no
    prediction has NaN: it counts as giving its class no chance, or as predicting 0.
    """
    issued = np.nan_to_num(issued)
    if issued.shape[1] == 1:
        return float(1 - np.square(issued[:, 0] - labels).mean() / labels.var())
    chances = issued[np.arange(len(labels)), labels].clip(LEAST_CHANCE)
    shares = np.bincount(labels)[labels] / len(labels)
    return float(1 - np.log(chances).sum() / np.log(shares).sum())


def _evaluate(events: Events, seed: int) -> np.ndarray:
    table, classes = events.table, events.classes
    task = "classification" if classes else "regression"
    evaluation = driftline.evaluate(source(table), task=task, label_delay=table.delay, seed=seed)
    issued = np.full((len(events.labels), len(classes) or 1), nan)
    place = cache(lambda name: classes.index(known_name(name, classes)))
    for row, each in zip(issued, evaluation.predictions, strict=True):
        if not classes:
            row[0] = each.prediction
        for name, chance in each.probabilities.items():
            row[place(name)] = chance
    return issued
