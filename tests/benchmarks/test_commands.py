import re
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.accuracy.__main__ import main as accuracy
from benchmarks.accuracy.plan import NAIVE, PEERS, job
from benchmarks.accuracy.plan import Plan as AccuracyPlan
from benchmarks.data import load
from benchmarks.jobs import Cache, Result
from benchmarks.reproduce.__main__ import main as reproduce
from benchmarks.reproduce.plan import Plan


def write(file, label, rows=500):
    file.write_text("x,label\n" + "".join(f"{row % 7},{label(row)}\n" for row in range(rows)))


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "data").mkdir()
    write(folder / "weather.csv", lambda row: int(row % 7 > 4))
    return folder


def cached(job, *accuracies):
    for seed, value in enumerate(accuracies):
        scores = {"accuracy": value, "speed": 1.0, "ece": 0.0}
        result = Result(500, scores, scores, [value] * 5)
        Cache(Path("out/benchmarks"), 3).put(replace(job, seed=seed), result)


def test_a_job_runs_once_until_its_data_changes(data, capsys):
    def ran(*more):
        load.cache_clear()  # As a new process would start.
        assert accuracy([str(data), "--learner", "naive-majority", "--seeds", "2", *more]) == 0
        return capsys.readouterr().out.count("naive-majority on weather")

    assert [ran(), ran(), ran("--again")] == [1, 0, 1]
    write(data / "weather.csv", lambda row: 0)
    assert ran() == 1
    assert "| not run | **100.00** | not run |" in Path("docs/accuracy.md").read_text()


def test_every_job_of_a_stage_gets_one_seed_before_any_gets_two(data, capsys):
    with pytest.raises(SystemExit):
        reproduce(["--data", str(data), "--list", "--seeds", "2"])
    first = [line.split() for line in capsys.readouterr().out.splitlines()[:5]]
    order = ["aoil 0", "aoil-dae 0", "aoil 1", "aoil-dae 1", "ilstm 0"]
    assert [f"{words[0]} {words[-1]}" for words in first] == order


def test_a_failed_job_is_reported_and_the_rest_still_run(data, capsys):
    write(data / "short.csv", lambda row: row % 2, rows=50)
    assert accuracy([str(data), "--learner", "naive-majority"]) == 1
    assert "failed. ValueError: There are 50 rows" in capsys.readouterr().out
    assert len(list(data.parent.glob("out/benchmarks/naive-majority/*"))) == 1


def test_a_filter_that_matches_nothing_is_refused(data):
    with pytest.raises(SystemExit, match="No learner matches 'comittee'"):
        accuracy([str(data), "--learner", "comittee"])


def test_other_files_get_the_task_that_suits_their_labels(data):
    write(data / "prices.csv", lambda row: row / 3)
    write(data / "counts.csv", lambda row: row)
    write(data / "colours.csv", lambda row: "rgb"[row % 3])
    (data / "empty.csv").touch()
    (data / "README.md").write_text("Not data.")
    plan = AccuracyPlan.of(data)
    assert [d.name for d in plan.classification] == ["weather", "colours"]
    assert [d.name for d in plan.regression] == ["counts", "prices"]
    assert list(plan.unread) == ["empty"]


def test_the_accuracy_page_says_when_the_committee_is_behind(data):
    (weather,) = AccuracyPlan.of(data).standard
    for learner, value in {"committee": 0.80, "moa-arf": 0.75, "moa-srp": 0.825}.items():
        cached(job(weather, learner), value)
    accuracy([str(data), "--page-only"])
    page = Path("docs/accuracy.md").read_text()
    assert "| committee | -2.50 (weather) | 0 of 1 |" in page
    assert "On average" not in page
    for learner in {*PEERS, *NAIVE} - {"moa-srp"}:
        cached(job(weather, learner), 0.5)
    accuracy([str(data), "--page-only"])
    page = Path("docs/accuracy.md").read_text()
    assert "committee is 2.50 points below the best peers' 82.50" in page


def test_the_baseline_is_the_previous_rows_label_and_rialto_is_marked(data):
    write(data / "rialto.csv", lambda row: row % 10)
    accuracy([str(data), "--learner", "naive-last-label"])
    rows = re.findall(r"^\| ([^|]+) \|.* \| (\S+) \|$", Path("docs/accuracy.md").read_text(), re.M)
    assert ("weather", "**71.50**") in rows  # Its label changes twice in every 7 rows.
    assert ("rialto, a fixed cycle", "**0.00**") in rows
    assert ("mean without rialto", "71.50") in rows


def test_the_reproduction_page_lists_shortfalls_and_failed_claims(data):
    plan = Plan.of(data, quick=False, whole=False)
    cached(plan.aoil_job(plan.datasets["weather"], "aoil-dae", noisy=True), 0.75, 0.76, 0.77)
    cached(plan.aoil_job(plan.datasets["weather"], "aoil", noisy=True), 0.78)
    reproduce(["--data", str(data), "--page-only"])
    page = Path("docs/reproduction.md").read_text()
    assert "| AOIL 2 | AOIL-DAE | weather | 76.68 | 76.00 ± 1.00 (n=3) | -0.68 |" in page
    assert "1 of the 2 published accuracies" in page
    assert "| **did not hold** |  | weather: 76.00 against 78.00 for AOIL |" in page


def test_quick_mode_spares_the_docs_and_a_folder_means_no_download(data, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_DATA_DIR", str(data))
    assert set(Plan.of(data, quick=True, whole=False).datasets) == {
        "weather",
        "sea",
        "sine1",
        "sine2",
    }
    assert reproduce(["--quick", "--learner", "linear-arow"]) == 0
    assert not (data.parent / "docs").exists()
    page = (data.parent / "out/benchmarks/reproduction.md").read_text()
    assert "not reproduced [83.28] | not reproduced [79.37]" in page
