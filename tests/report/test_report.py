"""report.html, opened from its file in Chromium."""

import json
import math
import random
from contextlib import nullcontext
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from driftline.batch import in_batches
from driftline.local.compare import compare
from driftline.local.evaluate import evaluate
from driftline.producers.sources import Source
from driftline.records import Row
from driftline.report import writing
from driftline.report.writing import write_report
from driftline.settings.model import ModelSettings
from tests.report.made import MARKUP, alarm, metrics, unscored, write_run
from tests.report.pages import card, check_layout, plotted
from tests.worker.outside import LINEAR, make_rows


def source(rows):
    return Source("rows.csv", in_batches(rows), len(rows), {})


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_real_run_is_shown_as_its_predictions_say(report, tmp_path):
    rows = make_rows(4000, streams=1)
    evaluate(source(rows), ModelSettings(), tmp_path, lambda _: None)
    said = [record["prediction"] for record in lines(tmp_path / "predictions.jsonl")]
    pairs = [(row.label, guess) for (_, row), guess in zip(rows, said, strict=True)]
    right = [label == guess for label, guess in pairs]
    page = report(tmp_path)

    expect(page.locator(".lead")).to_contain_text(f"right on {sum(right) / 3900:.1%} of 3,900")
    scores = card(page, "Accuracy over time")
    windows = [sum(right[n : n + 100]) / 100 for n in range(100, 4000, 100)]
    assert plotted(scores, "Model") == [None, *windows]
    first = lines(tmp_path / "alarms.jsonl")[0]
    expect(scores).to_contain_text(f"Concept drift at row {first['row']:,}. {first['message']}")
    classes = ("False", "True")
    expect(card(page, "What it gets wrong").locator("td small")).to_have_text(
        [f"{pairs.count((label, guess)):,} rows" for label in classes for guess in classes]
    )
    assert plotted(card(page, "Can its confidence be trusted?"), "How often it was right")[-2] > 0.8
    expect(card(page, "Which columns moved").locator(".name").first).to_have_text(
        first["features"][0]
    )
    members = lines(tmp_path / "metrics.jsonl")[-1]["learner"]
    expect(card(page, "Which members carried it").locator(".strip")).to_have_count(len(members))
    check_layout(page)


def test_regression_shows_errors_and_intervals(report, tmp_path):
    rng = random.Random(0)
    rows = [("s", Row(None, {"x": (x := rng.random())}, 9 * x + rng.random())) for _ in range(900)]
    summary = evaluate(source(rows), replace(LINEAR, task="regression"), tmp_path, lambda _: None)
    records, page = lines(tmp_path / "metrics.jsonl")[1:], report(tmp_path)

    expect(page.locator(".lead")).to_contain_text(f"off by {summary['mae']:.4g} on average")
    for title, line, values in [
        ("Average error over time", "Running mean", [r["mean_mae"] for r in records]),
        ("How far off it is", "95%", [r["error_quantiles"][4] for r in records]),
        ("Can its intervals be trusted?", "Labels inside", [r["coverage"] for r in records]),
    ]:
        assert plotted(card(page, title), line)[1:] == pytest.approx(values, rel=1e-4)
    expect(page.locator(".matrix")).to_have_count(0)
    check_layout(page)


def test_a_comparison_has_each_learners_line_and_details(report, tmp_path):
    models = [LINEAR, ModelSettings("aoil")]
    rows = source(make_rows(1200, streams=2))
    summaries = compare(rows, models, tmp_path, lambda *_: nullcontext(lambda _: None))
    page = report(tmp_path)

    best = max(summaries, key=lambda summary: summary["accuracy"])
    expect(page.locator(".lead")).to_contain_text(f"{best['model']} did best")
    page.get_by_role("button", name="s1", exact=True).click()
    records = [r for r in lines(tmp_path / "aoil" / "metrics.jsonl") if r["stream"] == "s1"]
    accuracies = pytest.approx([record["accuracy"] for record in records], abs=1e-4)
    assert plotted(card(page, "Side by side"), "aoil") == accuracies
    assert plotted(card(page, "Accuracy over time"), "Model") != accuracies
    page.locator("#choices").get_by_role("button", name="aoil").click()
    assert plotted(card(page, "Accuracy over time"), "Model") == accuracies
    losses = [record["learner"].get("loss") for record in records]
    assert plotted(card(page, "Inside the learner"), "loss") == pytest.approx(losses, abs=1e-3)
    check_layout(page)


