"""Streams that should not have been made: the warning, and `models delete`."""

import json

from driftline.conformance import scripts
from driftline.labels.join import DAY
from driftline.worker import commands
from tests.worker.partitions import Bench

ROWS = scripts.flipping(300, flip=300)


def listed(bench):
    return [summary["stream"] for summary in json.loads(bench.ask("0", "list")["file"])]


def test_a_stream_for_each_row_is_warned_of_early_and_a_fleet_is_not(caplog):
    fleet, mistaken = Bench(), Bench()
    for number in range(250):
        fleet.send(f"shop{number}", ROWS[:2])
    assert not caplog.records
    for number in range(250):
        mistaken.send(f"order{number}", ROWS[:1])
    (warning,) = caplog.messages
    assert "200 streams" in warning and "stream_by" in warning and "models delete" in warning


def test_a_deleted_stream_leaves_nothing_and_starts_anew_through_any_crash():
    bench = Bench(expire_days=1)
    bench.send("kept", ROWS[:10])
    for stream in "s", "gone":
        bench.send(stream, ROWS[:150], save=stream == "s")
        bench.send(stream, ROWS[150:])
        assert bench.ask(stream, "delete")["summary"]["state"] == "deleted"
        assert not bench.state(stream)
    bench.send("s", ROWS[:50])
    bench.crash(expire_days=1)
    bench.send("s", ROWS[50:100])
    assert bench.column("s", "row") == [*range(300), *range(100)]
    assert bench.column("s", "prediction")[300:] == [None] * 100
    assert "no such stream" in bench.ask("gone", "delete")["refusal"]

    bench.ask("s", "delete")
    bench.send("late", ROWS[:1], 3 * DAY)
    assert listed(bench) == ["late"]


def test_a_quarantined_stream_can_be_deleted():
    bench = Bench()
    bench.send("s", ROWS, save=True)
    del bench.changelog[next(key for key in bench.changelog if b"/state" in key)]
    bench.crash()
    assert bench.ask("s", "delete")["refusal"] is None
    bench.crash()
    assert not bench.state("s") and listed(bench) == []


def test_pruning_deletes_only_small_streams_a_share_at_a_time(monkeypatch):
    monkeypatch.setattr(commands, "MOST_PRUNED", 3)
    bench = Bench()
    for number, count in enumerate([1, 1, 2, 1, 1]):
        bench.send(str(number), ROWS[:count], save=number < 2)
    assert bench.ask("0", "prune", max_rows=1.0)["summary"] == {"deleted": 3, "left": 1, "kept": 0}
    bench.crash()
    assert bench.ask("0", "prune", max_rows=1.0)["summary"] == {"deleted": 1, "left": 0, "kept": 0}
    assert listed(bench) == ["2"]


def test_pruning_keeps_an_imported_model_but_not_a_copy_of_a_template():
    bench = Bench(template="warm")
    bench.send("donor", ROWS[:200])
    file = bench.ask("donor", "export")["file"]
    bench.ask("0", "template", file, name="warm")
    bench.ask("imported", "import", file, mode="create")
    bench.send("copy", ROWS[:1])
    assert bench.ask("0", "prune", max_rows=1.0)["summary"] == {"deleted": 1, "left": 0, "kept": 1}
    assert sorted(listed(bench)) == ["donor", "imported"]
