"""What the report says of a run, a comparison and each stream, in Chromium."""

import json
import random

import numpy as np
import pytest
from playwright.sync_api import expect

from driftline.cli.display import show_results
from driftline.records import Column
from driftline.report.verdict import BETTER, judge, positives_in
from tests.report.made import (
    alarm,
    changed,
    early,
    metrics,
    ranked,
    sensor,
    unscored,
    write_comparison,
    write_run,
)
from tests.report.pages import card, check_layout, plotted


def fraud(lift, found=0):
    """279 of 27,900 rows are fraud. Their odds are `lift` times the rest's, and few are flagged."""
    rng, labels = np.random.default_rng(0), np.arange(27_900) % 100 == 99
    chances = 1 / (1 + np.exp(6 - rng.normal(size=len(labels)) - np.log(lift) * labels))
    chances = np.minimum(chances, 0.45)
    chances[labels.nonzero()[0][:found]] = 0.9
    return labels, chances


def states(page):
    rows = page.locator("#stream-list tbody tr").all_inner_texts()
    return dict(row.split("\t")[:2] for row in rows)


def test_one_fraud_found_by_luck_is_no_win(report, tmp_path):
    page = report(write_run(tmp_path, ranked(*fraud(lift=1, found=1))))
    headline = page.locator(".lead strong")
    expect(headline).to_contain_text("It finds 1 of the 279 rows of class fraud")
    expect(headline).to_contain_text("not clearly better than chance")
    expect(page.locator(".state")).to_contain_text("Flags almost no positives")


def test_a_good_ranking_is_a_win_and_the_reader_moves_the_threshold(report, tmp_path):
    labels, chances = fraud(lift=7)
    records = ranked(labels, chances)
    page = report(write_run(tmp_path, records))
    times = records[-1]["so_far"]["pr_auc"] / 0.01
    expect(page.locator(".lead strong")).to_contain_text(f"is {times:.0f} times as good as chance")
    expect(page.locator(".lead")).to_contain_text("A lower threshold would find more")
    finds, wrong = card(page, "What it finds"), card(page, "What it gets wrong")
    expect(finds.locator("output")).to_have_text("0.5, as in this run")

    for _ in range(8):
        page.get_by_role("slider").press("ArrowLeft")
    flagged = chances >= float(value := finds.locator("output").inner_text())
    cells = [np.sum((labels == was) & (flagged == said)) for was in (1, 0) for said in (1, 0)]
    assert min(cells) > 1
    expect(wrong.locator("td small")).to_have_text([f"{count:,} rows" for count in cells])
    expect(wrong).to_contain_text(f"Threshold: {value}")
    expect(finds).to_contain_text(f"finds {cells[0]} of the 279")
    marked = [point for point in plotted(finds, "This threshold") if point is not None]
    assert marked == [pytest.approx(cells[0] / flagged.sum())]
    check_layout(page)


@pytest.mark.parametrize("positives", [5, 40, 279])
def test_a_random_ranking_seldom_wins(positives):
    rng, rows, wins = np.random.default_rng(positives), 100 * positives, 0
    for _ in range(500):
        ranks = np.sort(rng.choice(rows, positives, replace=False)) + 1
        pr_auc = np.mean(np.arange(1, positives + 1) / ranks)
        scores = {"scored": rows, "positives": positives, "last_label_accuracy": 0.98}
        wins += judge(scores | {"pr_auc": pr_auc}).outcome == BETTER
    assert wins <= 15


def test_positives_that_come_in_runs_must_beat_the_last_label():
    labels, chances = fraud(lift=7)
    last = ranked(labels, chances)[-1]
    scores = last["so_far"] | {"positives": positives_in(last["curve"])}
    verdict = judge(scores | {"last_label_accuracy": 0.999})
    assert (verdict.baseline, verdict.outcome) == ("the last label", "worse")


