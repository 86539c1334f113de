"""A fleet's series in the report, from their outcomes."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from driftline.batch import in_batches
from driftline.local.evaluate import evaluate
from driftline.local.series_log import SeriesLog
from driftline.output import Outcomes
from driftline.producers.sources import Source
from driftline.records import Row
from driftline.settings.model import ModelSettings
from tests.report.made import alarm, sensor, write_run
from tests.report.pages import card, check_layout, plotted

STEPS, DAY = 200, 86_400


def fleet(parts):
    """The lines of series.jsonl for 20 shops, whose outcomes come in so many parts."""
    rng, shops = np.random.default_rng(0), [f"shop{n}" for n in range(20)]
    errors, moves = rng.normal(size=(STEPS, 20)), 4 * rng.normal(size=(STEPS, 20, 3))
    errors[:, 1], moves[:, 1] = 20 * errors[:, 1], 20 * moves[:, 1]
    errors[:40, 2] /= 40
    errors[:, 3] = moves[:, 3] = 0
    errors[150:, 4] = errors[5:, 5] = np.nan
    rows = np.arange(errors.size)
    figures = DAY * (rows // 20), rows, 0 * rows, errors.reshape(-1, 1) + np.array([0, -2, 2])
    log = SeriesLog()
    for part in np.array_split(rows, parts):
        names, own = [shops[row % 20] for row in part], (f[part] for f in figures)
        log.add([Outcomes(names, *own, moves.reshape(-1, 3)[part])])
    return list(log.records("s"))


def test_the_sums_do_not_depend_on_batching():
    assert fleet(1) == fleet(333)


def test_series_are_compared_with_each_other_and_with_their_past(report, tmp_path):
    silence = alarm("s", 3099, "silent") | {"series": ["shop4"]}
    write_run(tmp_path, sensor("s", [1.0] * 40), [silence])
    (tmp_path / "series.jsonl").write_text("".join(json.dumps(one) + "\n" for one in fleet(7)))
    page = report(tmp_path)
    rows = card(page, "Series").locator("tbody tr")
    listed = dict(row.split("\t")[:2] for row in rows.all_inner_texts())
    assert listed.pop("shop1").endswith("times its peers'")
    assert listed.pop("shop2").endswith("times what it was")
    assert {name: state for name, state in listed.items() if state != "Fine"} == {
        "shop3": "Its label does not change",
        "shop4": "Silent",
        "shop5": "Too short to judge",
    }
    page.get_by_label("Find a series").fill(" SHOP17 ")
    rows.get_by_role("button").click()
    expect(card(page, "Forecasts against what happened")).to_contain_text("for shop17")
    check_layout(page)


def test_a_real_forecast_is_drawn_against_what_happened(report, tmp_path):
    sales = (10 + np.arange(300) % 7 + np.random.default_rng(0).random(300)).tolist()
    rows = [("s", Row(None, {}, value)) for value in sales]
    settings = ModelSettings("tests.learners.linear:Linear", task="regression", horizon=2)
    evaluate(Source("sales", in_batches(rows), 300, {}), settings, tmp_path, lambda _: None)
    lines = (tmp_path / "predictions.jsonl").read_text().splitlines()
    issued = [json.loads(line) for line in lines[-66:-2]]
    shown = card(report(tmp_path), "Forecasts against what happened")
    assert plotted(shown, "What happened") == pytest.approx(sales[-64:], rel=1e-4)
    for line, field in ("Forecast", "prediction"), ("Upper bound", "upper"):
        assert plotted(shown, line) == pytest.approx([one[field] for one in issued], rel=1e-4)
    held = sum(p["lower"] <= y <= p["upper"] for p, y in zip(issued, sales[-64:], strict=True))
    expect(shown).to_contain_text(f"held {held} of them")
