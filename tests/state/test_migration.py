"""Committees that release 0.1.0 exported after 300 rows, in conditions that are seldom stored.

`early` has the labels of rows 300 to 399, `held` has 200 rows that wait with their labels for
default_label, and the rows of `no-columns` had no features.
"""

import json
from zipfile import ZipFile

import numpy as np
import pytest

from driftline.records import Row
from tests.fixtures import record_forecast as forecast
from tests.fixtures.write_states import FOLDER, OPTIONS
from tests.streams import new_stream, restored


@pytest.mark.parametrize(
    ("name", "settings", "version"),
    [
        ("early", {}, 4),
        ("held", {"default_label": "False", "max_waiting": 200}, 3),
        ("no-columns", {}, 4),
    ],
)
def test_it_goes_on_scoring_and_learning(name, settings, version):
    stream = new_stream(model="committee", learner=OPTIONS["committee"], **settings)
    with ZipFile(FOLDER / "exports-1.zip") as archive:
        stream.import_stream(archive.read(f"{name}.safetensors"))
    moments, rows = (
        stream.state.features.moments,
        [Row(str(n), {"x": 1.0}) for n in range(300, 400)],
    )
    assert moments.count.shape == moments.centre.shape
    output = stream.consume([Row(None, {}, "True")] * 100 if name == "no-columns" else rows)
    assert not output.alarms and output.metrics[-1].model_version == version
    assert restored(stream).consume(rows[:1]).predictions[0].model_version == version


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("debezium", "after."), ("connect", "payload."), ("both", "payload.after.")],
)
def test_a_model_that_was_learned_inside_an_envelope_takes_the_short_names(name, prefix):
    """The release learned from 400 rows that the label is yes where the amount is over 0.5."""
    stream = new_stream(model="committee", learner=OPTIONS["committee"])
    with ZipFile(FOLDER / "exports-1-envelopes.zip") as archive:
        stream.import_stream(archive.read(f"{name}.safetensors"))
    columns = ("amount", f"{prefix}amount")
    rows = [Row(None, {column: amount}) for column in columns for amount in (0.1, 0.9)]
    for predictions in (stream.score(rows), restored(stream).consume(rows).predictions):
        assert [prediction.prediction for prediction in predictions] == ["no", "yes"] * 2


def test_a_released_forecast_goes_on_until_a_reset_gives_it_lags():
    stream = new_stream(model="committee", **forecast.SETTINGS)
    with ZipFile(forecast.FILE) as archive:
        stream.import_stream(archive.read("forecast.safetensors"))
        released = json.loads(archive.read("forecast.json"))
    output = (stream := restored(stream)).consume(forecast.ROWS[forecast.STORED_ROWS :])
    found = [[p.prediction, p.lower, p.upper] for p in output.predictions[:50]]
    assert np.allclose(found, released, atol=0.01)
    last = output.metrics[-1]
    assert last.so_far.scored == 900 - 103 - 3 and last.mae < 0.2 * last.last_label_mae
    anew = stream.consume([Row(command="reset"), *forecast.ROWS[:200]])
    assert anew.predictions[0].prediction == pytest.approx(50, abs=0.1)
    assert anew.metrics[-1].seasonal_mae > 0