@pytest.mark.parametrize(
    ("accuracy", "headline", "state"),
    [
        (0.9, "beats every simple baseline", None),
        (0.61, "chance could explain its lead", None),
        (0.59, "does not beat the commonest class", "No better than a baseline"),
        (0.4, "does worse than the commonest class", "Worse than a baseline"),
    ],
)
def test_a_lead_must_be_beyond_chance(report, tmp_path, accuracy, headline, state):
    records = [metrics("s", n, round(100 * accuracy), accuracy) for n in range(20)]
    page = report(write_run(tmp_path, records))
    expect(page.locator(".lead strong")).to_contain_text(headline)
    expect(page.locator(".state")).to_contain_text([state] if state else [])


def test_a_forecast_must_beat_the_seasonal_naive_too(report, tmp_path):
    page = report(write_run(tmp_path, sensor("s", [1.0] * 20, seasonal_mae=0.5)))
    expect(page.locator(".lead strong")).to_contain_text("worse than the value a season before")
    assert plotted(card(page, "Average error over time"), "A season before") == [0.5] * 20


def test_a_crash_heads_the_page(report, tmp_path):
    records = [metrics("s", n) for n in range(16)]
    records += [unscored("s", n) | {"so_far": records[-1]["so_far"]} for n in range(16, 60)]
    page = report(write_run(tmp_path, records, [alarm("s", 1599, "model")]))
    expect(page.locator(".lead strong")).to_have_text("The learner failed at row 1,599 of 6,000.")


@pytest.mark.parametrize(
    ("accuracies", "said", "chosen"),
    [
        ((0.5, 0.55), "No learner beats the commonest class", []),
        ((0.5, 0.605), "No learner clearly beats", []),
        ((0.9, 0.905), "No clear winner: b leads", []),
        ((0.8, 0.9), "b did best", ["b"]),
    ],
)
def test_a_comparison_names_only_a_clear_winner(report, tmp_path, capsys, accuracies, said, chosen):
    runs = {
        name: [metrics("s", n, usual=accuracy) for n in range(20)]
        for name, accuracy in zip("ab", accuracies, strict=True)
    }
    page = report(write_comparison(tmp_path, runs))
    expect(page.locator(".lead")).to_contain_text(said)
    expect(card(page, "The learners").locator(".chosen .name")).to_have_text(chosen)
    summaries = [json.loads((tmp_path / name / "summary.json").read_text()) for name in runs]
    show_results(summaries, tmp_path / "report.html")
    assert said in capsys.readouterr().out


def test_learners_of_a_rare_class_are_compared_by_their_ranking(report, tmp_path):
    runs = {"lucky": ranked(*fraud(lift=1, found=1)), "good": ranked(*fraud(lift=7))}
    page = report(write_comparison(tmp_path, runs))
    expect(page.locator(".lead")).to_contain_text("good did best, with a PR-AUC of")
    check_layout(page)


def test_among_a_hundred_sensors_the_faulty_come_first(report, tmp_path):
    rng = random.Random(0)
    errors = {f"ok{n}": [rng.uniform(0.8, 1.2) for _ in range(30)] for n in range(91)}
    errors |= {"noisy": [20.0] * 30, "risen": [0.05] * 5 + [2.0] * 25, "zero": [0.0] * 30}
    errors |= {"blank": [1.0] * 21 + [None] * 9, "stopped": [1.0] * 21, "refused": [1.0] * 30}
    records = [record for name, own in errors.items() for record in sensor(name, own)]
    records += sensor("young", [1.0], scored=20)
    text = vars(Column("notes", "text", "unused", None, "unused", "found no room"))
    records += changed(sensor("texts", [1.0] * 30), columns=[text])
    page = report(write_run(tmp_path, records, refused=["refused"] * 1000 + ["lost"] * 3000))

    listed = states(page)
    assert list(listed.values())[-1] == "Fine"
    assert {name: state for name, state in listed.items() if state != "Fine"} == {
        "noisy": "Error is 20 times its peers'",
        "risen": "Error is 40 times what it was",
        "zero": "Its label does not change",
        "blank": "No label for 900 rows",
        "stopped": "900 fewer rows scored than its peers",
        "refused": "25% of its rows are dead letters",
        "lost": "100% of its rows are dead letters",
        "young": "Too short to judge",
        "texts": "A column of text is unused",
    }
    check_layout(page)


