import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from driftline.batch import in_rows
from driftline.errors import DriftlineError
from driftline.producers.files import json_array
from driftline.producers.files.arrow import as_arrow, read_frame
from driftline.producers.sources import source_of
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

BIG = 2**60 + 1
RECORDS = [
    {"id": BIG, "card": {"age": 3}, "price": Decimal("1.50"), "day": date(2024, 2, 1), "bad": True},
    {"id": 2, "card": None, "price": Decimal("2.00"), "day": date(2024, 2, 2), "bad": False},
]


def as_parquet(table=None):
    file = io.BytesIO()
    parquet.write_table(table or pa.Table.from_pylist(RECORDS), file)
    return file.getvalue()


def as_avro():
    kinds = {
        "id": "long",
        "card": [
            "null",
            {"type": "record", "name": "C", "fields": [{"name": "age", "type": "int"}]},
        ],
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        "day": {"type": "int", "logicalType": "date"},
        "bad": "boolean",
    }
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    file = io.BytesIO()
    fastavro.writer(file, {"type": "record", "name": "R", "fields": fields}, RECORDS, "deflate")
    return file.getvalue()


def as_json_array():
    records = [record | {"price": float(record["price"])} for record in RECORDS]
    return gzip.compress(json.dumps(records, default=str, indent=2).encode())


def as_json():
    lines = [json.dumps(r | {"price": float(r["price"])}, default=str) for r in RECORDS]
    return gzip.compress("\n\n".join(lines).encode())


@pytest.mark.parametrize("write", [as_parquet, as_avro, as_json, as_json_array])
def test_nested_and_typed_values_become_the_same_features(read, write):
    source = read(write(), "data", id="id")
    assert source.all[0] == Row(
        str(BIG), {"card.age": 3.0, "price": 1.5, "day": "2024-02-01"}, "true", 1_706_745_600_000
    )
    assert type(source.all[0].features["card.age"]) is float
    assert source.all[1].label == "false"
    assert list(read(write(), "data", ignore=["card", "id"]).all[1].features) == ["price", "day"]


@pytest.mark.parametrize("write", [as_parquet, as_avro, as_json, as_json_array])
def test_a_file_that_was_cut_short_is_refused(read, write):
    with pytest.raises(DriftlineError, match=r"cannot be read as|cut short"):
        read(write()[:-25], "data")


def test_parquet_from_pandas_loses_its_index_and_nanoseconds(read):
    moment = pa.array([1_700_000_000_000_000_001], pa.timestamp("ns", "UTC"))
    table = pa.table({"at": moment, "x": [float("nan")], "y": [1], "__index_level_0__": [9]})
    expected = datetime.fromtimestamp(1_700_000_000, UTC).isoformat()
    assert read(as_parquet(table), "data.parquet").values == [[expected, None, 1.0]]


def test_a_field_that_appears_later_is_not_taken_for_the_label(read):
    assert read('{"x": 1, "y": 0}\n{"x": 1, "y": 1, "z": 2}\n', "a.jsonl").read["label"] == "y"


def test_json_amounts_in_quotes_are_numbers_and_codes_are_not(read):
    lines = '{"x": "1.50", "zip": "01234", "y": 0}\n{"x": "2", "zip": "12345", "y": 1}\n'
    assert read(lines, "a.jsonl").values == [[1.5, "01234", 0.0], [2.0, "12345", 1.0]]


@pytest.mark.parametrize("line", ['{"x": 1,', "[1, 2]"])
def test_a_bad_json_line_is_named(read, line):
    with pytest.raises(DriftlineError, match="Line 2 is"):
        read(f'{{"x": 1, "y": 0}}\n{line}\n', "a.jsonl")


