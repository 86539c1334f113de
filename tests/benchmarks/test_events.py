from math import log, nan
from pathlib import Path

import numpy as np
import pytest

from benchmarks.accuracy.__main__ import main as accuracy
from benchmarks.accuracy.plan import Plan
from benchmarks.events import skill
from benchmarks.events.tables import GENERATED, EventTable, load_events
from benchmarks.jobs import Cache, Job, Result


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{n % 7},c{n % 5},order {n} is very late,{n % 7 > 4}\n" for n in range(1_000))
    for name in "streams/weather", "events/hotel", "events/tennis", "events/own":
        Path(name).parent.mkdir(exist_ok=True)
        Path(f"{name}.csv").write_text(f"x,shop,note,label\n{rows}")
    return tmp_path


def test_skill_is_the_share_of_a_constants_loss_that_is_removed():
    labels = np.array([0, 0, 0, 1])
    constant = -3 * log(0.75) - log(0.25)
    assert skill.skill(labels, np.array([[0.75, 0.25]] * 4)) == pytest.approx(0)
    one_missing = np.array([[1, 0], [1, 0], [1, 0], [nan, nan]])
    assert skill.skill(labels, one_missing) == pytest.approx(1 + log(1e-6) / constant)
    assert skill.skill(np.array([0.0, 4.0]), np.array([[1.0], [3.0]])) == 0.75


@pytest.mark.parametrize("folder", [".", "streams"])
def test_event_tables_are_found_in_the_folder_or_beside_it(data, folder):
    plan = Plan.of(data / folder)
    assert [stream.name for stream in plan.classification] == ["weather"]
    found = [(table.name, table.delay) for table in plan.events if table.file]
    assert found == [("hotel", 500), ("tennis", 0), ("own", 0)]


def test_the_committees_chances_are_scored_against_their_own_rows_and_classes(data):
    events = load_events(EventTable("own", data / "events/own.csv", delay=50))
    assert events.first_scored == 50 + 190
    assert list(map(str, events.features.dtypes)) == ["int64", "category", "str"]
    assert skill.run(events, "committee", seed=0).scores["skill"] > 0.5


def test_a_rows_derived_features_know_only_the_labels_that_had_come(data):
    lines = (data / "events/own.csv").read_text().splitlines(keepends=True)
    changed = [line.replace("False", "True") for line in lines[601:]]
    (data / "changed.csv").write_text("".join(lines[:601] + changed))
    first, second = (
        skill.derived_features(load_events(EventTable("own", data / name, delay=50)))
        for name in ("events/own.csv", "changed.csv")
    )
    assert first[:651].equals(second[:651]) and not first[:700].equals(second[:700])


@pytest.mark.parametrize("table", GENERATED, ids=lambda table: table.name)
def test_a_generated_table_is_the_same_each_time(table):
    first, second = (load_events.__wrapped__(table) for _ in range(2))
    assert first.features.equals(second.features) and np.array_equal(first.labels, second.labels)
    assert "category" in map(str, first.features.dtypes)


def test_the_page_compares_with_the_best_peer_of_each_table(data):
    hotel, tennis, *_ = Plan.of(data).events
    for table, skills in (hotel, (0.3, 0.4, 0.1, 0.2)), (tennis, (0.2, 0.0, 0.16, 0.1)):
        for learner, value in zip(("committee", *skill.PEERS), skills, strict=True):
            Cache(Path("out/benchmarks"), 1).put(
                Job(table, learner), Result(9, {"skill": value}, {})
            )
    accuracy([str(data), "--page-only"])
    page = Path("docs/accuracy.md").read_text()
    assert "| 40.0 | -10.0 |\n| tennis" in page and "| 16.0 | +4.0 |\n| mean" in page
    assert "| 28.0 | -3.0 |" in page