def test_shops_of_very_different_sizes_are_all_fine(report, tmp_path):
    records = [r for n in range(9) for r in sensor(f"shop{n}", [3.0**n] * 12)]
    assert set(states(report(write_run(tmp_path, records))).values()) == {"Fine"}


def test_alarms_that_came_together_are_grouped_and_name_their_series(report, tmp_path):
    records = [metrics(f"s{s}", n) for s in range(9) for n in range(40)]
    alarms = [alarm(f"s{s}", 999 + 100 * (s % 2), "features") for s in range(7)]
    shops = [f"shop{n}" for n in range(20)]
    alarms += [alarm("s8", 2999, "features")]
    alarms += [alarm("s8", 3899, kind) | {"series": shops} for kind in ("silent", "stuck")]
    alarms += [alarm("s8", 3999, message="Positives have surged.")]
    page = report(write_run(tmp_path, records, alarms))
    expect(card(page, "Alarms that came together").locator("li")).to_have_text(
        ["Feature drift in 7 streams, between rows 999 and 1,099: s0, s1, s2, s3, s4 and 2 more."]
    )
    titles = ["Feature drift", "Silence", "A stuck series", "A surge of positives"]
    expect(page.locator("#stream .alarms strong")).to_have_text(titles)
    expect(page.locator("#stream .alarms li").nth(1)).to_contain_text("shop7 and 12 more")


def test_the_latest_rows_are_counted_and_outstanding_labels_are_shown(report, tmp_path):
    known = early(mean_score=0.02, flagged_share=0.01, estimated_accuracy=0.98)
    known |= {"provisional_precision": 0.25, "delay_days": [7.0, 30.0]}
    records = [metrics("s", n, scored=195, waiting=4321, early=known) for n in range(40)]
    page = report(write_run(tmp_path, records))
    expect(card(page, "Accuracy over time")).to_contain_text("over the latest 1,950")
    expect(page.locator("#overview")).to_contain_text("4,321 rows still wait for a label")
    before = card(page, "Before the labels are in")
    assert plotted(before, "Mean score") == [0.02] * 40
    expect(before).to_contain_text("Provisional precision25.0%")
    expect(before).to_contain_text("Label delay7 days")
    check_layout(page)


def test_a_range_of_errors_is_one_that_held_them(report, tmp_path):
    page = report(write_run(tmp_path, sensor("s", [1.0] * 30 + [50.0] * 5)))
    expect(card(page, "How far off it is")).to_contain_text(
        "last full window's 100 errors, half lay between -40 and 40, and nine in ten between -100 "
    )


@pytest.mark.parametrize(
    ("bins", "said"),
    [
        ([(9000, 0.99, 0.99), (100, 0.7, 0.3)], "Not everywhere. At worst it is too sure: when 70"),
        ([(500, 0.95, 0.8), (400, 0.6, 0.9)], "Not well. At worst it is too modest: when 60"),
        ([(9000, 0.9, 0.9), (12, 0.6, 0.5)], "Yes."),
        ([(20, 0.8, 0.7)], "Too few rows"),
    ],
)
def test_the_calibrations_verdict_follows_from_its_figures(report, tmp_path, bins, said):
    totals = np.zeros((3, 15))
    for rows, sure, right in bins:
        totals[:, int(15 * sure)] = rows, rows * sure, rows * right
    calibration = dict(zip(("rows", "confidence", "right"), totals.tolist(), strict=True))
    page = report(write_run(tmp_path, [metrics("s", 0, calibration=calibration)]))
    expect(card(page, "Can its confidence be trusted?")).to_contain_text(said)


def test_the_page_says_what_was_predicted_and_which_columns_matter(report, tmp_path):
    facts = {
        "read": {"label": "refund", "label_delay": "7d"},
        "settings": {"horizon": 3, "threshold": 0.5, "flag_rate": None},
        "importance": {"size": 0.3, "price": 0.1},
    }
    page = report(write_run(tmp_path, [metrics("s", 0)], **facts))
    expect(page.locator("#overview")).to_contain_text(
        "It predicts the class in refund 3 steps ahead. Each label was held back by 7d. "
        "This report was made on 20"
    )
    expect(card(page, "Which columns matter").locator(".bars")).to_have_text("size75.0%price25.0%")
