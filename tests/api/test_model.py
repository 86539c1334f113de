from pathlib import Path

import pytest

import driftline
from driftline.batch import in_batches, in_rows
from driftline.local.evaluate import outputs
from driftline.producers.sources import open_source
from driftline.records import FREEZE, Row
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from tests.learners.linear import Linear

pytestmark = pytest.mark.usefixtures("no_settings")

FILE = "model.safetensors"
READING = {"id": "order", "categorical": ["zip"]}


class Fragile(Linear):
    def predict(self, state, batch):
        if (batch.values.abs() > 2).any():
            raise ArithmeticError("too large")
        return super().predict(state, batch)


def answers(predictions):
    return [(p.prediction, p.probabilities, p.model_version) for p in predictions]


def test_it_predicts_what_the_frozen_stream_would_however_the_rows_come(orders):
    orders.to_parquet("orders.parquet")
    driftline.evaluate(orders[:650], **READING, window=50, save=FILE)
    settings = ModelSettings(categorical=["zip"], window=50)
    rows = list(
        in_rows(open_source("orders.parquet", SourceSettings(id="order"), settings).batches)
    )
    rows.insert(650, ("default", Row(command=FREEZE)))
    expected = answers(
        p for _, output in outputs(in_batches(rows), settings) for p in output.predictions
    )[650:]
    assert {version for _, _, version in expected} == {13}

    later, model = orders[650:], driftline.load(FILE)
    assert set(model.columns) == {"shop", "amount", "zip", "kind", "at"}
    assert answers(model.predict(later)) == expected
    model = driftline.load(FILE)
    singly = [model.predict_one(row) for _, row in later[:60].iterrows()]
    assert answers(singly + model.predict(later[60:].to_dict("records"))) == expected
    assert model.predict([]) == model.predict(later[:0]) == []


def test_a_forecast_takes_its_settings_from_the_file_and_follows_the_present_value(orders):
    walk = orders[["amount"]].fillna(0).cumsum()
    driftline.evaluate(walk, model=Linear, task="regression", label="amount", horizon=1, save=FILE)
    low, high = driftline.load(FILE, model=Linear).predict([{"amount": -20}, {"amount": 0}])
    assert low.lower < low.prediction < low.upper and low.prediction + 10 < high.prediction


def test_files_and_rows_that_cannot_be_used_are_refused(orders):
    def refused(message, call, *arguments, **keywords):
        with pytest.raises(driftline.DriftlineError, match=message):
            call(*arguments, **keywords)

    driftline.evaluate(orders[:50], model=Linear, save=FILE)
    refused("not been trained", driftline.load, FILE, model=Linear)
    driftline.evaluate(orders[:200], model=Linear, save=FILE)
    refused("may not choose the code", driftline.load, FILE)
    refused("window 100, not 5", driftline.load, FILE, model=Linear, window=5)
    model = driftline.load(FILE, model=Linear)
    refused("Row 1 has none of the model's columns", model.predict, [{"zip": 1}, {"Zip": 1}])
    refused("predict_one", model.predict, {"zip": 1})
    refused("dict of features", model.predict, [[1, 2]])
    Path(FILE).write_bytes(Path(FILE).read_bytes()[:-1])
    refused("damaged", driftline.load, FILE, model=Linear)


def test_a_model_that_fails_says_so_from_then_on(orders):
    driftline.evaluate(
        orders[:200].assign(amount=[0, 1] * 100)[["amount", "kind"]], model=Fragile, save=FILE
    )
    model = driftline.load(FILE, model=Fragile)
    assert model.predict_one({"amount": 1}).prediction
    for amount in (3, 1):
        with pytest.raises(driftline.DriftlineError, match="too large"):
            model.predict_one({"amount": amount})