def test_a_json_array_may_be_longer_than_what_is_held(read, monkeypatch):
    monkeypatch.setattr(json_array, "MOST_CHARACTERS", 50)
    text = json.dumps([{"x": n or float("nan"), "y": "],"} for n in range(100)], indent=1)
    assert read(text, "a.json").values == [[n or None, "],"] for n in range(100)]
    with pytest.raises(DriftlineError, match=r"Line 363, at 'oops,': item 91 is not JSON"):
        read(text.replace("90", "oops"), "a.json")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("", "at its end: the JSON array needs a comma or its closing bracket"),
        (', {"x": 1', "item 2 is not JSON"),
        (", 5]", "Item 2 is 5"),
        (']\n[{"x": 2}]', "Line 2, .* more after the JSON array"),
    ],
)
def test_a_broken_json_array_gets_its_cause_named(read, rest, message):
    with pytest.raises(DriftlineError, match=message):
        read('[{"x": 1, "y": 0}' + rest, "a.json")


def test_a_frames_mixed_objects_keep_each_their_own_type():
    moment = datetime(2024, 2, 1, 18, 30)
    columns = {
        "mixed": [1, "two", Decimal("2.5"), np.float32(4)],
        "gaps": [None, float("nan"), pd.NaT, pd.NA],
        "when": [moment.date(), moment, np.datetime64(moment, "ns"), pd.NaT],
        "nested": [{"a": 1}, {"a": "x"}, np.array([7]), None],
        "id": [Decimal(BIG), BIG + 1, "007", 4],
        "y": [True, "false", False, None],
    }
    frame = pd.DataFrame(columns, dtype=object)
    table = read_frame(as_arrow(frame))
    source = source_of("frame", table, SourceSettings(id="id"), ModelSettings())
    rows = [row for _, row in in_rows(source.batches)]
    assert [{k: v for k, v in row.features.items() if v is not None} for row in rows] == [
        {"mixed": 1, "when": "2024-02-01", "nested.a": 1},
        {"mixed": "two", "when": moment.isoformat(), "nested.a": "x"},
        {"mixed": 2.5, "when": moment.isoformat(), "nested.length": 1, "nested.0": 7},
        {"mixed": 4},
    ]
    assert [row.id for row in rows] == [str(BIG), str(BIG + 1), "007", "4"]
    assert [row.label for row in rows] == ["true", "false", "false", None]
    assert set(frame.dtypes) == {np.dtype(object)}


ARFF = """% A comment
@RELATION two words

@attribute 'first wage' integer
@attribute\tday\t{1,2}
@attribute seen date "dd/MM/yyyy"
@attribute note string
@attribute class{'very good',bad}
@data
1.5,2,01/02/2024,'a, b','very good'
% Another
?,1,?,?,bad,
"""


def test_arff_keeps_its_declared_types(read):
    source = read(ARFF.replace("\n", "\r\n"), "data.ARFF")
    assert source.values == [
        [1.5, "2", "2024-02-01", "a, b", "very good"],
        [None, "1", None, None, "bad"],
    ]
    assert source.features[0] == "first wage"


def test_sparse_arff_fills_in_zeros(read):
    header = "@relation r\n@attribute a real\n@attribute b real\n@attribute c {n,y}\n@data\n"
    assert read(header + "{1 5, 2 y}\n{0 2}\n").values == [[0.0, 5.0, "y"], [2.0, 0.0, "n"]]


@pytest.mark.parametrize("row", ["1,3,?,?,bad", "x,1,?,?,bad", "1,1", "1,1,?,'open,bad"])
def test_a_bad_arff_row_is_named(read, row):
    with pytest.raises(DriftlineError, match="Line 13 "):
        read(ARFF + row, "data.arff")


@pytest.mark.parametrize("others", [{}, {"card": [{"age": 3}] * 3}], ids=["flat", "nested"])
def test_a_pandas_categorical_holds_names(read, others):
    frame = pd.DataFrame({"size": pd.Categorical([36, 38, None]), **others, "y": [0, 1, 0]})
    frame["size"] = frame["size"].cat.rename_categories(str)  # Parquet keeps only those of text.
    source = read(as_parquet(pa.table(frame)), "a.parquet")
    assert [features["size"] for features in source.meant] == ["36", "38", None]