def test_among_a_thousand_streams_the_needy_come_first_and_any_can_be_found(report, tmp_path):
    right = {"s700": 20, "s030": 70}
    names = [f"s{n:03}" for n in range(1000)]
    records = (metrics(name, n, right.get(name, 90)) for name in names for n in range(3))
    page = report(write_run(tmp_path, records, [alarm("s500", 299, "features", ["x"])]))

    listed = page.locator("#stream-list td button")
    expect(listed).to_have_text(["s700", "s030", "s500", *names[:7]])
    assert plotted(card(page, "Accuracy over time"), "Model") == [0.2] * 3
    page.get_by_role("button", name="Show more").click()
    expect(listed).to_have_count(60)
    page.get_by_label("Find a stream").press_sequentially("S999")
    listed.click()
    expect(page.locator("#choices")).to_have_text("Stream s999")
    assert plotted(card(page, "Accuracy over time"), "Model") == [0.9] * 3
    check_layout(page)


def test_past_the_most_streams_the_needy_are_kept(report, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MOST_STREAMS", 2)
    page = report(write_run(tmp_path, [metrics(s, 0, 10 if s == "e" else 90) for s in "abcde"]))
    expect(page.locator("#stream-list td button")).to_have_text(["e", "a"])
    expect(page.locator("#stream-list")).to_contain_text("3 streams in less need")


def test_a_million_rows_of_a_thousand_classes_make_a_small_file(report, tmp_path):
    records = (metrics("s", n, classes=(f"c{n % 1000}", f"d{n}")) for n in range(10_000))
    alarms = [alarm("s", row, "features", [f"x{row}"]) for row in range(99, 10**6, 1000)]
    page = report(write_run(tmp_path, records, alarms))
    assert (tmp_path / "report.html").stat().st_size < 200_000
    expect(card(page, "What it gets wrong")).to_contain_text("10 commonest of 1,000 classes")
    expect(page.locator("h3")).to_have_text("1,000 alarms, the latest 200 shown")
    check_layout(page)


def test_names_stay_text(report, tmp_path):
    learner = {MARKUP: 1.0, f"share_{MARKUP}": 1.0, "__proto__": 2.0}
    records = [
        metrics(stream, 0, classes=(MARKUP, "constructor"), learner=learner)
        for stream in (MARKUP, "w" * 1000)
    ]
    alarms = [alarm(MARKUP, 99, "features", [MARKUP], MARKUP)]
    letters = {"dead_letters": 1, "first_dead_letter": MARKUP}
    page = report(write_run(tmp_path, records, alarms, model=MARKUP, **letters))
    parts = "h1", "#notice", "#stream-list", ".alarms", ".matrix", ".members", "#choices"
    for part in (*map(page.locator, parts), card(page, "Which columns moved")):
        expect(part).to_contain_text(MARKUP[:35])
    expect(page.locator("img")).to_have_count(0)
    check_layout(page)


def test_the_page_runs_no_script_but_its_own(browser, tmp_path):
    with browser.new_page() as page:
        page.goto(write_report(write_run(tmp_path, [])).as_uri())
        page.evaluate("document.body.append(el('script', 'window.ran = true'))")
        assert page.evaluate("window.ran") is None


def test_figures_that_are_not_finite_become_gaps(report, tmp_path):
    records = [metrics("s", 0, math.nan, math.inf, confusion={}), metrics("s", 1)]
    page = report(write_run(tmp_path, records, log_loss=math.nan))
    assert plotted(card(page, "Accuracy over time"), "Model") == [None, 0.9]
    check_layout(page)


@pytest.mark.parametrize(
    ("records", "said"), [([], "No rows have come"), ([unscored("s", 0)], "none has been scored")]
)
def test_a_run_with_nothing_to_show_says_so(report, tmp_path, records, said):
    page = report(write_run(tmp_path, records))
    expect(page.locator(".lead")).to_contain_text(said)
    expect(page.locator("canvas")).to_have_count(0)
    check_layout(page)


def test_a_leak_is_named_at_the_top_and_every_column_is_listed(report, tmp_path):
    rng, rows = random.Random(0), []
    for n in range(1200):
        label = rng.choice(["yes", "no"])
        features = {f"x{at:02}": rng.random() for at in range(12)} | {"notes": None}
        features[MARKUP] = "size" if label == "yes" or n % 2 else None
        rows.append((f"shop {n % 2}", Row(None, features, label.upper() if n == 99 else label)))
    evaluate(replace(source(rows), labels_ride=True), LINEAR, tmp_path, lambda _: None)
    page = report(tmp_path)

    expect(page.locator(".notice")).to_contain_text(f"The column {MARKUP} alone gives the label")
    expect(page.locator(".notice")).to_contain_text("in 1 of 2 streams, such as shop 0")
    expect(page.locator("#overview")).to_contain_text("try --label-delay")
    expect(card(page, "What was understood")).to_contain_text('another spelling: "')
    expect(card(page, "Which columns moved")).not_to_contain_text("onerror")
    listed = card(page, "What was understood").locator("tbody tr")
    expect(listed).to_have_count(14)
    expect(listed.nth(1)).to_contain_text("notesunknownunusedhas always been empty")
    expect(listed.last).to_be_hidden()
    page.get_by_text("2 more").click()
    expect(listed.last.locator("td")).to_have_text(["x11", "number", "number", ""])
    check_layout(page)
