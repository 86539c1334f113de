import pyarrow as pa
import pytest
from pyarrow import parquet

from driftline.errors import DriftlineError


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path)


def test_parts_are_read_in_natural_order_with_their_partitions(opened, tmp_path):
    write(tmp_path / "month=10/city=New%20York/part-0.parquet", x=[3], y=["a"])
    write(tmp_path / "month=9/city=__HIVE_DEFAULT_PARTITION__/part-10.parquet", x=[2], y=["b"])
    write(tmp_path / "month=9/city=__HIVE_DEFAULT_PARTITION__/part-2", x=[1], y=["a"])
    write(tmp_path / "_temporary/part-0.parquet", x=[9], y=["a"])
    for name in ("_SUCCESS", ".part-0.parquet.crc", "notes.txt"):
        (tmp_path / name).touch()
    source = opened(tmp_path, id="month")
    assert [(row.id, row.features, row.label) for row in source.all] == [
        ("9", {"x": 1}, "a"),
        ("9", {"x": 2}, "b"),
        ("10", {"x": 3, "city": "New York"}, "a"),
    ]
    assert (source.total, source.read["skipped_files"]) == (3, ["notes.txt"])


def test_parts_may_differ_in_their_columns_and_types(opened, tmp_path):
    write(tmp_path / "0.parquet", card=pa.array([], pa.struct({"age": pa.int8()})))
    write(tmp_path / "1.parquet", x=[1], old=[None], y=["a"])
    write(tmp_path / "2.parquet", y=["b"], x=[2.5], card=[{"age": 3}])
    assert [(row.features, row.label) for row in opened(tmp_path).all] == [
        ({"x": 1, "old": None}, "a"),
        ({"x": 2.5, "card.age": 3}, "b"),
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [("1.parquet", "cannot be read as Parquet in 1.parquet"), ("_delta_log", "outdated rows")],
)
def test_a_folder_whose_rows_would_be_wrong_is_refused(opened, tmp_path, name, message):
    write(tmp_path / "0.parquet", x=[1], y=["a"])
    (tmp_path / name).touch()
    with pytest.raises(DriftlineError, match=message):
        opened(tmp_path)
