"""LightGBM as a batch job: refitted now and then on all the labels that have come."""

from itertools import pairwise
from math import nan

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.events.tables import Events

REFITS, REFITS_A_SEARCH = 16, 4
FEWEST_TREES, MOST_TREES = 20, 300
SETTINGS = {"learning_rate": 0.07, "feature_fraction": 0.7, "lambda_l2": 5, "max_bin": 127}


def predict(events: Events, features: pd.DataFrame, seed: int) -> np.ndarray:
    """Each scored row's chances, or its number, from the latest fit before it."""
    classes = len(events.classes)
    objective = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    settings = SETTINGS | {"objective": objective, "num_class": classes if classes > 2 else 1}
    settings |= {"seed": seed, "num_threads": 1, "verbose": -1}
    features = features.set_axis(range(features.shape[1]), axis=1)  # LightGBM refuses some names.
    issued = np.full((len(features), classes or 1), nan)
    cuts = np.linspace(events.first_scored, len(features), REFITS + 1, dtype=int)
    for refit, (start, stop) in enumerate(pairwise(cuts)):
        come = start - events.table.delay
        known, labels = features[:come], events.labels[:come]
        if refit % REFITS_A_SEARCH == 0:
            trees = _best_size(settings, known, labels)
        model = lightgbm.train(settings, lightgbm.Dataset(known, labels), trees)
        answers = np.reshape(model.predict(features[start:stop]), (stop - start, -1))
        issued[start:stop] = np.hstack([1 - answers, answers]) if classes == 2 else answers
    return issued


def _best_size(settings: dict[str, object], known: pd.DataFrame, labels: np.ndarray) -> int:
    """The number of trees that does best on the newest 15% of the labels."""
    split = len(labels) * 85 // 100
    older = lightgbm.Dataset(known[:split], labels[:split])
    newer = older.create_valid(known[split:], labels[split:])
    stopping = lightgbm.early_stopping(15, verbose=False)
    model = lightgbm.train(settings, older, MOST_TREES, [newer], callbacks=[stopping])
    return max(model.best_iteration, FEWEST_TREES)
