"""Histories and sparse weights as state: bounded, stored, and moved with their model."""

from copy import deepcopy
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from driftline.errors import StateError
from driftline.features import sparse
from driftline.features.table import ABSENT, Table, claim, use
from driftline.kernels import load_kernels
from driftline.records import Row
from driftline.state.stream_state import read_state, write_state
from driftline.storage import snapshot
from tests.features.events import delayed, payments
from tests.streams import new_stream, restored

ROWS = payments(1_500)
PROBES = [replace(row, label=None) for row in payments(20, seed=1)]


def trained(rows=ROWS, **settings):
    (stream := new_stream(keep_every=500, **settings)).consume(rows)
    return stream


def scores(stream):
    return [score.probabilities for score in stream.score(PROBES)]


def weights(stream):
    return stream.state.features.sparse.table.to_tree()["values"].tobytes()


def test_a_full_table_keeps_the_keys_in_use_and_finds_all_that_it_holds():
    load_kernels()
    (table := Table()).fit(1, 100)
    regulars, strangers = np.arange(20), np.random.default_rng(0).integers(99, 2**62, 5_000)
    for n, stranger in enumerate(strangers.tolist()):
        table.reserve(2)
        claim(table.parts(), table.values, stranger)
        use(table.parts(), entry := claim(table.parts(), table.values, n % 20))
        table.values[entry] += 1
    assert table.values[table.look_up(regulars), 0].tolist() == [250] * 20
    assert table.look_up(table.to_tree()["keys"]).tolist() == list(range(100))
    assert (table.look_up(strangers) != ABSENT).sum() == 80
    table.fit(1, 20)
    assert sorted(table.to_tree()["keys"]) == regulars.tolist()


@pytest.mark.parametrize("delay", [0, 250])
def test_full_tables_give_the_same_through_any_batches_and_restarts(monkeypatch, delay):
    monkeypatch.setattr(sparse, "MOST_BYTES", 0)
    monkeypatch.setattr(sparse, "FEWEST_KEYS", 500)
    rows = [replace(r, label=f"rare{n}") if n % 400 == 399 else r for n, r in enumerate(ROWS)]
    rows, random = delayed(rows, delay) if delay else rows, Random(0)
    stream, found, start = new_stream(max_ids=150), [], 0
    expected = restored(stream).consume(rows).predictions
    while part := rows[start : start + random.choice([1, 3, 48, 130])]:
        found += stream.consume(part).predictions
        stream.score(PROBES)
        stream, start = restored(stream) if random.random() < 0.5 else stream, start + len(part)
    assert found == expected
    features = stream.state.features
    assert (len(features.histories.table), len(features.sparse.table)) == (150, 500)


def test_a_score_is_the_next_prediction_and_changes_nothing():
    stream = trained(ROWS[:1_250])
    expected = [restored(stream).consume([row]).predictions[0].probabilities for row in PROBES]
    before = dict(stream.store)
    assert scores(stream) == expected and restored(stream).store == before


def test_a_streams_size_counts_its_tables():
    small, large = trained(ROWS[:100]), trained()
    tables = [s.state.features.sparse.table.nbytes for s in (small, large)]
    assert tables[0] < 100_000 and large.size() - small.size() > tables[1] - tables[0] > 0


def test_freezing_stops_the_sparse_models():
    stream = trained()
    before = weights(stream)
    stream.consume([Row(command="freeze"), *ROWS[:50]])
    assert weights(stream) == before
    stream.consume([Row(command="resume"), ROWS[0]])
    assert weights(stream) != before


def test_a_rollback_takes_back_what_the_sparse_models_learned():
    stream = trained()
    kept = stream.state.training.versions.kept[0]
    stream.consume([Row(features={"before_row": float(kept["row"])}, command="rollback")])
    assert weights(stream) == weights(trained(ROWS[: kept["row"]])) != weights(trained())


def test_a_reset_forgets_histories_and_weights():
    features = trained([*ROWS, Row(command="reset")]).state.features
    assert not len(features.histories.table) and not len(features.sparse.table)


def test_an_import_brings_histories_and_weights():
    donor, stream = trained(), trained(payments(300, seed=2))
    stream.import_model(donor.export())
    assert scores(stream) == scores(donor)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("histories", "table", "hand"), 10**6),
        (("histories", "table", "uses"), np.zeros(3, np.uint8)),
        (("histories", "averages"), np.zeros(2)),
        (("sparse", "table", "values"), np.zeros((2, 8), np.float32)),
        (("sparse", "outputs"), -1),
        (("columns", "histories", "terminal", "gap"), 10**6),
        (("columns", "advice", "names"), {"-9": 0}),
        (("columns", "partners"), {"payer": "nobody"}),
        (("columns", "clock"), "amount"),
    ],
)
def test_an_impossible_state_is_refused(path, value):
    stream = trained(ROWS[:300])
    part = (tree := snapshot.decode(snapshot.encode(write_state(stream.state))))["features"]
    read_state(deepcopy(tree), stream.steps)
    for name in path[:-1]:
        part = part[name]
    part[path[-1]] = value
    with pytest.raises(StateError):
        read_state(tree, stream.steps)


def test_a_new_column_leaves_a_frozen_models_scores_as_they_were():
    stream = trained([*ROWS, Row(command="freeze")])
    plain = restored(stream)
    later = [replace(row, label=None) for row in payments(300, seed=3)]
    plain.consume(later)
    stream.consume(replace(row, features=row.features | {"app": "new"}) for row in later)
    assert "app" in stream.state.features.columns
    assert scores(stream) == scores(plain)
