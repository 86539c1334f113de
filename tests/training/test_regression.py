"""Means that add up, medians, jumps of the level, and intervals."""

import numpy as np
import pytest

from driftline.records import Row
from tests.streams import new_stream


def issued(values, labels, **settings):
    """Each row's prediction and bounds."""
    pairs = zip(values.tolist(), labels.tolist(), strict=True)
    rows = [Row(features=dict(zip("ab", row, strict=True)), label=y) for row, y in pairs]
    output = new_stream(model="committee", task="regression", **settings).consume(rows)
    return np.array([(p.prediction, p.lower, p.upper) for p in output.predictions], float).T


def test_rare_large_claims_add_up_and_nothing_is_negative():
    random = np.random.default_rng(0)
    risks = random.random((6_000, 2))
    claims = (random.random(6_000) < 0.1 * risks[:, 0]) * random.lognormal(7, 1, 6_000)
    found = issued(risks, claims)
    assert 0.8 < found[0, 1_000:].sum() / claims[1_000:].sum() < 1.25
    assert np.nanmin(found) == 0


def test_half_of_a_skewed_targets_labels_are_above_its_median():
    values = (random := np.random.default_rng(0)).normal(size=(3_000, 2))
    labels = np.exp(values[:, 0] / 2 + random.normal(size=3_000))
    above = labels > issued(values, labels, estimate="median")[0]
    assert above[1_000:].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("at", [1_530, 1_592])
def test_after_a_jump_of_the_level_the_error_is_soon_near_the_noise(at):
    values = (random := np.random.default_rng(0)).normal(size=(2_000, 2))
    labels = (
        np.where(np.arange(2_000) < at, 161, 900) + values @ [30, 0] + random.normal(0, 5, 2_000)
    )
    assert abs(issued(values, labels)[0] - labels)[at + 200 : at + 300].mean() < 1.5 * 4


def test_intervals_fit_each_kind_of_row_and_follow_a_shift():
    values = (random := np.random.default_rng(0)).normal(size=(4_000, 2))
    is_noisy, is_after = values[:, 1] > 0, np.arange(4_000) >= 3_000
    labels = 3 * values[:, 0] + random.normal(size=4_000) * (1 + 4 * is_noisy) * (1 + 5 * is_after)
    _, lower, upper = issued(values, labels)
    inside = (lower <= labels) & (labels <= upper)
    for rows in (is_noisy, ~is_noisy):
        assert inside[1_000:3_000][rows[1_000:3_000]].mean() == pytest.approx(0.9, abs=0.04)
    assert inside[3_100:3_400].mean() > 0.85
