import gc
import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from click.testing import CliRunner

import driftline
from driftline.cli.main import driftline as command
from tests.learners.linear import Linear

pytestmark = pytest.mark.usefixtures("no_settings")

BY_SHOP = {"model": Linear, "id": "order", "stream_by": "shop"}


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_frame_gives_the_commands_results_in_its_own_order(orders, convert):
    orders.to_parquet("orders.parquet")
    options = "--model tests.learners.linear:Linear --id order --stream-by shop --label-delay 7"
    done = CliRunner().invoke(command, f"evaluate orders.parquet {options}", catch_exceptions=False)
    assert done.exit_code == 0

    result = driftline.evaluate(convert(orders), **BY_SHOP, label_delay=7, out="mine")

    by_id = {record["id"]: record for record in lines("out/predictions.jsonl")}
    assert [asdict(p) for p in result.predictions] == [by_id[str(n)] for n in orders["order"]]
    assert [asdict(m) for m in result.metrics] == lines("out/metrics.jsonl")
    assert result.summary["accuracy"] > result.summary["majority_accuracy"]
    assert result.summary == json.loads(Path("mine/summary.json").read_text())


def test_a_dataset_is_named_and_nothing_is_left_behind():
    threads, thresholds = torch.get_num_threads(), gc.get_threshold()
    torch.set_num_threads(2)
    gc.set_threshold(701)
    try:
        result = driftline.evaluate("sine1", model=Linear, limit=6000)
        assert (torch.get_num_threads(), gc.get_threshold()[0]) == (2, 701)
    finally:
        torch.set_num_threads(threads)
        gc.set_threshold(*thresholds)
    assert len(result.predictions) == 6000 and len(repr(result)) < 300
    assert [alarm.kind for alarm in result.alarms if alarm.row > 5000][:1] == ["concept"]
    assert not list(Path().iterdir())


@pytest.mark.parametrize("label_delay", [0, 3])
def test_refused_rows_keep_their_places(orders, label_delay):
    result = driftline.evaluate(
        orders.assign(refunded=[*orders["refunded"].astype(str)[:-2], "?!", "True"]),
        **BY_SHOP,
        label="refunded",
        max_classes=2,
        label_delay=label_delay,
    )
    refused = [] if label_delay else [898]  # A refused late label leaves its row predicted.
    assert list(result.refused) == refused and result.summary["dead_letters"] == 1
    assert all("max_classes" in reason for reason in result.refused.values())
    ids = [None if n in refused else str(id) for n, id in enumerate(orders["order"])]
    assert [p.id for p in result.predictions] == ids


def test_a_named_index_is_a_column_but_not_the_default_label(orders):
    summary = driftline.evaluate(orders.set_index("at"), **BY_SHOP).summary
    assert (summary["read"]["label"], summary["read"]["date_columns"]) == ("refunded", ["at"])


def test_keywords_come_before_the_settings_file(orders):
    Path("driftline.toml").write_text('label = "kind"\nlimit = 50')
    summary = driftline.evaluate(orders, model=Linear, limit=20).summary
    assert (summary["read"]["label"], summary["rows"]) == ("kind", 20)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ("sea", {"windw": 5}, "Did you mean window"),
        ("sea", {"window": 0}, "Setting window"),
        ("sea", {"learner": {"rate": "high"}}, "learner.rate"),
        (Path("sea"), {}, "no dataset or file"),
        ([{"x": 1}], {}, "not a list"),
        (pd.DataFrame({"x": [], "y": []}), {}, "has no rows"),
        (pa.table([[1], [2], [3]], names=["x", "x", "y"]), {}, "Two columns are named 'x'"),
        (pd.DataFrame({"x": [1], "y": 1}), {"label": "z"}, "no column 'z'"),
    ],
)
def test_mistakes_are_named(data, settings, message):
    with pytest.raises(driftline.DriftlineError, match=message):
        driftline.evaluate(data, model=Linear, **settings)


def test_a_positive_that_names_no_class_is_refused():
    with pytest.raises(driftline.DriftlineError, match="positive is 'yes', which is none"):
        driftline.evaluate("sea", limit=300, model=Linear, positive="yes")
