"""What streams learn from values as real systems write them, and how kinds are told and kept."""

import json
import random
from dataclasses import replace
from math import isnan
from pathlib import Path

import pandas as pd
import pytest

import driftline
from driftline.errors import DriftlineError
from driftline.reading.kinds import marked
from driftline.reading.stage import ValueState
from driftline.records import RESET, Row
from driftline.state import migration
from tests.inputs import INPUTS
from tests.streams import new_stream, restored

pytestmark = pytest.mark.usefixtures("no_settings")


def write_lines(records):
    Path("rows.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return "rows.jsonl"


@pytest.mark.parametrize("kind", INPUTS)
def test_a_file_of_such_values_is_learned(kind):
    make, least = INPUTS[kind]
    pd.DataFrame(make()).to_csv("rows.csv", index=False)
    result = driftline.evaluate("rows.csv")
    assert result.summary["accuracy"] > least and len(result.predictions[-1].probabilities) == 2


def classes(labels, **settings):
    stream = new_stream(**settings)
    assert not stream.consume([Row(features={"x": 1.0}, label=label) for label in labels]).rejected
    return restored(stream).state.classes


def test_spellings_of_a_class_are_one_class_and_are_listed():
    found = classes(["Yes", "no", "yes", " NO", "Yes", "N/A", "?", "TRUE", "+1", 1.0])
    assert found.names() == ["Yes", "no", "TRUE"]
    assert found.respelt == {"yes": "Yes", " NO": "no"}
    assert classes(["EU", "AS", "NA"]).names() == ["EU", "AS", "NA"]


def test_a_boolean_label_has_one_name_in_a_frame_and_in_its_csv_file():
    frame = pd.DataFrame({"x": range(200), "y": [True, False] * 100})
    frame.to_csv("a.csv", index=False)
    assert driftline.evaluate("a.csv").predictions == driftline.evaluate(frame).predictions


def test_spellings_stay_apart_where_that_is_set_or_both_are_classes_already():
    assert classes(["Aa", "aa", "NA"], categorical=["label"]).names() == ["Aa", "aa", "NA"]
    Path("a.csv").write_text("x,y\n" + "1,Aa\n1,aa\n2,Aa\n2,aa\n" * 300)
    result = driftline.evaluate("a.csv", categorical=["y"])
    assert list(result.predictions[-1].probabilities) == ["Aa", "aa"]
    assert not [alarm for alarm in result.alarms if "setting" in alarm.message]

    stream = new_stream()
    stream.state.classes.indices |= {"Yes": 0, "yes": 1, " no": 2}
    assert [stream._encoder.encode(label) for label in ("yes", "Yes", " no")] == [1, 0, 2]


def test_a_number_to_predict_may_be_written_as_text():
    encode = new_stream(task="regression")._encoder.encode
    assert [encode(text) for text in ("$1,200.50", " 7 ", "0:01:30", "true")] == [1200.5, 7, 90, 1]
    assert isnan(encode("N/A"))
    ((_, reason),) = new_stream().consume([Row("7", label="N/A")]).rejected
    assert "an id and a label" in reason


def test_a_source_tells_the_kind_of_a_column_just_as_a_setting_does():
    draw = random.Random(0)
    rows = [
        Row(features={"a": draw.choice(["up", "down"]), "b": f"item number {n % 90}"}, label=n % 2)
        for n in range(300)
    ]
    told = {"a": "text", "b": "categorical"}
    sent = [
        replace(r, features={k: marked(v, told[k]) for k, v in r.features.items()}) for r in rows
    ]
    stream = new_stream()
    assert stream.consume(sent) == new_stream(text=["a"], categorical=["b"]).consume(rows)
    columns = stream.state.features.columns
    assert columns.texts == ["a"] and "b" in columns.ids


def test_a_setting_that_names_no_column_is_never_silent():
    rows = [Row(features={"zip": 1.0}, label=n % 2) for n in range(2_000)]
    stream = new_stream(numeric=["zip"], text=["nite"])
    (alarm,) = stream.consume(rows[:999]).alarms + restored(stream).consume(rows[999:]).alarms
    assert (alarm.kind, alarm.row) == ("data", 1_000) and "text lists 'nite'" in alarm.message

    file = write_lines({"note": "a", "x": n, "y": n % 2} for n in range(200))
    with pytest.raises(DriftlineError, match=r"text: .*'nite'. Did you mean 'note'"):
        driftline.evaluate(file, text=["nite"])
    driftline.evaluate(file, save="m.safetensors")
    with pytest.raises(DriftlineError, match=r"numeric: .* no column 'z'"):
        driftline.load("m.safetensors", numeric=["z"])


def test_a_saved_model_reads_values_as_its_stream_did():
    records = [
        {"area": area, "meta": json.dumps({"shelf": shelf}), "y": (area > "5") == (shelf == 7)}
        for area, shelf in zip(
            *(
                random.Random(n).choices(c, k=1_000)
                for n, c in enumerate([["02134", "60601"], [7, 8]])
            ),
            strict=True,
        )
    ]
    driftline.evaluate(write_lines(records), save="m.safetensors")
    model = driftline.load("m.safetensors")
    assert set(model.columns) == {"area", "meta.shelf"}
    rows = [{"area": 60601, "meta": {"shelf": 7}}, {"area": "60601", "meta": '{"shelf": 8}'}]
    assert [p.prediction for p in model.predict(rows)] == ["true", "false"]


def test_options_may_name_fields_of_json_in_a_string():
    draw = random.Random(0)
    inner = [{"n": n, "x": draw.random(), "y": n % 3 == 0, "why": [n % 3]} for n in range(300)]
    frame = pd.DataFrame({"meta": map(json.dumps, inner), "z": 1.0})
    options = {"label": "meta.y", "id": "meta.n", "ignore": ["meta.why"], "save": "m.safetensors"}
    assert driftline.evaluate(frame, **options).predictions[-1].id == "299"
    assert set(driftline.load("m.safetensors").columns) == {"meta.x", "z"}
    with pytest.raises(DriftlineError, match=r"no column 'meta.whi'"):
        driftline.evaluate(frame, ignore=["meta.whi"])


def test_columns_of_format_1_keep_their_kinds_until_a_reset():
    stream = new_stream()
    numbers = {"user_id": 0, "created_at": 1, "mixed": 2}
    layout = {
        "owners": [],
        "numbers": numbers,
        "dates": {},
        "categories": {"area": {"7": 3}, "mixed": {"-": 4}},
    }
    stream.state.values = ValueState.from_tree(migration._values(layout))
    row = Row(features={"user_id": 7.0, "created_at": 1.7e9, "mixed": "-", "area": "7"})
    (stream := restored(stream)).consume([row] * 5)
    columns = stream.state.features.columns
    assert (set(columns.numbers), set(columns.categories)) == (
        {"user_id", "created_at"},
        {"area", "mixed"},
    )
    stream.consume([Row(command=RESET), *[row] * 5])
    columns = stream.state.features.columns
    assert [*columns.numbers, *columns.dates, *columns.categories] == [
        "area",
        "created_at",
        "user_id",
    ]
