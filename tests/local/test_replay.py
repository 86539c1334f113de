"""`replay` writes the same files as `evaluate`, byte for byte."""

import json
from dataclasses import replace

import pytest

from driftline.errors import DriftlineError
from driftline.local.evaluate import evaluate
from driftline.local.replay import replay
from driftline.local.results import KINDS
from driftline.operations.tail import tail
from driftline.producers.sources import open_source
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from driftline.settings.worker import WorkerSettings
from tests.series.fleets import FORECAST, fleet
from tests.worker.outside import LINEAR, make_rows


def assert_same(source, reading, model, kafka, folder):
    def opened():
        return open_source(str(source), reading, model)

    offline = evaluate(opened(), model, folder / "evaluate", lambda done: None)
    online = replay(opened(), kafka, WorkerSettings(), model, folder / "replay", lambda done: None)

    assert online["scored"] > 0
    assert online | {"seconds": 0} == offline | {"seconds": 0}
    for kind in KINDS:
        first, second = (folder / run / f"{kind}.jsonl" for run in ("evaluate", "replay"))
        assert first.read_bytes() == second.read_bytes()
    return online


@pytest.mark.parametrize("learner", ["aoil", "ilstm", "committee"])
def test_with_each_learner(learner, kafka, tmp_path):
    assert_same("sea", SourceSettings(limit=750), ModelSettings(model=learner), kafka, tmp_path)


def test_with_8_streams_over_4_partitions_and_late_labels_and_again_under_one_name(kafka, tmp_path):
    lines = [{"shop": s, **row.features, "label": row.label} for s, row in make_rows(3000, 8)]
    lines[2000]["label"] = 0.5
    (file := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, lines)))
    reading, kafka = SourceSettings(stream_by="shop", label_delay=50), replace(kafka, partitions=4)

    summary = assert_same(file, reading, LINEAR, kafka, tmp_path)
    assert (summary["streams"], summary["dead_letters"]) == (8, 1)
    assert_same("sea", SourceSettings(limit=250), LINEAR, kafka, tmp_path)


def test_in_json_with_reasons_and_kept_fields(kafka, tmp_path):
    lines = [{"order": row.id, **row.features, "label": row.label} for _, row in make_rows(450, 1)]
    (file := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, lines)))
    model = replace(LINEAR, flag_rate=0.1, explain=2, keep=["order", "x"])
    reading, kafka = SourceSettings(ignore=["order"]), replace(kafka, output_format="json")
    summary = assert_same(file, reading, model, kafka, tmp_path)
    assert summary["flagged"] and summary["curve"] and set(summary["importance"]) == {"x", "y"}
    last = json.loads(b"".join(tail(kafka, "predictions", follow=False)).splitlines()[-1])
    assert last["kept"] == {"order": "r449", "x": lines[-1]["x"]} and len(last["reasons"]) == 2


def test_with_a_fleet(kafka, tmp_path):
    fleet(30, 40).to_csv(file := tmp_path / "fleet.csv", index=False)
    assert_same(file, SourceSettings(), ModelSettings(**FORECAST), kafka, tmp_path)


def test_a_worker_that_stops_ends_the_replay_with_its_reason(kafka, tmp_path):
    model = replace(LINEAR, preset="paper")
    source = open_source("sea", SourceSettings(limit=10), model)
    with pytest.raises(DriftlineError, match=r"The worker stopped.*no preset"):
        replay(source, kafka, WorkerSettings(), model, tmp_path, lambda done: None)
