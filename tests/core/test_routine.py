"""The short cuts for ordinary rows must change nothing."""

import struct
from dataclasses import replace
from random import Random

import pytest

from pipeline.records import FREEZE, REPORT, RESET, RESUME, Numbers, Row
from pipeline.settings.model import ModelSettings
from pipeline.training.steps import Steps

ODD_ROWS = [
    lambda row: replace(row, label=None),
    lambda row: replace(row, label=None, id=None),
    lambda row: replace(row, label="rare"),
    lambda row: replace(row, label=0.5),
    lambda row: replace(row, time=None if row.time else 5),
    lambda row: replace(row, features={"b": 1.0, "a": 2.0}),
    lambda row: replace(row, features={"a": 1.0, "b": None}),
    lambda row: replace(row, features={"a": 1.0}),
    lambda row: replace(row, features=None, id=str(int(row.id) - 30)),
    *(lambda row, c=command: replace(row, command=c) for command in (FREEZE, REPORT, RESET)),
    *[lambda row: Row(command=RESUME)] * 5,
]


def script(seed):
    random, rows = Random(seed), []
    for n in range(1_500):
        features = {"a": random.random(), "b": random.random()} | ({"c": 1.0} if n > 1_200 else {})
        row = Row(str(n), features, str(features["a"] > 0.5), n + 1 if seed % 2 else None)
        rows.append(random.choice(ODD_ROWS)(row) if random.random() < 0.02 else row)
        if n % 50 == 0:  # Or one row would wait for good, and none be routine again.
            rows += [Row(r.id, label="True") for r in rows[-70:] if r.features and not r.label]
    return rows


def packed(row):
    if not row.features or None in row.features.values():
        return row
    values = struct.pack(f"{len(row.features)}d", *row.features.values())
    return replace(row, features=Numbers(tuple(row.features), values))


def run(rows, in_blocks=False, **settings):
    settings = ModelSettings(model="tests.learners.linear:Linear", **settings)
    stream = streams.Stream("s", Steps(settings), {}, in_blocks)
    outputs = [stream.consume(rows[start : start + 370]) for start in range(0, len(rows), 370)]
    stream.save()
    return outputs, stream.store


@pytest.mark.parametrize("window", [7, 100, 250])
@pytest.mark.parametrize("seed", range(6))
def test_routine_rows_give_the_same_output_and_state(monkeypatch, seed, window):
    filed, file = [], streams.file_routine_rows
    monkeypatch.setattr(
        streams, "file_routine_rows", lambda *a: filed.append(file(*a)) or filed[-1]
    )
    quick = run(script(seed), window=window), run([*map(packed, script(seed))], window=window)
    assert sum(map(len, filed)) > 500
    monkeypatch.setattr(streams, "has_routine", lambda _: False)
    assert quick == (run(script(seed), window=window),) * 2


@pytest.mark.parametrize("settings", [{}, {"task": "regression", "horizon": 2, "label": "a"}])
def test_blocks_hold_the_same_predictions(settings):
    rows = [replace(row, label=None) if settings else row for row in script(0)]
    in_blocks = run([*map(packed, rows)], True, **settings)[0]
    for output, expected in zip(in_blocks, run(rows, **settings)[0], strict=True):
        assert [p for block in output.blocks for p in block.records()] == expected.predictions
        assert expected.predictions and not output.predictions
