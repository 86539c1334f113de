"""Each update is checked against the problem that its paper solves, not against its formula."""

import numpy as np
import pytest

from benchmarks.data import Table
from benchmarks.jobs import Job, Protocol
from benchmarks.peers import prequential
from benchmarks.peers.linear_peers import CONFIDENCE, RULES, Romma, SecondOrder

SIGNED = np.random.default_rng(0).normal(0.4, 1, (40, 4))


def updates(name):
    """The rows that changed the model, each with its weights and covariance before and after."""
    model, changes = SecondOrder(4, RULES[name]), []
    for x in SIGNED:
        before = model.weights.copy(), model.covariance.copy()
        model.update(x)
        if (model.weights != before[0]).any():
            changes.append((x, *before, model.weights.copy(), model.covariance.copy()))
    assert 3 < len(changes) < len(SIGNED)
    return changes


@pytest.mark.parametrize(("name", "margin"), [("arow", 1), ("sop", 1e-12)])
def test_arow_and_sop_are_ridge_regression_on_the_rows_under_their_margin(name, margin):
    used = np.zeros((0, 4))
    model = SecondOrder(4, RULES[name])
    for x in SIGNED:
        if model.weights @ x < margin:
            used = np.vstack([used, x])
        model.update(x)
        ridge = np.linalg.solve(np.eye(4) + used.T @ used, used.sum(0))
        assert model.weights == pytest.approx(ridge)


def test_narow_keeps_its_weights_at_covariance_times_the_sum_of_its_rows():
    total = np.zeros(4)
    for x, _, old, weights, covariance in updates("narow"):
        total += x
        assert weights == pytest.approx(covariance @ total)
        assert x @ covariance @ x == pytest.approx(min(x @ old @ x, 1))


def test_nherd_minimises_the_squared_hinge_and_herds_the_covariance():
    for x, start, old, weights, covariance in updates("nherd"):
        assert np.linalg.solve(old, weights - start) == pytest.approx((1 - weights @ x) * x)
        herd = np.linalg.inv(np.eye(4) + old @ np.outer(x, x))
        assert covariance == pytest.approx(herd @ old @ herd.T)


def test_cw_moves_just_far_enough_to_be_confident_of_the_row():
    for x, _, _, weights, covariance in updates("cw"):
        assert weights @ x == pytest.approx(CONFIDENCE * np.sqrt(x @ covariance @ x))


def test_scw_caps_the_step_of_cw():
    steps = [
        np.linalg.solve(old, new - start)[0] / x[0] for x, start, old, new, _ in updates("scw")
    ]
    assert min(steps) < max(steps) == pytest.approx(1)


@pytest.mark.parametrize("aggressive", [False, True])
def test_romma_takes_the_shortest_weights_that_meet_both_constraints(aggressive):
    model, weights = Romma(4, aggressive), SIGNED[0] / (SIGNED[0] @ SIGNED[0])
    model.update(SIGNED[0])
    for x in SIGNED[1:]:
        if weights @ x < aggressive:
            alone = x / (x @ x)
            both = np.linalg.pinv([x, weights]) @ [1, weights @ weights]
            weights = alone if alone @ weights >= weights @ weights else both
        model.update(x)
        assert model.weights / model.margin == pytest.approx(weights)


@pytest.mark.parametrize("name", [*RULES, "romma", "aromma"])
def test_it_learns_a_line_that_misses_the_origin_from_unscaled_values(name):
    values = np.random.default_rng(1).random((1_500, 2)) * [1, 1_000]
    table = Table(["a", "b"], values, (values @ [1, 0.001] > 0.7).astype(int), ["0", "1"])
    job = Job(None, f"linear-{name}", Protocol(window=1))
    assert prequential.run(job, table).scores["accuracy"] > 0.9
