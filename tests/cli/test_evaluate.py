import json
import subprocess
import sys
from random import Random

import pytest

LINEAR = "--model=tests.learners.linear:Linear"


def driftline(*arguments):
    command = [sys.executable, "-m", "driftline.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_evaluate_writes_each_streams_records_and_a_summary_that_agrees(tmp_path):
    labels = {"[b]": ["yes", "no", "yes", "yes", "no"] * 51, "a": ["no", "no", "yes"] * 85}
    lines = [f"{name},{n % 5},{labels[name][n]}" for n in range(255) for name in labels]
    (tmp_path / "rows.csv").write_text("\n".join(["site,x,label", *lines]))
    done = driftline(
        "evaluate", tmp_path / "rows.csv", LINEAR, "--stream-by=site", "--out", tmp_path
    )
    assert done.returncode == 0, done.stderr

    predictions = [json.loads(line) for line in (tmp_path / "predictions.jsonl").open()]
    assert [(p["stream"], p["row"]) for p in predictions] == [
        (s, n) for s in labels for n in range(255)
    ]
    right = [
        p["prediction"] == labels[p["stream"]][p["row"]] for p in predictions if p["prediction"]
    ]
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["rows"], summary["streams"], summary["scored"]) == (510, 2, 310)
    assert summary["accuracy"] == pytest.approx(sum(right) / len(right))
    assert f"{summary['accuracy']:.2%} (majority" in done.stdout
    assert f'"accuracy":{summary["accuracy"]}' in (tmp_path / "report.html").read_text("utf-8")
    assert "\nreport " in done.stdout


def test_the_summary_says_what_was_understood(tmp_path):
    random, lines = Random(0), ["x,refund_reason,notes,label"]
    for _ in range(500):
        reason = random.choice(["", "", "size", "late"])
        lines.append(f"{random.random()},{reason},,{'yes' if reason else 'no'}")
    (file := tmp_path / "orders.csv").write_text("\n".join([*lines, "1,,,NO"]))
    shown = " ".join(driftline("evaluate", file, "--out", tmp_path).stdout.split())

    assert "number columns x " in shown and "unused notes has always been empty" in shown
    assert shown.count("refund_reason alone gives the label away") == 1
    assert "'NO' as 'no'" in shown and "try --label-delay" in shown
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["columns"]["refund_reason"]["trouble"] == "leak"
    lists = [summary["read"][f"{kind}_columns"] for kind in ("numeric", "text", "empty")]
    assert lists == [["x"], ["refund_reason"], ["notes"]]

    late = driftline("evaluate", file, "--label-delay=200", "--out", tmp_path).stdout
    assert "gives the label away" in late and "--label-delay" not in late


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "no-such-dataset"], "no-such-dataset"),
        (["evaluate", "sea", "--windw", "3"], "No such option"),
        (["evaluate", "sea", "--window", "many"], "window"),
        (["evaluate", "sea", "--preset", "paper"], "has no preset"),
        (["evaluate", "sea", "--out", "/dev/null/out"], "/dev/null/out"),
    ],
)
def test_a_mistake_gets_one_message_and_no_traceback(arguments, message, no_settings):
    done = driftline(*arguments)
    assert done.returncode != 0
    assert message in done.stderr and done.stderr.count("Error") == 1
    assert "Traceback" not in done.stderr


def test_a_learner_that_never_works_fails_the_run(tmp_path):
    failing = [LINEAR, "--set=learner.rate=1e300", "--limit=300", "--out", tmp_path]
    done = driftline("evaluate", "sea", *failing)
    assert done.returncode == 1 and "ended without a model" in done.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, driftline.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "pydantic", "faust", "confluent_kafka"} & set(modules)


def test_a_positive_that_names_no_class_fails_the_run_and_lists_the_classes(tmp_path):
    done = driftline("evaluate", "sea", "--limit=300", LINEAR, "--positive=yes", "--out", tmp_path)
    assert done.returncode == 1
    assert "positive is 'yes', which is none of the classes: '0', '1'." in done.stderr


def test_streams_of_one_row_are_pointed_out_early_and_in_the_summary(tmp_path):
    lines = [f"order{n},{n % 5},{n % 2}" for n in range(300)]
    (tmp_path / "rows.csv").write_text("\n".join(["order,x,label", *lines]))
    done = driftline(
        "evaluate", tmp_path / "rows.csv", LINEAR, "--stream-by=order", "--out", tmp_path / "out"
    )
    assert "300 streams have had only 300 rows" in done.stderr
    assert "300, of which 300 had too few labels to predict anything" in done.stdout


def test_settings_that_only_pytorch_learners_use_are_noted_and_the_committee_runs(tmp_path):
    done = driftline(
        "evaluate", "sea", "--limit=200", "--compile=off", "--set=lanes=4", "--out", tmp_path
    )
    assert done.returncode == 0
    assert "compile (the committee is always compiled); lanes (" in done.stderr


def test_the_summary_has_early_figures_and_says_why_a_stream_does_not_learn(tmp_path):
    lines = ["x,label", *(f"{n * 0.37 % 1},same" for n in range(2_200))]
    (file := tmp_path / "rows.csv").write_text("\n".join(lines))
    done = driftline("evaluate", file, "--label-delay=50", "--out", tmp_path)
    shown, summary = (
        " ".join(done.stdout.split()),
        json.loads((tmp_path / "summary.json").read_text()),
    )

    assert "labels 2,200, half within 50 rows" in shown and shown.count("all one class") == 1
    assert summary["early"]["predicted"] == summary["scored"] == sum(summary["early"]["scores"])
    assert len(summary["stalled_streams"]) == 1
