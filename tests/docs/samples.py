"""Stands in for the reader's own files."""

import re

import numpy as np
import pandas as pd

COLUMN = r"\b(label|id|ignore|stream[-_]by|series)[ =]\[?\"?(\w+)"


def write_samples(example):
    """Every data file that the example names, with the columns that it names."""
    rng, rows = np.random.default_rng(0), 300
    x = rng.normal(size=rows)
    positive = re.search(r"positive[ =]\"?(\w+)", example)
    contents = {
        "id": np.arange(rows),
        "ignore": "anything",
        "stream_by": rng.choice(["a", "b"], rows),
        "series": np.tile(["a", "b"], rows // 2),
        "label": x * 2
        if "regression" in example
        else np.where(x > 0, positive[1] if positive else "yes", "no"),
    }
    named = {column: role.replace("-", "_") for role, column in re.findall(COLUMN, example)}
    if "label" not in named.values():
        named["label"] = "label"
    frame = pd.DataFrame({"x": x} | {column: contents[role] for column, role in named.items()})
    for name, suffix in re.findall(r"([\w-]+\.(csv|parquet))\b", example):
        getattr(frame, f"to_{suffix}")(name, index=False)
