"""Every later release must open the states in tests/fixtures, and go on from them."""

import json
from zipfile import ZipFile

import numpy as np
import pytest

from pipeline.learners.committee import migration
from pipeline.records import REPORT, Row
from pipeline.storage import snapshot
from pipeline.worker.store import Shelf
from tests.fixtures.write_states import FOLDER, LABELLED, LATE_LABELS, OPTIONS, ROWS, WAITING
from tests.worker.partitions import Bench

STORED = LABELLED + WAITING
ADDED = {"memory": {"warned"}, "memory.columns": {"newcomers"}, "memory.scoreboard": {"tracked"}}
"""The fields that are new in format 2."""
each_fixture = pytest.mark.parametrize(
    "path",
    [FOLDER / f"state-{n + 1}-{model}.zip" for n in range(snapshot.FORMAT) for model in OPTIONS],
    ids=lambda path: path.stem,
)


def recovered(path):
    with ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    settings, export = json.loads(files.pop("settings.json")), files.pop("export.safetensors")
    bench = Bench()
    bench.changelog = {name.removeprefix("changelog/").encode(): v for name, v in files.items()}
    bench.messages = [None] * STORED  # The rows before the snapshot are not needed.
    bench.crash(**settings)
    return bench, export


def assert_same(stored, loaded, where):
    if isinstance(stored, dict):
        assert stored.keys() | ADDED.get(where, set()) == loaded.keys(), where
        for name in stored:
            assert_same(stored[name], loaded[name], f"{where}.{name}")
    elif isinstance(stored, list):
        np.testing.assert_equal(loaded, stored, where)
    else:
        np.testing.assert_array_equal(loaded, stored, where)


@each_fixture
def test_no_field_of_a_stored_state_is_dropped_or_made_up(path):
    shared = recovered(path)[0].partition.shared
    stored = snapshot.load(Shelf(shared.store, 0, "s"))
    if migration.is_format_1(state := stored["model"]["state"]):
        stored["model"]["state"] = migration.from_format_1(state)
    assert_same(stored, shared.streams.open((0, "s")).memory.pack(), "memory")


@each_fixture
def test_a_stored_stream_and_its_export_go_on_predicting_and_learning(path):
    bench, export = recovered(path)
    assert bench.ask("copy", "import", export, mode="continue")["refusal"] is None
    for stream in "s", "copy":
        bench.send(stream, [*ROWS[STORED : STORED + 70], *LATE_LABELS, *ROWS[STORED + 70 :]])
        bench.send(stream, [Row(command=REPORT)])
        assert bench.column(stream, "row") == list(range(STORED, len(ROWS)))
        metrics = bench.made["metrics", stream]
        assert min(m["accuracy"] for m in metrics) > 0.8
        assert (metrics[-1]["waiting"], metrics[-1]["model_version"]) == (0, 20)
    assert bench.column("s", "probabilities") == bench.column("copy", "probabilities")
    assert bench.ask("s", "rollback", before_row=1_000.0)["summary"]["version"] == 8
    bench.send("s", [*ROWS[:100], Row(command=REPORT)])
    assert bench.made["metrics", "s"][-1]["accuracy"] > 0.8
    assert not bench.letters
