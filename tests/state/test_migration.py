"""Committees that release 0.1.0 exported after 300 rows, in conditions that are seldom stored.

`early` has the labels of rows 300 to 399, `held` has 200 rows that wait with their labels for
default_label, and the rows of `no-columns` had no features.
"""

from zipfile import ZipFile

import pytest

from driftline.records import Row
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
