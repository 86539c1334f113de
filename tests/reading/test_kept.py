import csv
import json
from dataclasses import replace

import pyarrow as pa
import pytest

import driftline
from driftline.errors import DriftlineError
from driftline.records import Row
from tests.streams import new_stream

EVENTS = [
    {
        "order": 2**60 + n,
        "zip": f"0{n % 7}134",
        "day": f"{13 + n % 9}/02/2024",
        "amount": n % 13 + 0.25,
        "count": n,
        "verdict": f"it was {n * n % 3 == 1}",
        "label": str(n * n % 3),
    }
    for n in range(250)
]
KEEP = ["order", "zip", "day", "amount", "count", "verdict"]


def source(form, folder):
    if form == "frame":
        return pa.Table.from_pylist(EVENTS)
    with (path := folder / f"events.{form}").open("w", newline="") as file:
        if form == "csv":
            csv.writer(file).writerows([EVENTS[0], *(event.values() for event in EVENTS)])
        else:
            file.writelines(f"{json.dumps(event)}\n" for event in EVENTS)
    return path


@pytest.mark.parametrize("form", ["csv", "jsonl", "frame"])
def test_kept_fields_come_back_exactly_and_change_no_prediction(form, tmp_path):
    data, settings = source(form, tmp_path), {"ignore": ["order", "verdict"], "label_delay": 20}
    kept = driftline.evaluate(data, keep=KEEP, **settings)
    expected = [{name: event[name] for name in sorted(KEEP)} for event in EVENTS]
    expected = [fields | {"order": str(fields["order"])} for fields in expected]
    assert repr([prediction.kept for prediction in kept.predictions]) == repr(expected)
    plain = driftline.evaluate(data, **settings)
    assert [replace(prediction, kept={}) for prediction in kept.predictions] == plain.predictions
    assert (kept.columns, kept.metrics) == (plain.columns, plain.metrics)


def test_a_misspelt_field_is_refused(tmp_path):
    with pytest.raises(DriftlineError, match=r"--keep: .* Did you mean 'amount'"):
        driftline.evaluate(source("csv", tmp_path), keep=["amuont"])


def test_a_stream_keeps_the_features_of_rows_that_have_no_copies():
    stream = new_stream(keep=["card", "note"])
    rows = [
        Row("a", {"card.id": "007", "x": 1.0}),
        Row("a", None, "yes"),
        Row("refused", {"card.id": "1"}, 0.5),
        Row(command="report"),
        Row("b", {"note": 2.0}),
    ]
    expected = [{"card.id": "007", "note": None}, {"card": None, "note": 2}]
    assert [prediction.kept for prediction in stream.consume(rows).predictions] == expected
    assert stream.score(rows[:1])[0].kept == expected[0]


def test_a_loaded_model_keeps_fields_that_it_does_not_know(tmp_path):
    file = tmp_path / "model.safetensors"
    driftline.evaluate(source("frame", tmp_path), ignore=["order", "verdict"], save=file)
    model = driftline.load(file, keep=["verdict"])
    for rows in EVENTS[:1], pa.Table.from_pylist(EVENTS[:1]):
        assert model.predict(rows)[0].kept == {"verdict": EVENTS[0]["verdict"]}
