"""Every later release must open the states in tests/fixtures, and go on from them."""

import json
from collections import Counter
from zipfile import ZipFile

import numpy as np
import pytest

from driftline.learners.committee import migration
from driftline.records import REPORT, Row
from driftline.state.stream_state import write_state
from driftline.storage import snapshot
from driftline.worker.store import DiskChunkStore
from tests.fixtures.write_states import FOLDER, LABELLED, LATE_LABELS, OPTIONS, ROWS, WAITING
from tests.worker.partitions import Bench

STORED = LABELLED + WAITING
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


def leaves(tree):
    """Every value of a tree, wherever it stands. An array counts whatever the order of its axes."""
    if isinstance(tree, dict):
        return [leaf for value in tree.values() for leaf in leaves(value)]
    if isinstance(tree, np.ndarray | list) and np.size(np.array(tree, object)) == 0:
        return []
    return [np.sort(tree, None).tobytes() if isinstance(tree, np.ndarray) else repr(tree)]


def opened(path):
    """The stored tree, and the tree of the stream that was opened from it."""
    shared = recovered(path)[0].partition.shared
    stored = snapshot.load(DiskChunkStore(shared.store, 0, "s"))
    loaded = write_state(shared.streams.open((0, "s")).state)
    return stored, snapshot.decode(snapshot.encode(loaded))


@pytest.mark.parametrize("model", OPTIONS)
def test_a_state_of_this_format_is_written_again_just_as_it_was_stored(model):
    stored, loaded = opened(FOLDER / f"state-{snapshot.FORMAT}-{model}.zip")
    assert snapshot.encode(loaded) == snapshot.encode(stored)


@pytest.mark.parametrize("model", OPTIONS)
def test_nothing_of_a_state_of_format_1_is_dropped(model):
    stored, loaded = opened(FOLDER / f"state-1-{model}.zip")
    if migration.is_format_1(state := stored["model"]["state"]):
        stored["model"]["state"] = migration.from_format_1(state)
    assert not stored["model"].pop("interval")["errors"].size  # Classes have no intervals.
    # Of the rows that do not wait, format 2 has no ids and times, and of the latest no outputs.
    for name in "recent", "unlearned", "unscored":
        rows, _, _, *arrays = stored[name] or [[], None, None]
        stored[name] = dict(enumerate([np.array(rows), *arrays[: 3 if name == "recent" else 4]]))
    np.testing.assert_equal(loaded["join"]["index"].pop("newest"), stored["queue"].pop("newest"))
    assert not Counter(leaves(stored)) - Counter(leaves(loaded))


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
