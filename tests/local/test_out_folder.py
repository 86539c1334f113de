"""What --out and --save hold after a run, whether it worked or not."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner

import driftline
from driftline.cli.main import driftline as command
from driftline.errors import DriftlineError
from driftline.local import evaluate
from tests.learners.linear import Linear

pytestmark = pytest.mark.usefixtures("no_settings")

LINEAR, OTHER = "tests.learners.linear:Linear", f"{__name__}:Other"
FOLDERS = [name.replace(":", "-") for name in (LINEAR, OTHER)]
ONE, TWO = f"--model={LINEAR}", f"--model={LINEAR},{OTHER}"
RECORDS = ["predictions.jsonl", "metrics.jsonl", "alarms.jsonl", "dead-letters.jsonl"]
FILES = [*RECORDS, "summary.json", "report.html"]
ROWS = "x,label\n" + "1,a\n2,b\n" * 110
MODEL = "m.safetensors"


class Other(Linear):
    pass


def run(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def contents(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def assert_refused_untouched(message, *arguments):
    before = contents()
    with pytest.raises(DriftlineError, match=message):
        run(*arguments)
    assert contents() == before


@pytest.fixture(autouse=True)
def rows(no_settings):
    Path("rows.csv").write_text(ROWS)
    Path("broken.csv").write_text(ROWS * 6 + "1,2,3,4\n")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("verb", ["evaluate", "replay"])
def test_a_source_with_the_name_of_a_result_is_not_overwritten(verb, name):
    Path(name).write_text('{"x": 1, "label": "a"}\n' if name.endswith("jsonl") else ROWS)
    assert_refused_untouched("is an input", verb, name, ONE, "--out=.")


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("first", "file", "second"),
    [
        (ONE, "predictions.jsonl", ONE),
        (TWO, f"{FOLDERS[1]}/predictions.jsonl", TWO),
        (TWO, f"{FOLDERS[1]}/predictions.jsonl", ONE),
    ],
)
def test_an_earlier_result_that_is_the_source_stays_under_any_name(link, first, file, second):
    run("evaluate", "rows.csv", first)
    link(f"out/{file}", "link.jsonl")
    assert_refused_untouched("is an input", "evaluate", "link.jsonl", second, "--out=new/../out")


def test_the_other_inputs_are_not_overwritten_either():
    run("evaluate", "rows.csv", ONE, "--out=first", "--save", MODEL)
    Path(MODEL).rename("report.html")
    Path(MODEL).write_text("seed = 1")
    Path("saved", FOLDERS[0]).mkdir(parents=True)
    os.link("rows.csv", f"saved/{FOLDERS[0]}/default.safetensors")
    for arguments in [
        (ONE, "--start=report.html", "--out=."),
        (ONE, "--config", MODEL, "--save", MODEL),
        (ONE, f"--save=saved/{FOLDERS[0]}"),
        (TWO, "--save=saved"),
        (ONE, "--save=rows.csv"),
    ]:
        assert_refused_untouched("is an input", "evaluate", "rows.csv", *arguments)


def test_the_python_api_keeps_its_inputs_and_sets_stale_results_aside():
    Path("summary.json").write_text(ROWS)
    Path(MODEL).write_text("seed = 1")
    for keywords in [{"out": "."}, {"config": MODEL, "save": MODEL}]:
        with pytest.raises(DriftlineError, match="is an input"):
            driftline.evaluate(Path("summary.json"), model=Linear, **keywords)
    assert (Path("summary.json").read_text(), Path(MODEL).read_text()) == (ROWS, "seed = 1")

    driftline.evaluate("rows.csv", model=Linear, out="out")
    with pytest.raises(DriftlineError, match="no dataset or file"):
        driftline.evaluate("rwos.csv", model=Linear, out="out")
    assert os.listdir("out") == ["previous-run"]  # noqa: PTH208


@pytest.mark.parametrize("name", [*FILES, f"{FOLDERS[0]}/summary.json", FOLDERS[0]])
def test_a_file_of_the_users_with_the_name_of_a_result_is_not_overwritten(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text('{"mine": 1}')
    assert_refused_untouched("not written by Driftline", "evaluate", "rows.csv", TWO, "--out=.")


@pytest.mark.parametrize("first", [ONE, TWO])
def test_failed_runs_set_the_earlier_results_aside_until_one_works(first):
    run("evaluate", "rows.csv", first)
    earlier = contents("out")
    for failing in [
        ("evaluate", "rwos.csv", ONE),
        ("evaluate", "broken.csv", ONE),
        ("evaluate", "broken.csv", TWO),
        ("replay", "rows.csv", ONE, "--label=none"),
    ]:
        with pytest.raises(DriftlineError):
            run(*failing)
        assert contents("out") == {f"previous-run/{name}": earlier[name] for name in earlier}
    assert_refused_untouched("is an input", "evaluate", "out/previous-run/summary.json", ONE)
    run("evaluate", "rows.csv", ONE)
    assert {path.name for path in Path("out").iterdir()} == set(FILES)


def test_a_comparison_that_is_interrupted_leaves_no_learners_results(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    run("evaluate", "rows.csv", TWO)
    monkeypatch.setattr(Other, "learn", interrupt)
    assert "out/previous-run" in run("evaluate", "rows.csv", TWO).stderr
    assert [path.name for path in Path("out").iterdir()] == ["previous-run"]


def test_a_run_replaces_all_of_the_one_before_and_nothing_else():
    run("evaluate", "rows.csv", ONE, "--out=out/another-run")
    Path("out", FOLDERS[0]).mkdir()
    Path("out", FOLDERS[0], "notes.txt").write_text("mine")
    kept = set(contents("out"))
    compared = {f"{folder}/{name}" for folder in FOLDERS for name in FILES[:-1]}
    for model, made in [(ONE, FILES), (TWO, [*compared, *FILES[-2:]]), (ONE, FILES)]:
        run("evaluate", "rows.csv", model)
        assert set(contents("out")) == {*kept, *made}
    assert not Path("out", FOLDERS[1]).exists()


def test_results_of_every_kind_are_known_as_driftlines_own(monkeypatch):
    monkeypatch.setattr(Other, "learn", None)
    Path("odd.jsonl").write_text('{"x": 1, "label": 1}\n' * 1000 + '{"x": 1, "label": 0.5}')
    for _ in range(2):
        driftline.evaluate("odd.jsonl", model=Other, out="out")
    assert all(contents("out")[name] for name in FILES)


@pytest.mark.parametrize("save", ["broken.csv", MODEL])
def test_a_save_that_cannot_work_is_refused_before_the_run(save):
    Path(MODEL).mkdir()
    assert_refused_untouched("is in the way", "evaluate", "rows.csv", ONE, "--save", save)


def test_a_model_continues_in_place():
    for start in [(), ("--start", MODEL)]:
        run("evaluate", "rows.csv", ONE, *start, "--save", MODEL)
    assert driftline.load(MODEL, model=Linear).predict_one({"x": 1}).model_version == 4


@pytest.mark.parametrize("fault", ["source", "learner", "disk"])
def test_a_run_that_fails_leaves_the_model_that_it_started_from(fault, monkeypatch):
    def fail(*_):
        raise ArithmeticError if fault == "learner" else OSError

    run("evaluate", "rows.csv", ONE, "--save", MODEL)
    before = Path(MODEL).read_bytes()
    if fault != "source":
        monkeypatch.setattr(
            *((Linear, "learn") if fault == "learner" else (evaluate.Results, "finish")), fail
        )
    source = "broken.csv" if fault == "source" else "rows.csv"
    with pytest.raises((DriftlineError, OSError)):
        run("evaluate", source, ONE, "--start", MODEL, "--save", MODEL)
    assert Path(MODEL).read_bytes() == before
