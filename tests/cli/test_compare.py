import json
from contextlib import chdir

import pytest
from click.testing import CliRunner

from driftline.cli.main import driftline
from driftline.errors import DriftlineError

LINEAR, FOLDER = "tests.learners.linear:Linear", "tests.learners.linear-Linear"
BROKEN = """
from tests.learners.linear import Linear

class Broken(Linear):
    def learn(self, state, batch):
        raise ValueError("No.")
"""


def run(*arguments):
    runner = CliRunner(env={"COLUMNS": "120"})
    return runner.invoke(driftline, list(map(str, arguments)), catch_exceptions=False).stdout


def test_each_learner_gives_what_it_would_alone(tmp_path):
    shared = ["evaluate", "sea", "--limit=1200", "--label-delay=30"]
    both, saved = tmp_path / "both", tmp_path / "saved"
    units = "--set=learner.units=8"
    printed = run(*shared, f"--model=aoil, {LINEAR}", units, "--out", both, "--save", saved)
    assert (both / "report.html").exists() and "report.html" in printed

    for model, folder, options in [("aoil", "aoil", [units]), (LINEAR, FOLDER, [])]:
        run(*shared, "--model", model, *options, "--out", alone := tmp_path / folder)
        for file in ("predictions.jsonl", "metrics.jsonl"):
            assert (both / folder / file).read_bytes() == (alone / file).read_bytes()
        accuracy = json.loads((alone / "summary.json").read_text())["accuracy"]
        assert [model, f"{accuracy:.2%}"] in [line.split()[:2] for line in printed.splitlines()]
        assert len(list((saved / folder).glob("*.safetensors"))) == 1


def test_a_learner_that_fails_is_named_once_the_others_have_run(tmp_path):
    (tmp_path / "broken.py").write_text(BROKEN)
    options = ["--model=broken:Broken,aoil", "--limit=300", "--out", tmp_path]
    with chdir(tmp_path), pytest.raises(DriftlineError, match="of broken:Broken ended without"):
        run("evaluate", "sea", *options)
    assert json.loads((tmp_path / "aoil" / "summary.json").read_text())["scored"] == 200
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "--model=aoil,ilstm,aoil"], "names 'aoil' twice"),
        (["evaluate", "--model=aoil,forest"], "Unknown model 'forest'"),
        (["evaluate", "--model=aoil,"], "Unknown model ''"),
        (["evaluate", "--model=aoil,committee", "--preset=paper"], "has no preset"),
        (["evaluate", "--model=aoil,ilstm", "--set=learner.colour=1"], "learner.colour"),
        (["evaluate", "--model=aoil,ilstm", "--save=one.safetensors"], "needs a folder"),
        (["evaluate", "--model=aoil,ilstm", "--start", __file__], "takes one --model"),
        (["replay", "--model=aoil,ilstm"], "takes one model"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, arguments, message):
    with pytest.raises(DriftlineError, match=message):
        run(*arguments, "sea", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
