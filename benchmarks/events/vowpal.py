"""Vowpal Wabbit: a hashed linear model that learns each label as it comes."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.events.tables import Events
from benchmarks.peers.scripts import python_for

WORKER = Path(__file__).with_name("vowpal_worker.py")
RATES = (0.5, 0.1)
MOST_WORDS = 200
SCALING_ROWS = 1_000


def predict(events: Events, rate: float) -> np.ndarray:
    """Each row's chances, or its number."""
    classes, delay = len(events.classes), events.table.delay
    early = min(SCALING_ROWS, events.first_scored - delay)
    mean, spread = events.labels[:early].mean(), events.labels[:early].std() or 1
    if not classes:
        labels, loss = (events.labels - mean) / spread, "squared"
    elif classes == 2:
        labels, loss = 2 * events.labels - 1, "logistic --link logistic"
    else:
        labels, loss = events.labels + 1, f"logistic --oaa {classes} --probabilities"
    rows = zip(map(str, labels.tolist()), *_namespaces(events.features, early), strict=True)
    arguments = f"{delay} --bit_precision 22 --learning_rate {rate} --loss_function {loss}"
    command = [python_for(WORKER), "-P", str(WORKER), *arguments.split()]
    output = subprocess.check_output(command, input="\n".join(map(" ".join, rows)), text=True)
    answers = np.array([json.loads(line) for line in output.splitlines()]).reshape(len(labels), -1)
    if not classes:
        return mean + spread * answers
    return np.hstack([1 - answers, answers]) if classes == 2 else answers


def _namespaces(features: pd.DataFrame, early: int) -> Iterator[list[str]]:
    """Each column's part of every example. Numbers are scaled by the first `early` rows."""
    for place, (name, column) in enumerate(features.items()):
        if column.dtype == "category" or name in ("time.hour", "time.day"):
            cells = [f"v{code}" for code in pd.factorize(column)[0]]
        elif column.dtype == "str":
            words = (re.findall(r"\w+", text.lower()) for text in column.fillna(""))
            cells = [" ".join(each[:MOST_WORDS]) for each in words]
        else:
            values = pd.Series(np.arcsinh(column.to_numpy(float)))
            scaled = (values - values[:early].mean()) / (values[:early].std() or 1)
            cells = [f"x:{x:.3f}" for x in scaled.fillna(0).clip(-6, 6)]
        yield [f"|c{place} {cell}" for cell in cells]
