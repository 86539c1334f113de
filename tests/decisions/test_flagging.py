from random import Random

import numpy as np
import pytest

import driftline
from driftline.decisions.capacity import SLACK, Capacity
from driftline.monitoring.curve import merge_curves
from driftline.records import Row
from tests.monitoring.test_metrics import rare_rows
from tests.streams import new_stream, restored

ROWS = 20_000
NOISE = np.random.default_rng(0).random(ROWS)
SCORES = {
    "steady": NOISE,
    "tied": np.full(ROWS, 0.25),
    "three values": (3 * NOISE**4).astype(int) / 3,
    "jumping": (NOISE + 4 * (np.arange(ROWS) // 5_000 % 2)) / 5,
    "rising": np.linspace(0, 1, ROWS),
    "sinking": (NOISE + np.linspace(1, 0, ROWS)) / 2,
}


@pytest.mark.parametrize("rate", [0.01, 0.3])
@pytest.mark.parametrize("name", SCORES)
def test_the_share_of_flags_holds_whatever_the_scores_do(name, rate):
    flags = Capacity().record(SCORES[name], rate)
    excess = (flags - rate).cumsum()
    assert flags.mean() == pytest.approx(rate, rel=0.2)
    assert (excess - np.minimum.accumulate(excess)).max() <= 2 * SLACK + 1
    capacity = Capacity()
    pieces = [capacity.record(part, rate) for part in np.array_split(SCORES[name], 77)]
    assert (np.concatenate(pieces) == flags).all()


def test_the_highest_scores_are_the_flagged_ones():
    assert np.quantile(NOISE[Capacity().record(NOISE, 0.01)], 0.05) > 0.98


def test_a_row_is_flagged_from_the_threshold_on():
    output = new_stream(threshold=0.3).consume(rare_rows())
    assert {p.flagged for p in output.predictions[:100]} == {None}
    flags = [p.flagged for p in output.predictions[100:]]
    assert flags == [p.probabilities["rare"] >= 0.3 for p in output.predictions[100:]]
    assert 0 < sum(flags) == output.metrics[-1].flagged


def test_precision_and_recall_are_those_of_the_flags_that_were_issued():
    rows, stream = rare_rows(), new_stream(flag_rate=0.05)
    stream.consume(rows[:500])
    waiting = [Row(str(n), row.features) for n, row in enumerate(rows[500:])]
    flags = np.array([p.flagged for p in stream.consume(waiting).predictions])
    later = new_stream(restored(stream).store, threshold=0.99)
    labels = [Row(str(n), None, row.label) for n, row in enumerate(rows[500:2_900])]
    windows = later.consume([*labels, Row(command="report")]).metrics
    truth = np.array([label.label == "rare" for label in labels])
    found = sum(m.recall * sum(m.confusion["rare"].values()) for m in windows if m.recall)
    assert flags.mean() == pytest.approx(0.05, abs=0.01)
    assert 0 < flags[:2_400][truth].sum() == pytest.approx(found)


def test_a_score_has_the_flag_and_the_time_that_the_row_would_get_next():
    rows, stream = rare_rows(), new_stream(flag_rate=0.3)
    stream.consume(rows[:1_050])
    probes = [Row(None, row.features, time=5_000) for row in rows[:12]]
    expected = [restored(stream).consume([row]).predictions[0] for row in probes]
    assert {(p.flagged, p.time) for p in expected} == {(True, 5_000), (False, 5_000)}
    assert [(p.flagged, p.time) for p in stream.score(probes)] == [
        (p.flagged, p.time) for p in expected
    ]


def test_a_saved_model_keeps_its_threshold_and_a_rate_that_is_set_later_starts_warm(tmp_path):
    rows, stream = rare_rows(), new_stream(model="committee", threshold=0.1)
    stream.consume(rows[:2_000])
    (file := tmp_path / "model.safetensors").write_bytes(stream.export())
    found = driftline.load(file).predict(row.features for row in rows[2_000:])
    assert all(p.flagged == (p.probabilities["rare"] >= 0.1) for p in found)
    later = new_stream(restored(stream).store, "committee", flag_rate=0.1)
    found = later.score(rows[2_000:])
    assert np.mean([prediction.flagged for prediction in found]) == pytest.approx(0.1, abs=0.03)


def test_a_flag_keeps_its_meaning_when_the_classes_are_even():
    random = Random(1)
    rows = [
        Row(None, {"a": (a := random.gauss(0, 1))}, "yes" if a > 0 else "no") for _ in range(3_000)
    ]
    output = new_stream().consume(rows)
    assert all(p.flagged == (p.probabilities["yes"] >= 0.5) for p in output.predictions[100:])
    assert {metrics.positive for metrics in output.metrics[1:]} == {"yes"}


def test_the_curve_has_the_precision_and_recall_of_each_threshold():
    rows = rare_rows()
    outputs = [new_stream().consume(part) for part in (rows[:2_000], rows[2_000:])]
    curve = merge_curves(output.metrics[-1].curve for output in outputs)
    scores = np.array([p.probabilities["rare"] for o in outputs for p in o.predictions[100:]])
    truth = np.array([row.label == "rare" for row in rows[100:2_000] + rows[2_100:]])
    assert 15 < len(curve["thresholds"]) < 60 and curve["recall"][0] == 1
    for threshold, count, precision, recall in zip(*curve.values(), strict=True):
        reach = scores >= threshold
        expected = reach.sum(), truth[reach].mean(), reach[truth].mean()
        assert (count, precision, recall) == pytest.approx(expected)
