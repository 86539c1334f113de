import pytest

from driftline.errors import DriftlineError
from driftline.producers.sources import open_source
from driftline.reading.kinds import CATEGORICAL, marked
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.settings.source import DEFAULT_STREAM, SourceSettings

SHOPS = "order,shop,zip,amount,paid\n007,NA,01234,5,1\n7,EU,1234,6,0\n8,,99,7,\n"


def test_ids_streams_and_labels_are_no_features(read):
    source = read(SHOPS, id="order", stream_by="SHOP", categorical=["zip"])
    assert source.pairs == [
        ("NA", Row("007", {"zip": marked("01234", CATEGORICAL), "amount": 5.0}, 1.0)),
        ("EU", Row("7", {"zip": marked("1234", CATEGORICAL), "amount": 6.0}, 0.0)),
        (DEFAULT_STREAM, Row("8", {"zip": marked("99", CATEGORICAL), "amount": 7.0}, None)),
    ]
    assert source.features == ["zip", "amount"]
    assert source.read["rows_without_a_label"] == 1


@pytest.mark.parametrize(
    ("header", "settings", "label"),
    [
        ("a,Class,c", {}, "Class"),
        ("TARGET,b,c", {}, "TARGET"),
        ("a,b,c", {}, "c"),
        ("a,b,c", {"id": "c"}, "b"),
        ("a,b,c", {"ignore": ["c"]}, "b"),
        ("a,label,c", {"label": "A"}, "a"),
    ],
)
def test_the_label_is_chosen_by_name_or_else_last(read, header, settings, label):
    source = read(f"{header}\n1,2,3\n4,5,6\n", **settings)
    assert source.read["label"] == label
    assert label not in source.all[0].features


def test_limit_counts_rows(opened):
    source = opened("sea", limit=7, ignore=["f1"])
    assert (len(source.all), source.total, list(source.all[0].features)) == (7, 7, ["f2", "f3"])


def test_late_labels_follow_their_rows_and_none_is_lost(read):
    source = read("s,x,y\na,1,0\nb,2,1\na,3,\nb,4,0\n", stream_by="s", label_delay=2)
    assert [(stream, row.id, row.features, row.label) for stream, row in source.pairs] == [
        ("a", "row-0", {"x": 1.0}, None),
        ("b", "row-1", {"x": 2.0}, None),
        ("a", "row-2", {"x": 3.0}, None),
        ("a", "row-0", None, 0.0),
        ("b", "row-3", {"x": 4.0}, None),
        ("b", "row-1", None, 1.0),
        ("b", "row-3", None, 0.0),
    ]


def test_late_labels_use_the_id_column(read):
    assert [row.id for row in read(SHOPS, id="order", label_delay=9).all][3:] == ["007", "7"]


def test_a_lone_column_can_be_forecast(read):
    assert read("y\n1.5\n2.5\n", horizon=1, task="regression").values == [[1.5], [2.5]]


COUNTS = "x,y\n" + "".join(f"1,{n % 300}\n" for n in range(2_000))


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (SHOPS, {"label": "payd"}, "no column 'payd'. Did you mean 'paid'"),
        (SHOPS, {"ignore": ["xyz"]}, "--ignore: there is no column 'xyz'. The columns are 'order'"),
        (SHOPS, {"label": "paid", "id": "paid"}, "cannot also be"),
        (SHOPS, {"label_delay": 1, "horizon": 1}, "--horizon"),
        (SHOPS, {"max_columns": 2}, "max_columns"),
        (SHOPS, {"label": "shop", "task": "regression"}, "needs numbers"),
        ("id,x,y\n1,1,1\n1,2,0\n", {"id": "id", "label_delay": 1}, "twice"),
        ("class,x,target\n1,2,3\n", {}, "Choose with --label"),
        ("x,y\n1,1\n2,0.5\n", {}, "fractions such as 0.5. .* --task regression"),
        (COUNTS, {"limit": 5}, "300 different numbers.* --task regression"),
        ("y\n1\n0\n", {}, "no column to learn from"),
    ],
    ids=range(11),
)
def test_mistakes_are_refused_before_any_row_is_asked_for(tmp_path, content, settings, message):
    (tmp_path / "data.csv").write_text(content)
    reading = {k: v for k, v in settings.items() if hasattr(SourceSettings(), k)}
    model = {k: v for k, v in settings.items() if k not in reading}
    with pytest.raises(DriftlineError, match=message):
        open_source(str(tmp_path / "data.csv"), SourceSettings(**reading), ModelSettings(**model))


def test_many_numbered_classes_can_be_insisted_on(read):
    assert read(COUNTS, categorical=["y"]).all[299].label == marked(299, CATEGORICAL)


def test_an_unknown_name_gets_the_nearest(opened, tmp_path):
    with pytest.raises(DriftlineError, match="Did you mean electricity"):
        opened("Electricty")
    with pytest.raises(DriftlineError, match="is a folder"):
        opened(tmp_path)


def test_a_name_means_the_dataset_even_beside_a_file_of_that_name(opened, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sine1").write_text("x,y\n1,0\n")
    assert "./sine1" in opened("sine1", limit=1).read["note"]
    assert opened("./sine1").values == [[1.0, 0.0]]
