"""Runs a learner on an event table, and scores it."""

from functools import cache
from importlib import import_module
from math import nan
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import driftline
from benchmarks.events import vowpal
from benchmarks.events.tables import Events, source
from benchmarks.jobs import Result
from driftline.examples import widen
from driftline.features.stage import FeatureStage
from driftline.labels.classes import known_name

OURS = "committee"
FEATURE_STORE = "lightgbm-features"
PEERS = ("lightgbm", "vowpal-wabbit", FEATURE_STORE)
LEAST_CHANCE = 1e-6


def run(events: Events, learner: str, seed: int) -> Result:
    if learner == OURS:
        attempts = [_evaluate(events, seed)]
    elif learner == "vowpal-wabbit":
        attempts = [vowpal.predict(events, rate) for rate in vowpal.RATES]
    else:
        boosting = import_module("benchmarks.events.boosting")  # LightGBM is in the group `peers`.
        plain = events.features.select_dtypes(exclude="str")
        features = derived_features(events) if learner == FEATURE_STORE else plain
        attempts = [boosting.predict(events, features, seed)]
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


def derived_features(events: Events) -> pd.DataFrame:
    """The columns that Driftline gives its learners, as they were when each row arrived."""
    parts, record = [], FeatureStage.record

    def noting(*arguments: Any) -> Any:
        arrivals, _ = result = record(*arguments)
        parts.append(arrivals.values[:, 0].astype(np.float32))
        return result

    with patch.object(FeatureStage, "record", noting):
        _evaluate(events, seed=0)
    columns = np.concatenate([widen(part, parts[-1].shape[1]) for part in parts])
    return pd.DataFrame(columns, index=events.features.index)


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
