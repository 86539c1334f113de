import numpy as np
import pytest

from driftline.learners.committee.trees.member import Trees
from driftline.learners.estimator import Shape
from tests.learners.committee.windows import Trainee, with_context

SHAPE = Shape(3, 2, 4_096)
NEIGHBOURS, TREES = 4, 6


def linear_rule(rows, seed=0):
    """The plain nets learn it as well as can be done."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    return x, x.sum(1) + 0.7 * random.normal(size=rows) > 0


def asleep(trainee):
    return np.flatnonzero(trainee.state["sleep.remaining"]).tolist()


def test_trees_that_earn_nothing_neither_train_nor_vote_and_are_tried_again():
    trainee = Trainee(SHAPE).fed(*linear_rule(5_000))
    assert TREES in asleep(trainee)
    values, (x, y) = trainee.state["trees.values"].copy(), linear_rule(1_000, seed=1)
    outputs = trainee.fed(x, y).predict(with_context(x))
    assert np.array_equal(outputs[-1], outputs[0])
    assert np.array_equal(trainee.state["trees.values"], values)
    assert trainee.learner.gauges(trainee.state)["share_trees"] == 0

    nap = trainee.state["sleep.remaining"][TREES]
    outputs = trainee.fed(*linear_rule(nap, seed=2)).predict(with_context(x))
    assert TREES not in asleep(trainee) and not np.array_equal(outputs[-1], outputs[0])
    trainee.fed(*linear_rule(4_000, seed=3))
    assert trainee.state["sleep.remaining"][TREES] > Trees.first_nap


def test_trees_that_earn_stay_awake():
    random = np.random.default_rng(0)
    x = random.normal(size=(6_000, 3))
    y = (np.sin(5 * x[:, 0]) > 0) ^ (random.random(6_000) < 0.1)
    assert not Trainee(SHAPE).fed(x, y).state["sleep.naps"][TREES]


@pytest.mark.parametrize(("lag", "naps"), [(100, 1), (500, 0)])
def test_late_labels_keep_the_trees_awake(lag, naps):
    assert Trainee(SHAPE, lag=lag).fed(*linear_rule(5_000)).state["sleep.naps"][TREES] == naps


def test_a_jump_of_the_loss_wakes_the_neighbours():
    trainee = Trainee(SHAPE).fed(*linear_rule(5_000))
    assert NEIGHBOURS in asleep(trainee)
    x, y = linear_rule(100, seed=1)
    assert NEIGHBOURS not in asleep(trainee.fed(x, ~y))
